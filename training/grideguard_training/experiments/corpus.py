"""Choosing an experiment's documents. A larger limit keeps those of a smaller one, and so their cache."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from grideguard.backbone import Tokenizer
from grideguard.errors import InputError
from grideguard_training.datasets import Row
from grideguard_training.experiments.settings import Settings


class Document(NamedTuple):
    row: int
    ids: NDArray[np.int64]


def encode(tokenizer: Tokenizer, text: str) -> NDArray[np.int64]:
    """As the authors do: stripped, with no special token and no chat template."""
    return tokenizer.encode(text.strip()).ids


def order(rows: int, settings: Settings) -> list[int]:
    """Every row number in seeded order, with the featured prompt first."""
    drawn = np.random.default_rng(settings.seed).permutation(rows).tolist()
    if settings.prompt is None:
        return drawn
    if not 0 <= settings.prompt < rows:
        raise InputError(f"--prompt is {settings.prompt}, but the data has rows 0 to {rows - 1}")
    return [settings.prompt, *(row for row in drawn if row != settings.prompt)]


def select(
    rows: Sequence[Row],
    tokenizers: Sequence[Tokenizer],
    settings: Settings,
    fewest: int = 1,
    without: frozenset[str] = frozenset(),
) -> list[Document]:
    """Distinct documents long enough under every tokenizer, encoded by the first and cut to length."""
    chosen: dict[bytes, Document] = {}
    for row in order(len(rows), settings):
        if rows[row].text in without:
            continue
        encodings = [encode(tokenizer, rows[row].text) for tokenizer in tokenizers]
        if (length := min(map(len, encodings))) >= settings.tokens:
            ids = encodings[0][: settings.tokens]
            chosen.setdefault(ids.tobytes(), Document(row, ids))
        elif row == settings.prompt:
            raise InputError(f"--prompt {row} has {length} tokens, and {settings.tokens} are needed")
        if len(chosen) == settings.limit:
            break
    if len(chosen) < fewest:
        raise InputError(
            f"this experiment needs {fewest} distinct document(s) of at least {settings.tokens} tokens, and "
            f"has {len(chosen)}: give more data, a higher --limit or a lower --tokens"
        )
    return list(chosen.values())
