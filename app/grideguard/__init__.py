"""Screen LLM prompts for jailbreaks and injections: `Screener.load().screen(text)`."""

from typing import TYPE_CHECKING, Any

from grideguard.errors import GrideguardError, InferenceError, InputError, ModelError, ProbeError
from grideguard.results import Evidence, Profile, Result

if TYPE_CHECKING:
    from grideguard.screener import Screener

__version__ = "0.1.0"
__all__ = [
    "Evidence",
    "GrideguardError",
    "InferenceError",
    "InputError",
    "ModelError",
    "ProbeError",
    "Profile",
    "Result",
    "Screener",
]


def __getattr__(name: str) -> Any:
    # torch takes seconds to import, which `--help` and a starting server's /health should not wait for.
    if name == "Screener":
        from grideguard.screener import Screener

        return Screener
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
