"""Interleaved timing: every contender runs once a round, so that a noisy machine slows them all alike."""

import random
import statistics
import time
from collections.abc import Callable, Mapping

#: Takes the round's number, and returns seconds.
Contender = Callable[[int], float]


def clocked(work: Callable[[int], object]) -> Contender:
    def run(index: int) -> float:
        start = time.perf_counter()
        work(index)
        return time.perf_counter() - start

    return run


def medians(
    contenders: Mapping[str, Contender], rounds: int, warm_up: int = 1, rest: float = 0
) -> dict[str, float]:
    """Median milliseconds, in a new order each round.

    `rest` is the seconds that one contender's threads get to stop spinning before the next starts.
    """
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for index in range(warm_up + rounds):
        for name in random.Random(index).sample(list(contenders), len(contenders)):
            time.sleep(rest)
            times[name].append(contenders[name](index))
    return {name: round(1000 * statistics.median(values[warm_up:]), 2) for name, values in times.items()}
