"""Which windows the model reads next. No threads and no clocks: the scheduler has those."""

from collections.abc import Callable, Iterable, Sized
from typing import Generic, TypeVar

K = TypeVar("K")
W = TypeVar("W", bound=Sized)

_SLACK = 16  # tokens of padding that always cost less than a forward pass of their own


class Backlog(Generic[K, W]):
    """The windows that each request still has waiting, for forward passes of `budget` tokens.

    The request with the least work left goes first. So that a long one cannot starve, the oldest gets a
    pass whenever others have overtaken it by a pass's worth of tokens.
    """

    def __init__(self, budget: int) -> None:
        self._budget = budget
        self._waiting: dict[K, list[W]] = {}  # oldest first
        self._left: dict[K, int] = {}
        self._overtaken = 0
        self.tokens = 0

    def add(self, request: K, windows: Iterable[W]) -> None:
        self._waiting[request] = list(windows)
        self._left[request] = sum(map(len, self._waiting[request]))
        self.tokens += self._left[request]

    def drop(self, request: K) -> None:
        self._waiting.pop(request, None)
        self.tokens -= self._left.pop(request, 0)

    def take(self) -> list[tuple[K, W]]:
        """Remove the next window, and as many of a similar length as fit beside it once padded."""
        oldest = next(iter(self._waiting))
        overdue = self._overtaken >= self._budget
        order = sorted(self._waiting, key=lambda r: 0 if overdue and r is oldest else self._left[r])
        fits = _packer(self._budget)
        batch = []
        for request in order:
            kept = []
            for window in self._waiting[request]:
                if fits(len(window)):
                    batch.append((request, window))
                    self._left[request] -= len(window)
                    self.tokens -= len(window)
                else:
                    kept.append(window)
            self._waiting[request] = kept
            if not kept:
                self.drop(request)
        served = any(request is oldest for request, _ in batch)
        self._overtaken = 0 if served else self._overtaken + sum(len(window) for _, window in batch)
        return batch


def _packer(budget: int) -> Callable[[int], bool]:
    """Says of each length in turn whether it joins the batch. The first always does."""
    count = shortest = longest = 0

    def fits(length: int) -> bool:
        nonlocal count, shortest, longest
        low, high = min(shortest or length, length), max(longest, length)
        if count and ((count + 1) * high > budget or high - low > max(_SLACK, high // 4)):
            return False
        count, shortest, longest = count + 1, low, high
        return True

    return fits
