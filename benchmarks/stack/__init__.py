"""The shipped deployment as local processes on loopback, for `drift`, `replicas` and tests/deploy."""

from pathlib import Path

DOCKER = Path(__file__).parents[2] / "docker"
