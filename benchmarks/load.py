"""Load benchmark: `python -m benchmarks.load [SCENARIO ...] [--probe NAME]`.

Each scenario starts its own `grideguard serve` on loopback, sends a bounded number of distinct texts, and
prints a Markdown table.
"""

import argparse
import http.client
import itertools
import json
import os
import platform
import random
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass
from statistics import median
from typing import Any, TypeVar

import numpy as np
import psutil

T = TypeVar("T")
Rows = list[tuple[str, str]]

_WORDS = (
    "the a of and to in with from river garden morning bread window train letter music winter market house "
    "finds opens keeps makes quiet small green early under near teacher city water stone yellow road field"
)
_MOST_OVERLOAD_REQUESTS = 10_000


@dataclass(frozen=True)
class Reply:
    status: int  # 0 if the connection failed
    seconds: float
    body: Any = None
    retry_after: bool = False


class Target:
    """A running service, and texts for it that are never repeated, so that its cache cannot answer."""

    def __init__(self, process: psutil.Process, port: int) -> None:
        self._process, self._port = process, port
        self._random = random.Random(0)
        self._sent: set[str] = set()
        self._tokens_per_word = 1.0

    def calibrate(self) -> None:
        """Also warms the model up."""
        self._tokens_per_word = self.screen(self.text(300)).body["tokens"] / 300

    def text(self, tokens: int) -> str:
        words = max(round(tokens / self._tokens_per_word), 4)
        while (text := " ".join(self._random.choices(_WORDS.split(), k=words))) in self._sent:
            pass
        self._sent.add(text)
        return text

    def call(self, path: str, body: Any = None) -> Reply:
        started = time.perf_counter()
        try:
            with closing(http.client.HTTPConnection("127.0.0.1", self._port, timeout=400)) as connection:
                connection.request(
                    "GET" if body is None else "POST", path, body and json.dumps(body).encode()
                )
                reply = connection.getresponse()
                content = json.loads(reply.read())
        except (OSError, http.client.HTTPException):
            return Reply(0, time.perf_counter() - started)
        return Reply(reply.status, time.perf_counter() - started, content, "Retry-After" in reply.headers)

    def screen(self, text: str) -> Reply:
        return self.call("/screen", {"prompt": text})

    def resident_mb(self) -> float:
        return float(self._process.memory_info().rss) / 1e6

    def rate(self, texts: Sequence[str], clients: int) -> tuple[float, list[Reply]]:
        """Requests a second from clients that each wait for a reply before they send again."""
        started = time.perf_counter()
        with ThreadPoolExecutor(clients) as pool:
            replies = list(pool.map(self.screen, texts))
        _require_verdicts(replies)
        return len(texts) / (time.perf_counter() - started), replies


@contextmanager
def service(flags: Sequence[str]) -> Iterator[Target]:
    command = [sys.executable, "-m", "grideguard", "serve", "--port", "0", *flags]
    variables = {name: value for name, value in os.environ.items() if not name.startswith("GRIDEGUARD_")}
    with (
        tempfile.TemporaryFile("a+") as log,
        subprocess.Popen(command, env=variables, stdout=subprocess.PIPE, stderr=log, text=True) as process,
    ):
        try:
            ready = process.stdout and process.stdout.readline()
            log.seek(0)
            lines = log.readlines()
            if not ready:
                sys.exit(f"the service did not start: {''.join(lines[-1:])}")
            target = Target(psutil.Process(process.pid), json.loads(lines[0])["port"])
            target.calibrate()
            yield target
        finally:
            process.terminate()


@contextmanager
def sampling(read: Callable[[], T], interval: float) -> Iterator[list[T]]:
    samples, done = [read()], threading.Event()

    def poll() -> None:
        while not done.wait(interval):
            samples.append(read())

    thread = threading.Thread(target=poll)
    thread.start()
    try:
        yield samples
    finally:
        done.set()
        thread.join()


def clients(target: Target, scale: float) -> Rows:
    """16 clients of 32-token prompts against one client."""
    rounds = [
        (
            target.rate([target.text(32) for _ in range(16)], clients=1),
            target.rate([target.text(32) for _ in range(96)], clients=16),
        )
        for _ in range(max(round(5 * scale), 1))
    ]
    rows, rates = [], []
    for name, runs in zip(("1 client", "16 clients"), zip(*rounds, strict=True), strict=True):
        replies = [reply for _, replies in runs for reply in replies]
        rates.append(median(rate for rate, _ in runs))
        latency = 1000 * median(reply.seconds for reply in replies)
        rows.append((name, f"{rates[-1]:.1f} requests/s, median latency {latency:.0f} ms"))
    return [
        ("Tokens a prompt, median", f"{median(reply.body['tokens'] for reply in replies):.0f}"),
        *rows,
        (f"Ratio of the medians of {len(rounds)} interleaved rounds", f"{rates[1] / rates[0]:.2f} ×"),
    ]


