"""Shows the drift alert on ordinary, shorter and word-shuffled traffic, with a real Prometheus.

    python -m benchmarks.drift [--data FILE ...] [--plot drift.png]

The service screens each phase's prompts, and its /metrics page is saved after every minute's worth.
Prometheus then scrapes those pages, two a second, under the shipped rules with durations shortened to match.
"""

import argparse
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path

import httpx
import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from benchmarks.stack import traffic
from benchmarks.stack.drift_plot import plot
from benchmarks.stack.history import History, Phase
from benchmarks.stack.prometheus import prometheus
from benchmarks.stack.replay import replay
from benchmarks.stack.replica import replica

PROMPTS_A_MINUTE = 8  # 120 in the rules' window, of the 100 that they ask for
SPEED = 120
PHASES = (
    Phase("ordinary", 0, 25),
    Phase("shorter", 25, 45),
    Phase("word-shuffled", 45, 70),
    Phase("ordinary again", 70, 85),
)


@dataclass(frozen=True)
class Recording:
    #: /metrics before any traffic, and after each minute.
    pages: list[str]
    #: The length of each prompt [minutes, prompts].
    tokens: NDArray[np.int64]


def record(probe: str, prompts: Sequence[str], folder: Path) -> Recording:
    ordinary = cycle(prompts)
    sources = ordinary, cycle(traffic.shorter(prompts)[::-1]), cycle(traffic.shuffled(prompts)), ordinary
    minutes = [
        list(islice(source, PROMPTS_A_MINUTE))
        for phase, source in zip(PHASES, sources, strict=True)
        for _ in range(phase.start, phase.end)
    ]
    with (
        replica(probe, folder, cache_entries=0) as service,  # a small data set comes round again
        httpx.Client(base_url=service.url, timeout=600, trust_env=False) as client,
    ):
        pages, tokens = [client.get("/metrics").text], []
        for batch in tqdm(minutes, desc="Screening", unit="minute", disable=None):
            results = (
                client.post("/screen/batch", json={"prompts": batch}).raise_for_status().json()["results"]
            )
            client.post("/screen", json={"prompt": ""})  # a caller's mistake, for the dashboard's errors
            tokens.append([result["tokens"] for result in results])
            pages.append(client.get("/metrics").text)
    return Recording(pages, np.array(tokens))


@contextmanager
def monitored(recording: Recording, folder: Path) -> Iterator[History]:
    """A Prometheus that has seen the whole recording."""
    with (
        replay(recording.pages, 60 / SPEED) as target,
        prometheus({"grideguard": [target.server_port]}, folder, SPEED) as server,
    ):
        target.play()
        yield History(server, target.start, len(recording.tokens), SPEED)


def as_expected(history: History) -> bool:
    """The alert stays inactive until words are shuffled, fires while they are, and clears afterwards."""
    firing, shuffled = history.alert("firing"), PHASES[2]
    active = firing | history.alert("pending")
    return bool(firing[shuffled.minutes].any()) and not (active[: shuffled.start].any() or active[-1])


def table(recording: Recording, history: History) -> str:
    drift, firing = history.series("job:grideguard_drift:max15m"), history.alert("firing")
    lines = [
        "| Traffic | Prompts | Mean tokens | Drift at its end | Alert at its end |",
        "|---|---|---|---|---|",
    ]
    for phase in PHASES:
        tokens, last = recording.tokens[phase.minutes], phase.end - 1
        alert = "firing" if firing[last] else "quiet"
        lines.append(f"| {phase.name} | {tokens.size} | {tokens.mean():.0f} | {drift[last]:.2f} | {alert} |")
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--probe", default="default")
    parser.add_argument("--data", type=Path, nargs="+", default=traffic.EXAMPLES, help="JSONL with `text`")
    parser.add_argument("--plot", type=Path, help="the image to write")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        recording = record(options.probe, traffic.benign_prompts(options.data), Path(folder))
        with monitored(recording, Path(folder)) as history:
            print(table(recording, history))
            if options.plot:
                plot(history, PHASES, options.plot)
            if not as_expected(history):
                sys.exit("The alert did not fire on the word-shuffled traffic, or not on that alone.")


if __name__ == "__main__":
    main()
