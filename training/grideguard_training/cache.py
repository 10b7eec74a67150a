"""A durable store of arrays, so that long runs resume where they stopped."""

import hashlib
import json
import os
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from grideguard.errors import GrideguardError

if TYPE_CHECKING:
    from torch import nn

    from grideguard.backbone import Backbone


def default_cache_dir() -> Path:
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("GRIDEGUARD_CACHE") or home / "grideguard")


def cache_key(*parts: Any) -> str:
    """A hash of JSON values, arrays and bytes."""

    def plain(value: Any) -> Any:
        if isinstance(value, np.ndarray | np.generic):
            return value.tolist()
        return value.hex() if isinstance(value, bytes) else str(value)

    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=plain).encode()).hexdigest()


def model_key(backbone: "Backbone") -> str:
    return weights_key(backbone.name, backbone.revision, backbone.module, backbone.dtype)


def weights_key(name: str, revision: str | None, module: "nn.Module", dtype: object) -> str:
    """Changes when the weights or their precision do. A folder has no revision, so its weights are sampled."""
    sample = [p.flatten()[:: 1 + p.numel() // 16].tolist() for p in module.parameters()]
    return cache_key(name, revision or sample, str(dtype))


class Store:
    """Named arrays by key, in one SQLite file. Each `put` is one transaction."""

    def __init__(self, path: Path) -> None:
        self._path = path
        path.parent.mkdir(parents=True, exist_ok=True)
        with self._explained():
            self._db = sqlite3.connect(path, timeout=120)
            self._db.execute("CREATE TABLE IF NOT EXISTS arrays (key TEXT PRIMARY KEY, value BLOB)")

    def get(self, key: str) -> dict[str, NDArray] | None:
        with self._explained():
            row = self._db.execute("SELECT value FROM arrays WHERE key = ?", (key,)).fetchone()
        return safetensors.numpy.load(row[0]) if row else None

    def put(self, entries: Mapping[str, Mapping[str, Any]]) -> None:
        rows = [
            (key, safetensors.numpy.save({name: np.asarray(a, order="C") for name, a in arrays.items()}))
            for key, arrays in entries.items()
        ]
        with self._explained(), self._db:
            self._db.executemany("INSERT OR REPLACE INTO arrays VALUES (?, ?)", rows)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise GrideguardError(
                f"the cache {self._path} cannot be used: {error}. If it is damaged, delete it"
            ) from error
