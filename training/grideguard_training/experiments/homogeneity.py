"""Two checks that points are locally uniform, as nearest-neighbour estimators assume."""

import math
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from grideguard.neighbours import Neighbours

_THRESHOLD = 23.92812698  # χ² with one degree of freedom at p = 1e-6
_FEWEST = 3
_FITTED = 0.9  # the share of the ratios that the Pareto fit keeps


def kstar(neighbours: Neighbours, dimension: Tensor) -> Tensor:
    """For each point [n], over how many neighbours its density is constant; NaN for a duplicate.

    Rodriguez et al., "Computing the free energy without collective variables": a likelihood-ratio test of
    the volume of a point's k neighbours against that of its (k + 1)-th neighbour's, counted as DADApy does.
    """
    distances, indices = neighbours  # [n, most]
    n, most = distances.shape
    k = torch.arange(1, most, device=distances.device)
    log_volumes = dimension * distances[:, :-1].log()
    difference = log_volumes - log_volumes.gather(0, indices[:, 1:].clamp(max=n - 1))
    statistic = 4 * k * (difference / 2).cosh().log()  # = −2k ln(4 Vᵢ Vⱼ / (Vᵢ + Vⱼ)²)
    stops = ~(statistic < _THRESHOLD) & (k >= _FEWEST)
    first = k.where(stops, most - 1).amin(-1)
    return first.to(distances.dtype).where(log_volumes[:, 0].isfinite(), math.nan)


class Pareto(NamedTuple):
    log_mu: NDArray[np.float64]
    log_survival: NDArray[np.float64]  # −ln(1 − F(μ))
    slope: float
    r_squared: float


def pareto(mu: NDArray) -> Pareto:
    """The line −ln(1 − F(μ)) = d ln μ through the smallest 90% of the ratios μ = r₂ / r₁.

    Facco et al., "Estimating the intrinsic dimension of datasets by a minimal neighborhood information".
    """
    log_mu = np.sort(np.log(mu[np.isfinite(mu)], dtype=np.float64))
    x = log_mu[: int(_FITTED * len(log_mu))]
    y = -np.log1p(-np.arange(1, len(x) + 1) / len(log_mu))
    if len(x) < 3 or not x.any():
        return Pareto(x, y, math.nan, math.nan)
    slope = float(x @ y / (x @ x))
    return Pareto(x, y, slope, float(1 - np.mean((y - slope * x) ** 2) / y.var()))
