"""Two replicas behind nginx: a rolling restart under load, and their drift against one replica's.

python -m benchmarks.replicas [--probe NAME] [--data FILE ...]
"""

import argparse
import signal
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from benchmarks.stack import traffic
from benchmarks.stack.load import connect, load, screen
from benchmarks.stack.nginx import Nginx, nginx
from benchmarks.stack.process import Server
from benchmarks.stack.prometheus import prometheus
from benchmarks.stack.replica import replica

CLIENTS = 4
DRAIN_SECONDS = 5
#: Standard deviations. Prometheus extrapolates each replica's counters from its own scrape times.
TOLERANCE = 0.01


@dataclass(frozen=True)
class Restart:
    outcomes: Counter[str]
    #: Requests that nginx sent to a second replica.
    retried: int
    exit_codes: list[int]

    @property
    def lost(self) -> int:
        return self.outcomes.total() - self.outcomes["ok"]


@dataclass(frozen=True)
class Comparison:
    #: The prompts that each of the pair measured.
    shares: list[int]
    #: The alert's drift figure by job, `pair` and `single`.
    drift: dict[str, float]
    #: The largest difference between the two jobs at any layer.
    difference: float


def rolling_restart(
    probe: str, prompts: Sequence[str], folder: Path, retries: bool, stop: signal.Signals = signal.SIGTERM
) -> Restart:
    """Replace each replica in turn.

    With `retries`, nginx is left alone, as shipped. Without, it never sends a request twice, and a replica is
    taken out once its /ready fails and put back once it passes, which is how a Kubernetes Service behaves.
    """
    start = partial(replica, probe, folder, threads=1, cache_entries=0, drain_seconds=DRAIN_SECONDS)
    with ExitStack() as stack:
        old = [stack.enter_context(start()) for _ in range(2)]
        ports = [server.port for server in old]
        proxy = stack.enter_context(nginx(ports, folder, retries))
        with load(proxy.server.url, prompts, CLIENTS) as outcomes:
            for server in old:
                _serve_a_while(proxy, outcomes)
                _retire(server, stop, proxy, [port for port in ports if port != server.port])
                stack.enter_context(start(server.port))
                if not retries:
                    proxy.route_to(ports)
            _serve_a_while(proxy, outcomes)
        retried = sum(len(tried) > 1 for tried in proxy.attempts())
        return Restart(Counter(outcomes), retried, [server.process.returncode for server in old])


def _serve_a_while(proxy: Nginx, outcomes: list[str]) -> None:
    enough = len(outcomes) + 5 * CLIENTS
    proxy.server.wait_until(lambda: len(outcomes) >= enough)


def _retire(server: Server, stop: signal.Signals, proxy: Nginx, others: Sequence[int]) -> None:
    server.process.send_signal(stop)
    if not proxy.retries:
        proxy.server.wait_until(lambda: server.status("/ready") != 200)
        proxy.route_to(others)
    server.process.wait(600)


def compare_drift(probe: str, prompts: Sequence[str], folder: Path) -> Comparison:
    """Send the same prompts to a pair and to a single replica, and read the shipped rules for each."""
    with ExitStack() as stack:
        single, *pair = (stack.enter_context(replica(probe, folder, threads=1)) for _ in range(3))
        ports = [server.port for server in pair]
        proxy = stack.enter_context(nginx(ports, folder, retries=True))
        monitor = stack.enter_context(prometheus({"pair": ports, "single": [single.port]}, folder))
        for url in (proxy.server.url, single.url):
            with connect(url) as client, ThreadPoolExecutor(CLIENTS) as pool:
                if failures := set(pool.map(partial(screen, client), prompts)) - {"ok"}:
                    raise RuntimeError(f"{url} answered {failures}")

        def verdicts() -> float:
            return sum(monitor.query("sum by (job) (grideguard_verdicts_total)").values())

        monitor.server.wait_until(lambda: verdicts() == 2 * len(prompts))
        scraped, rule = time.time(), "job:grideguard_drift:max15m"
        monitor.server.wait_until(lambda: len(monitor.query(f"timestamp({rule}) > {scraped}")) == 2)
        one, two = (
            monitor.query(f'job_layer:grideguard_deviation:mean15m{{job="{job}"}}', by="layer")
            for job in ("single", "pair")
        )
        shares = monitor.query('sum by (instance) (grideguard_verdicts_total{job="pair"})', by="instance")
        difference = max(abs(one[layer] - two[layer]) for layer in one | two)
        return Comparison([int(share) for share in shares.values()], monitor.query(rule), difference)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--probe", default="default")
    parser.add_argument("--data", type=Path, nargs="+", default=traffic.EXAMPLES, help="JSONL with `text`")
    options = parser.parse_args()
    prompts = traffic.benign_prompts(options.data)
    lost = 0
    print("| Rolling restart | Requests | Retried by nginx | Lost |\n|---|---|---|---|")
    for title, retries in (("nginx as shipped", True), ("no retries, routed by /ready", False)):
        with tempfile.TemporaryDirectory() as folder:
            restart = rolling_restart(options.probe, prompts, Path(folder), retries)
        print(f"| {title} | {restart.outcomes.total()} | {restart.retried} | {restart.lost} |", flush=True)
        lost += restart.lost
    with tempfile.TemporaryDirectory() as folder:
        found = compare_drift(options.probe, traffic.shuffled(prompts[:120]), Path(folder))
    print(f"\nDrift on one replica: {found.drift['single']:.4f}")
    print(f"Drift on two, which took {found.shares} prompts: {found.drift['pair']:.4f}")
    print(f"Largest difference at any layer: {found.difference:.4f}")
    if lost or found.difference > TOLERANCE:
        sys.exit("Requests were lost, or the pair's drift is not the single replica's.")


if __name__ == "__main__":
    main()
