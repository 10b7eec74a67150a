"""Giving freed weights back to the system."""

import ctypes
import sys


def trim() -> None:
    """glibc keeps freed memory for reuse, and it counts against a container's limit."""
    if sys.platform == "linux" and (malloc_trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        malloc_trim(0)
