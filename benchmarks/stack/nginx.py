"""A real nginx with the shipped configuration, in front of local replicas."""

import re
import signal
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import psutil

from benchmarks.stack import DOCKER
from benchmarks.stack.process import Server, free_port, started

_MAIN = """
daemon off;
pid nginx.pid;
events {{}}
http {{
    log_format attempts "$request_method $upstream_addr";
    access_log access.log attempts;
    {temporary}
    {site}
}}
"""
_TEMPORARY = [f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")]


@dataclass(frozen=True)
class Nginx:
    server: Server
    folder: Path
    retries: bool

    def route_to(self, ports: Sequence[int]) -> None:
        """Change the replicas, as Kubernetes changes a Service's endpoints. Requests in flight finish."""
        old = psutil.Process(self.server.process.pid).children()
        _configure(self.folder, self.server.port, ports, self.retries)
        self.server.process.send_signal(signal.SIGHUP)
        self.server.wait_until(lambda: not any(worker.is_running() for worker in old))

    def attempts(self) -> list[list[str]]:
        """For each POST, the replicas that were tried, in order."""
        lines = (self.folder / "access.log").read_text().splitlines()
        return [line.removeprefix("POST ").split(", ") for line in lines if line.startswith("POST ")]


@contextmanager
def nginx(ports: Sequence[int], folder: Path, retries: bool) -> Iterator[Nginx]:
    port = free_port()
    _configure(folder, port, ports, retries)
    command = ["nginx", "-p", str(folder), "-c", "nginx.conf", "-e", "stderr"]
    with started(command, port, folder / "nginx.log") as server:
        server.wait_until(lambda: server.status("/ready") == 200)
        yield Nginx(server, folder, retries)


def _configure(folder: Path, port: int, replicas: Sequence[int], retries: bool) -> None:
    site = (DOCKER / "nginx/nginx.conf").read_text()
    site = _replace(site, r"listen 127\.0\.0\.1:8000", f"listen 127.0.0.1:{port}")
    servers = "".join(rf"server 127.0.0.1:{replica}\1" for replica in replicas)
    site = _replace(site, r"(?:server 127\.0\.0\.1:800\d(.*;\s+))+", servers)
    if not retries:
        site = _replace(site, r"proxy_next_upstream .*;", "proxy_next_upstream off;")
    (folder / "nginx.conf").write_text(_MAIN.format(temporary=" ".join(_TEMPORARY), site=site))


def _replace(text: str, pattern: str, replacement: str) -> str:
    text, count = re.subn(pattern, replacement, text)
    if count != 1:
        raise ValueError(f"docker/nginx/nginx.conf has {count} matches for {pattern}")
    return text
