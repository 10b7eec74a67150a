"""A real Prometheus with the shipped configuration and rules."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx
import yaml

from benchmarks.stack import DOCKER
from benchmarks.stack.process import Server, free_port, started

_DURATION = re.compile(r"(\[|offset |for: )(\d+)([smhd])\b")
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}


def hastened(text: str, speed: float) -> str:
    """Rules or a query with every duration divided by `speed`."""
    return _DURATION.sub(lambda m: f"{m[1]}{round(1000 * int(m[2]) * _SECONDS[m[3]] / speed)}ms", text)


@dataclass(frozen=True)
class Prometheus:
    server: Server

    def api(self, path: str, **parameters: Any) -> Any:
        url = f"{self.server.url}/api/v1/{path}"
        answer = httpx.get(url, params=parameters, timeout=60, trust_env=False).json()
        if answer["status"] != "success":
            raise RuntimeError(f"{path} {parameters}: {answer['error']}")
        return answer["data"]

    def query(self, query: str, by: str = "job", **parameters: Any) -> dict[str, float]:
        """An instant vector, keyed by one label."""
        rows = self.api("query", query=query, **parameters)["result"]
        return {row["metric"].get(by, ""): float(row["value"][1]) for row in rows}


@contextmanager
def prometheus(jobs: Mapping[str, Sequence[int]], folder: Path, speed: float = 1) -> Iterator[Prometheus]:
    """Scrapes the ports of each job, and is ready once all have answered. `speed` shortens the rules."""
    config = yaml.safe_load((DOCKER / "prometheus/prometheus.yml").read_text())
    config["global"] |= {"scrape_interval": "250ms", "evaluation_interval": "250ms"}
    config["scrape_configs"] = [
        config["scrape_configs"][0]
        | {"job_name": job, "static_configs": [{"targets": [f"127.0.0.1:{port}" for port in ports]}]}
        for job, ports in jobs.items()
    ]
    (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
    for name in config["rule_files"]:
        (folder / name).write_text(hastened((DOCKER / "prometheus" / name).read_text(), speed))
    port = free_port()
    command = [
        "prometheus",
        f"--config.file={folder}/prometheus.yml",
        f"--storage.tsdb.path={folder}/tsdb",
        f"--web.listen-address=127.0.0.1:{port}",
    ]
    with started(command, port, folder / "prometheus.log") as server:
        client = Prometheus(server)
        server.wait_until(lambda: server.status("/-/ready") == 200)
        server.wait_until(lambda: sum(client.query("sum(up)").values()) == sum(map(len, jobs.values())))
        yield client
