"""Results by a hash of role and text, since gateways resend the whole chat on every turn."""

import hashlib
import secrets
import threading

from cachetools import LRUCache

from grideguard.results import Result


class ResultCache:
    """Keeps the most recently used results, and no text. Threads may share it."""

    def __init__(self, entries: int) -> None:
        self._results: LRUCache[bytes, Result] = LRUCache(entries)
        self._lock = threading.Lock()
        self._salt = secrets.token_bytes(16)  # a key that leaks cannot confirm a guess at a prompt

    def key(self, role: str, text: str) -> bytes:
        data = f"{role}\n{text}".encode("utf-8", "surrogatepass")
        return hashlib.blake2b(data, key=self._salt, digest_size=16).digest()

    def get(self, key: bytes) -> Result | None:
        with self._lock:
            return self._results.get(key)

    def put(self, key: bytes, result: Result) -> None:
        if self._results.maxsize:
            with self._lock:
                self._results[key] = result
