"""Clients that keep a server busy and count what comes back."""

import itertools
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx

_MOST_REQUESTS = 100_000
_MOST_SECONDS = 1200


def screen(client: httpx.Client, prompt: str) -> str:
    """`ok` for a verdict, or else what went wrong. Nothing is retried."""
    try:
        response = client.post("/screen", json={"prompt": prompt})
    except httpx.TransportError as error:
        return type(error).__name__
    return "ok" if response.is_success and "verdict" in response.json() else f"HTTP {response.status_code}"


def connect(url: str) -> httpx.Client:
    # A connection a request, because nginx closes idle ones when it reloads, which is not under test.
    return httpx.Client(base_url=url, timeout=300, headers={"Connection": "close"}, trust_env=False)


@contextmanager
def load(url: str, prompts: Sequence[str], clients: int) -> Iterator[list[str]]:
    """Yields the growing list of outcomes. Each client sends its next request as soon as it has an answer."""
    outcomes: list[str] = []
    done, numbers, deadline = threading.Event(), itertools.count(), time.monotonic() + _MOST_SECONDS

    def run() -> None:
        with connect(url) as client:
            while not done.is_set():
                if (number := next(numbers)) >= _MOST_REQUESTS or time.monotonic() > deadline:
                    raise RuntimeError("the load reached its limit before the run was over")
                outcomes.append(screen(client, prompts[number % len(prompts)]))

    with ThreadPoolExecutor(clients) as pool:
        running = [pool.submit(run) for _ in range(clients)]
        try:
            yield outcomes
        finally:
            done.set()
        for future in running:
            future.result()
