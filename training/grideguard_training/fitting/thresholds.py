"""Turning benign scores into a threshold."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from grideguard_training.datasets import BUILTIN
from grideguard_training.fitting.corpus import Example
from grideguard_training.fitting.splicing import DOCUMENTS


def rows_needed(rate: float) -> int:
    """The fewest benign rows that say anything about this false-alarm rate."""
    return math.ceil(1 / rate - 1e-9)


def typical_benign(role: str, examples: Sequence[Example], rate: float) -> NDArray[np.bool_]:
    """The examples that stand for real traffic, where there are enough of them.

    The packaged prompts are written to be hard, and document pieces are easier than what users type.
    """
    benign = np.array([not e.malicious and e.host is None for e in examples])
    typical = benign & np.array([e.source not in (BUILTIN, DOCUMENTS) for e in examples])
    return typical if role == "user" and typical.sum() >= 3 * rows_needed(rate) else benign


def threshold_for(benign: ArrayLike, rate: float) -> float:
    """The lowest logit that a new benign text passes with probability at most `rate` (split conformal)."""
    ordered = np.sort(np.asarray(benign, dtype=np.float64))
    rank = min(math.ceil((len(ordered) + 1) * (1 - rate) - 1e-9), len(ordered))
    return float(ordered[rank - 1]) + 1e-3  # past the rounding between one batch and another
