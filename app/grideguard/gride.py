"""GRIDE, from Denti et al., "The generalized ratios intrinsic dimension estimator".

Range scaling 2k uses the ratios μ = r₂ₖ / rₖ. The outlier filter, the n − 1 correction and the standard
error follow DADApy, so that the figures can be compared with published ones.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from numpy.typing import ArrayLike
from torch import Tensor

from grideguard.errors import InputError
from grideguard.neighbours import Gram, gram, nearest

_LOWEST, _HIGHEST = 0.001, 1000.0
_NEWTON_STEPS = 3


class Estimate(NamedTuple):
    id: float
    stderr: float


def gride(points: Tensor | ArrayLike, scaling: int = 4) -> Estimate | None:
    """The intrinsic dimension of one cloud [n, width], or None if it is too small or degenerate."""
    _check([scaling])
    cloud = torch.as_tensor(points, dtype=torch.float64).detach()
    if cloud.ndim != 2 or not cloud.isfinite().all():
        raise InputError("points must be a finite array of shape [n, width]")
    if len(cloud) <= scaling:
        return None
    dimension, stderr = estimate(nearest(gram(cloud[None]), scaling).distances, [scaling])
    return None if dimension.isnan() else Estimate(dimension.item(), stderr.item())


def estimate(distances: Tensor, scalings: Sequence[int]) -> tuple[Tensor, Tensor]:
    """Dimension and standard error [scalings, ...] from neighbour distances [..., n, k].

    Rows of NaN are ignored. A cloud with no estimate gives NaN.
    """
    _check(scalings)
    mu = torch.stack([distances[..., s - 1] / distances[..., s // 2 - 1] for s in scalings])
    mu = mu.clamp_(min=1 + 10 * torch.finfo(mu.dtype).eps)  # [scalings, ..., n]
    k = torch.stack([mu.new_full([1] * (mu.ndim - 1), s // 2) for s in scalings])
    median, high = _quantiles(mu, 0.5, 0.95)
    log_mu = mu.log()
    kept = log_mu.where(mu < median + 20 * (high - median), math.nan)
    n = kept.isfinite().sum(-1, keepdim=True)

    # With t = d ln μ the likelihood's root solves Σ [(2k − 1) t − (k − 1) t / (1 − e⁻ᵗ)] = n − 1. That is
    # concave in d and nearly straight, so Newton's method from its tangent at 0 needs few steps.
    total, bend, freedom, falling = kept.nansum(-1, keepdim=True), k - 1, n - 1, -kept
    rise = (k + bend) * total
    d = (bend * n + freedom) / (rise - bend * total / 2)
    for _ in range(_NEWTON_STEPS):
        minus_t = d * falling
        h = minus_t / minus_t.expm1()  # t / (1 − e⁻ᵗ)
        slope = (h * (1 - minus_t - h)).nansum(-1, keepdim=True)  # Σ t dh/dt
        d = d * (bend * (h.nansum(-1, keepdim=True) - slope) + freedom) / (rise * d - bend * slope)
    d = d.where((n > 2) & (d > _LOWEST) & (d < _HIGHEST), math.nan)

    curvature = (log_mu / (d / 2 * log_mu).sinh()).square().nansum(-1, keepdim=True) / 4
    information = mu.isfinite().sum(-1, keepdim=True) / d.square() + bend * curvature
    return d.squeeze(-1), information.rsqrt().squeeze(-1)


def _quantiles(values: Tensor, *levels: float) -> list[Tensor]:
    """torch.nanquantile over the last axis, without its size limit or its wait for the device."""
    ordered = values.sort(dim=-1).values  # NaN sorts last
    last = (values.isfinite().sum(-1, keepdim=True) - 1).clamp_(min=0).to(values.dtype)
    positions = [level * last for level in levels]
    return [
        ordered.gather(-1, p.long()).lerp(ordered.gather(-1, p.ceil().long()), p.frac()) for p in positions
    ]


def _check(scalings: Sequence[int]) -> None:
    if not scalings or any(s < 2 or s % 2 for s in scalings):
        raise InputError(f"a range scaling is an even number of at least 2, not {list(scalings)}")


class Profiler:
    """Takes a padded batch's hidden states one layer at a time, and keeps only neighbour distances."""

    def __init__(self, valid: Tensor, scalings: Sequence[int]) -> None:
        self._valid = valid  # [batch, n]
        self._scalings = scalings
        # Searching several layers at once saves kernel launches, as long as they fit the CPU's cache.
        budget = 2**20 if valid.device.type == "cpu" else 2**25
        self._together = max(1, budget // (valid.numel() * valid.shape[1]))
        self._pending: list[Gram] = []
        self._distances: list[Tensor] = []
        self._finite: list[Tensor] = []

    def add(self, states: Tensor) -> None:
        self._pending.append(gram(states))
        if len(self._pending) == self._together:
            self._search()

    def finish(self) -> tuple[Tensor, Tensor]:
        """Dimension and standard error, each [scalings, layers, batch]."""
        self._search()
        return estimate(torch.cat(self._distances), self._scalings)

    def finite(self) -> list[bool]:
        """Whether each layer's states were all finite. This waits for the device."""
        self._search()
        return torch.cat(self._finite).tolist()

    def _search(self) -> None:
        if not self._pending:
            return
        fields = zip(*self._pending, strict=True)
        layers = Gram(*(torch.stack(field) if len(field) > 1 else field[0][None] for field in fields))
        self._pending.clear()
        self._finite.append(layers.products.diagonal(dim1=-2, dim2=-1).sum(dim=(1, 2)).isfinite())
        self._distances.append(nearest(layers, max(self._scalings), self._valid).distances)
