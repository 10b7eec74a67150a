"""Cutting a text into overlapping windows, and a window into blocks that follow its sentences."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np
import regex
from numpy.typing import NDArray

from grideguard.errors import EmptyInputError, TooManyTokensError
from grideguard.normalise import Reading, read, readings, verbatim
from grideguard.recipe import Recipe

if TYPE_CHECKING:
    from grideguard.backbone import Tokenizer

_SENTENCE_END = regex.compile(r"\n+|[.!?।؟][\"')\]]*(?=\s)|。")
_SMALLEST_BLOCK = 4
_PIECE = 4096  # characters counted at a time when a text may be far over the limit


@dataclass(frozen=True, eq=False)
class Window:
    ids: NDArray[np.int64]
    #: Block i is `ids[edges[i]:edges[i + 1]]` and `reading.text[chars[i]:chars[i + 1]]`.
    edges: NDArray[np.int64]
    chars: NDArray[np.int64]
    reading: Reading

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def text(self) -> str:
        return self.reading.text[self.chars[0] : self.chars[-1]]

    def source(self, first: int, stop: int) -> tuple[int, int]:
        """The caller's characters behind blocks `first` to `stop`, without white space around them."""
        start, end = int(self.chars[first]), int(self.chars[stop])
        text = self.reading.text[start:end]
        if text.strip():
            start, end = end - len(text.lstrip()), start + len(text.rstrip())
        return self.reading.source(start, end)


@dataclass(frozen=True)
class Passage:
    """One text, ready for the model."""

    windows: list[Window]
    tokens: int

    @property
    def counts(self) -> list[int]:
        """For each window, how many its own reading has. A second reading must not dilute the first."""
        counts = Counter(id(window.reading) for window in self.windows)
        return [counts[id(window.reading)] for window in self.windows]


def split(text: str, tokenizer: "Tokenizer", recipe: Recipe, max_tokens: int | None = None) -> Passage:
    """Cover every token of `text` with windows. Safe to call from any thread."""
    if not text.strip():
        raise EmptyInputError("the prompt is empty")
    if max_tokens is not None and len(text) > _PIECE:
        _refuse_early(text.strip(), tokenizer, recipe, max_tokens)
    windows: list[Window] = []
    tokens = 0
    for reading in readings(text) if recipe.normalise else [verbatim(text)]:
        ids, offsets = tokenizer.encode(reading.text.strip())
        tokens += len(ids)
        _check_limit(tokens, max_tokens)
        offsets = offsets + len(reading.text) - len(reading.text.lstrip())
        windows += [_window(ids[a:b], offsets[a:b], reading, recipe) for a, b in ranges(len(ids), recipe)]
    if not windows:  # nothing but invisible characters, or bytes that the vocabulary lacks
        ids, offsets = tokenizer.encode("?")
        return Passage([_window(ids, offsets, Reading("?"), recipe)], len(ids))
    return Passage(windows, tokens)


def ranges(tokens: int, recipe: Recipe) -> Iterator[tuple[int, int]]:
    """The fewest windows that cover `tokens`. They are equally long, so none is too short for a profile."""
    if tokens:
        count = max(1, math.ceil((tokens - recipe.overlap) / (recipe.window - recipe.overlap)))
        starts = [i * (tokens - recipe.overlap) // count for i in range(count + 1)]
        yield from ((start, following + recipe.overlap) for start, following in pairwise(starts))


def batches(windows: Sequence[Window], budget: int) -> Iterator[list[int]]:
    """Indices of windows of similar length, at most `budget` tokens a batch once padded, shortest first."""
    batch: list[int] = []
    for index in sorted(range(len(windows)), key=lambda i: len(windows[i])):
        if batch and (len(batch) + 1) * len(windows[index]) > budget:
            yield batch
            batch = []
        batch.append(index)
    if batch:
        yield batch


def _check_limit(tokens: int, limit: int | None) -> None:
    if limit is not None and tokens > limit:
        raise TooManyTokensError(f"the input has more than the limit of {limit} tokens")


def _refuse_early(text: str, tokenizer: "Tokenizer", recipe: Recipe, limit: int) -> None:
    tokens = 0
    for start in range(0, len(text), _PIECE):
        piece = text[start : start + _PIECE]
        reading = read(piece) if recipe.normalise else verbatim(piece)
        tokens += len(tokenizer.encode(reading.text).ids) - 8  # a cut can add a few tokens
        _check_limit(tokens, limit)


def _window(ids: NDArray[np.int64], offsets: NDArray[np.int64], reading: Reading, recipe: Recipe) -> Window:
    n = len(ids)
    starts, end = np.maximum.accumulate(offsets[:, 0]), int(offsets.max())
    stops = [match.end() for match in _SENTENCE_END.finditer(reading.text, int(starts[0]), end)]
    edges = [0]
    for stop in [*np.searchsorted(starts, stops).tolist(), n]:
        size = stop - edges[-1]
        if size and (stop == n or min(size, n - stop) >= _SMALLEST_BLOCK):
            first, count = edges[-1], math.ceil(size / recipe.block)
            edges += [first + size * i // count for i in range(1, count + 1)]
    return Window(ids, np.array(edges), np.append(starts[edges[:-1]], end), reading)
