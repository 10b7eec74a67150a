"""One `grideguard serve` process."""

import os
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.stack.process import Server, free_port, started


@contextmanager
def replica(probe: str, folder: Path, port: int | None = None, **settings: object) -> Iterator[Server]:
    """A ready replica, configured as the containers are: by variables. The caller's own are left out."""
    port = port or free_port()
    settings = {"probe": probe, "host": "127.0.0.1", "port": port, "drain_seconds": 0} | settings
    env = {name: value for name, value in os.environ.items() if not name.startswith("GRIDEGUARD_")}
    env |= {f"GRIDEGUARD_{name.upper()}": str(value) for name, value in settings.items()}
    command = [str(Path(sysconfig.get_path("scripts"), "grideguard")), "serve"]
    with started(command, port, folder / f"replica-{port}.log", env) as server:
        server.wait_until(lambda: server.status("/ready") == 200)
        yield server