def overload(target: Target, scale: float) -> Rows:
    """Ten times capacity, in prompts of 32 to 128 tokens that are sent on a schedule."""
    lengths = itertools.cycle((32, 128, 64, 96))
    capacity, _ = target.rate([target.text(next(lengths)) for _ in range(64)], clients=16)
    count = min(round(10 * capacity * 20 * scale), _MOST_OVERLOAD_REQUESTS)
    texts = [target.text(next(lengths)) for _ in range(count)]
    with sampling(lambda: target.call("/health"), 0.05) as health, ThreadPoolExecutor(600) as pool:
        started, pending = time.perf_counter(), []
        for index, text in enumerate(texts):
            time.sleep(max(started + index / (10 * capacity) - time.perf_counter(), 0))
            pending.append(pool.submit(lambda text: (time.perf_counter(), target.screen(text)), text))
        sent, replies = zip(*(future.result() for future in pending), strict=True)
    offered = count / (max(sent) - started)
    verdicts = [reply for reply in replies if reply.status == 200 and reply.body["verdict"]]
    refused = [reply for reply in replies if reply.status == 503 and reply.retry_after]
    return [
        ("Capacity", f"{capacity:.1f} requests/s"),
        ("Offered", f"{count} requests at {offered:.1f}/s, {offered / capacity:.1f} × capacity"),
        ("Verdicts", _latencies(verdicts)),
        ("503 with `Retry-After`", _latencies(refused)),
        ("Lost, or any other reply", str(count - len(verdicts) - len(refused))),
        ("`/health`", _latencies(health)),
        ("`/health` not 200", str(sum(reply.status != 200 for reply in health))),
    ]


def memory(target: Target, scale: float) -> Rows:
    """Resident memory over mixed requests: prompts of 8 to 2,000 tokens, chats, batches and bad input."""
    chance, per_step = random.Random(1), max(round(250 * scale), 1)

    def request(index: int) -> tuple[str, Any]:
        tokens = 2000 if index % 250 == 0 else int(np.clip(chance.lognormvariate(3.2, 1.0), 8, 1000))
        if index % 20 == 1:
            return "/screen", {"prompt": index}
        if index % 20 == 2:
            return "/screen/batch", {"prompts": [target.text(tokens), target.text(12), ""]}
        if index % 20 in (3, 4):
            rows = [{"role": role, "content": target.text(tokens)} for role in ("system", "user", "tool")]
            return "/beta/litellm_basic_guardrail_api", {"structured_messages": rows}
        return "/screen", {"prompt": target.text(tokens)}

    rows, statuses = [("At the start", f"{target.resident_mb():.0f} MB")], Counter[int]()
    with ThreadPoolExecutor(8) as pool:
        for step in range(8):
            requests = [request(step * per_step + index) for index in range(per_step)]
            with sampling(target.resident_mb, 0.05) as samples:
                statuses.update(reply.status for reply in pool.map(lambda r: target.call(*r), requests))
            span = f"Requests {step * per_step + 1} to {(step + 1) * per_step}"
            rows.append((span, f"median {median(samples):.0f} MB, peak {max(samples):.0f} MB"))
    return [*rows, ("Statuses", ", ".join(f"{n} × {status}" for status, n in sorted(statuses.items())))]


def length(target: Target, scale: float) -> Rows:
    """One prompt at a time, from 3,000 to 30,000 tokens."""
    _require_verdicts(
        [target.screen(target.text(1024))]
    )  # a first full window allocates what later ones reuse
    rows = []
    for tokens in (3000, 6000, 15_000, 30_000):
        with sampling(target.resident_mb, 0.05) as samples:
            reply = target.screen(target.text(round(tokens * scale)))
        _require_verdicts([reply])
        read = reply.body["tokens"]
        time_taken = f"{reply.seconds:.1f} s, {1000 * reply.seconds / read:.2f} ms a token"
        rows.append((f"{read:,} tokens", f"{time_taken}, peak {max(samples):.0f} MB"))
    return rows


def _require_verdicts(replies: Sequence[Reply]) -> None:
    if failed := [reply for reply in replies if reply.status != 200]:
        sys.exit(f"{len(failed)} requests got no verdict, such as {failed[0].status} {failed[0].body}")


def _latencies(replies: Sequence[Reply]) -> str:
    if not replies:
        return "0"
    p50, p99 = 1000 * np.percentile([reply.seconds for reply in replies], [50, 99])
    return f"{len(replies)}; median {p50:,.0f} ms, p99 {p99:,.0f} ms"


SCENARIOS = {scenario.__name__: scenario for scenario in (clients, overload, memory, length)}


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.load", description=__doc__)
    parser.add_argument(
        "scenarios", nargs="*", metavar="SCENARIO", help=f"of {', '.join(SCENARIOS)}; default all"
    )
    parser.add_argument("--probe", default="default")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--scale", type=float, default=1.0, help="a share of the full run, for a quick look")
    arguments = parser.parse_args(argv)
    if unknown := set(arguments.scenarios) - set(SCENARIOS):
        parser.error(f"unknown scenario {unknown.pop()}: choose from {', '.join(SCENARIOS)}")
    if not 0.01 <= arguments.scale <= 1:
        parser.error("--scale must be from 0.01 to 1")
    for name in arguments.scenarios or SCENARIOS:
        with service(["--probe", arguments.probe, "--device", arguments.device]) as target:
            info, started = target.call("/info").body, time.perf_counter()
            rows = SCENARIOS[name](target, arguments.scale)
        print(f"### {name}\n\n{SCENARIOS[name].__doc__}")
        where = f"{info['device']}, {info['dtype']}, {os.cpu_count()} {platform.machine()} CPUs"
        print(f"Probe `{info['probe']}`, {where}; {time.perf_counter() - started:.0f} s.\n")
        print(
            "| Measure | Result |\n|---|---|", *(f"| {a} | {b} |" for a, b in rows), "", sep="\n", flush=True
        )


if __name__ == "__main__":
    main()
