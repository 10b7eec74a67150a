"""The radius at which a ball around each point holds 1, 2, … other points, without the n × n matrix."""

from collections.abc import Iterator

import torch
from torch import Tensor

_BLOCK = 2**24  # distances held at once


def log_radii(points: Tensor, most: int, centres: Tensor | None = None) -> Iterator[Tensor]:
    """Blocks [rows, most] for the points numbered in `centres`, or for all. Column v − 1 is volume v.

    In float64: where the dimension is in the hundreds, successive radii differ by less than float32 resolves.
    """
    points = points.to(torch.float64, copy=True)
    points -= points.mean(0)
    norms = torch.linalg.vector_norm(points, dim=1).square()
    floor = norms.mean() * torch.finfo(points.dtype).eps
    centres = torch.arange(len(points)) if centres is None else centres
    for rows in centres.to(points.device).split(max(1, _BLOCK // len(points))):
        ranks = torch.addmm(norms, points[rows], points.T, alpha=-2)  # the squared distance, less |centre|²
        nearest = ranks.topk(most + 1, largest=False).values[:, 1:]  # the nearest of all is the centre
        yield (nearest + norms[rows, None]).clamp_(min=floor).log_() / 2
