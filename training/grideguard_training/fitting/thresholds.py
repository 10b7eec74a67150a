"""Turning benign scores into a threshold."""

import math

import numpy as np
from numpy.typing import ArrayLike


def rows_needed(rate: float) -> int:
    """The fewest benign rows that say anything about this false-alarm rate."""
    return math.ceil(1 / rate - 1e-9)


def threshold_for(benign: ArrayLike, rate: float) -> float:
    """The lowest logit that a new benign text passes with probability at most `rate` (split conformal)."""
    ordered = np.sort(np.asarray(benign, dtype=np.float64))
    rank = min(math.ceil((len(ordered) + 1) * (1 - rate) - 1e-9), len(ordered))
    return float(ordered[rank - 1]) + 1e-3  # past the rounding between one batch and another
