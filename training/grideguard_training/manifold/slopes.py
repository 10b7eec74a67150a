"""Algorithm 1's statistics: log-log slopes, t-tests between adjacent windows, and Holm's correction."""

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import stats
from torch import Tensor

from grideguard_training.manifold.settings import Settings

TESTS = ("manifold", "fiber_small", "fiber_large")
_STEEPEST = 1e12  # stands for the infinite slope between two equal radii


def t_statistics(log_radii: Tensor, settings: Settings) -> Tensor:
    """Student's t [points, windows] for a rise in slope at volumes v_min + window to v_max − window.

    Between successive neighbours on a d-manifold the slope is d / E, with E exponential. That has no mean,
    which leaves a t-test almost no power; its logarithm has the same variance whatever d is.
    """
    w = settings.window
    volumes = torch.arange(settings.v_min, settings.v_max + 1, dtype=log_radii.dtype, device=log_radii.device)
    steps = log_radii[:, settings.v_min - 1 : settings.v_max].diff()
    slopes = (volumes.log().diff() / steps).clamp_(max=_STEEPEST)
    values = slopes if settings.raw_slopes else slopes.log_()

    def means(x: Tensor) -> Tensor:
        running = torch.nn.functional.pad(x.cumsum(-1), (1, 0))
        return (running[:, w:] - running[:, :-w]).div_(w)

    mean, square = means(values), means(values.square())
    # The floor keeps rounding from passing for a difference between two constant windows.
    variance = torch.maximum(square - mean.square(), square * 1e-10).div_(w - 1)  # of a window's mean
    return (mean[:, w:] - mean[:, :-w]) / (variance[:, w:] + variance[:, :-w]).sqrt_()


def p_values(log_radii: Tensor, settings: Settings) -> NDArray[np.float64]:
    """For each point, the p-value of each of `TESTS`: its best window's, times the number of its windows."""
    t = t_statistics(log_radii, settings)
    small = settings.v_split - settings.v_min - settings.window
    extremes = torch.stack([t.abs().amax(-1), t[:, :small].amax(-1), t[:, small:].amax(-1)], dim=-1)
    tails = np.array([2 * t.shape[1], small, t.shape[1] - small])  # the manifold test is two-sided
    return np.minimum(1, tails * stats.t.sf(extremes.cpu().numpy(), 2 * settings.window - 2))


def dimensions(log_radii: Tensor, settings: Settings) -> NDArray[np.float64]:
    """The overall slope [points, 2] from v_min to v_split, and from there to v_max."""
    volumes = np.array([settings.v_min, settings.v_split, settings.v_max])
    steps = log_radii[:, (volumes - 1).tolist()].diff().cpu().numpy()
    return np.diff(np.log(volumes)) / np.maximum(steps, 1 / _STEEPEST)


def holm(p: NDArray) -> NDArray[np.float64]:
    """Adjusted p-values, from Holm, "A simple sequentially rejective multiple test procedure"."""
    order = np.argsort(p, kind="stable")
    adjusted = np.empty(len(p))
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.minimum(1, adjusted)
