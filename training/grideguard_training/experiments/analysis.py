"""Statistics across prompts. A prompt with no estimate at a layer is left out at that layer only."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import stats


class Correlation(NamedTuple):
    """Each field has one value a layer, NaN where fewer than three prompts count or nothing varies."""

    pearson: NDArray
    pearson_p: NDArray
    #: Fisher's 95% interval.
    pearson_low: NDArray
    pearson_high: NDArray
    spearman: NDArray
    spearman_p: NDArray


def correlate(x: NDArray, y: NDArray) -> Correlation:
    """Correlate `x` [prompts, layers] with `y` [prompts] or [prompts, layers], layer by layer."""
    x, y = np.broadcast_arrays(*(np.asarray(a, dtype=np.float64).reshape(len(a), -1) for a in (x, y)))
    return Correlation(*np.array([_correlate(a, b) for a, b in zip(x.T, y.T, strict=True)]).reshape(-1, 6).T)


def _correlate(x: NDArray, y: NDArray) -> tuple[float, ...]:
    both = np.isfinite(x) & np.isfinite(y)
    x, y = x[both], y[both]
    if len(x) < 3 or not np.ptp(x) or not np.ptp(y):
        return (math.nan,) * 6
    pearson = stats.pearsonr(x, y)
    return (*pearson, *pearson.confidence_interval(), *stats.spearmanr(x, y))


def mean(values: NDArray) -> NDArray:
    """The mean along the first axis of what is finite."""
    return np.ma.filled(np.ma.masked_invalid(values).mean(0), np.nan)


def deviation(values: NDArray) -> NDArray:
    return np.sqrt(mean((values - mean(values)) ** 2))


class Peak(NamedTuple):
    id: float
    layer: int | None  # from 1


def peak(profile: NDArray) -> Peak:
    if np.isnan(profile).all():
        return Peak(math.nan, None)
    return Peak(float(np.nanmax(profile)), int(np.nanargmax(profile)) + 1)
