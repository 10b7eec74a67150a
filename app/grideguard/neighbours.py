"""Nearest neighbours in batches of point clouds, from Gram matrices, on the clouds' own device.

Nothing here reads a value back from a GPU, so it never waits for the host.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import torch
from torch import Tensor

_GROUP = 16  # columns that share one minimum in the two-stage search
_CLOSE = 5e-5  # squared distance over squared norm below which float32 keeps under three digits
_TILE = 192  # rows of the Gram matrix's lower triangle computed at once on the CPU


class Gram(NamedTuple):
    products: Tensor  # [..., n, n] inner products
    floor: Tensor  # [..., 1] squared distance that the points' own rounding hides


class Neighbours(NamedTuple):
    distances: Tensor  # [..., n, k] ascending; NaN for a duplicate, padding, or a neighbour that is missing
    indices: Tensor  # [..., n, k]


def gram(points: Tensor) -> Gram:
    """Inner products of `points` [batch, n, width], in at least float32."""
    if points.is_cuda and points.dtype == torch.bfloat16:
        # Products of bfloat16 values are exact in float32, so tensor cores lose nothing if they sum in it.
        products = torch.bmm(points, points.mT, out_dtype=torch.float32)
        return Gram(products, _zeros(len(points), points.device))
    points = points.to(torch.promote_types(points.dtype, torch.float32))
    # Centring stops a far-away cloud's distances from cancelling. A median ignores the one huge token
    # that a mean would follow, and the first few points are never padding.
    centre = points[:, :7].median(dim=1, keepdim=True).values
    floor = centre.square().sum(-1) * (16 * torch.finfo(points.dtype).eps) ** 2
    products = _products(points - centre)
    if points.device.type == "cpu" and points.dtype == torch.float32 and _cancels(products):
        # −|x_i − x_j|² / 2 implies the same distances as the inner products do, and survives float32.
        products = _products(points.double() - centre)
        halves = products.diagonal(dim1=-2, dim2=-1) / 2
        products = products.sub_(halves.unsqueeze(-1)).sub_(halves.unsqueeze(-2)).float()
    return Gram(products, floor)


def _cancels(products: Tensor) -> bool:
    """Whether a sample of the points has neighbours too close for float32, as in a repetitive text."""
    norms = products.diagonal(dim1=-2, dim2=-1)
    step = 1 + products.shape[-1] // 128
    ranks = torch.add(norms.unsqueeze(-2), products[:, ::step], alpha=-2)
    close = ranks < (_CLOSE - 1) * norms[:, ::step, None]
    return bool(close.count_nonzero() > 1.02 * close.shape[0] * close.shape[1])  # each is close to itself


def _products(points: Tensor) -> Tensor:
    batch, n, _ = points.shape
    if points.device.type != "cpu" or n < 2 * _TILE:
        return points @ points.mT
    products = points.new_empty(batch, n, n)
    for cloud, out in zip(points, products, strict=True):
        for start in range(0, n, _TILE):
            stop = start + _TILE
            torch.mm(cloud[start:stop], cloud[:stop].T, out=out[start:stop, :stop])
            out[:start, start:stop] = out[start:stop, :start].T
    return products


def nearest(cloud: Gram, k: int, valid: Tensor | None = None) -> Neighbours:
    """The `k` nearest other points of every point. Overwrites `cloud.products`.

    Points where `valid` [..., n] is false are left out, and so is any point that cannot be told from an
    earlier one at this precision.
    """
    products = cloud.products
    n = products.shape[-1]
    norms = products.diagonal(dim1=-2, dim2=-1).clone()
    # |x_j|² − 2 x_i·x_j ranks row i like the squared distance; |x_i|² is added to the winners alone.
    ranks = torch.add(norms.unsqueeze(-2), products, alpha=-2, out=products)
    ranks.diagonal(dim1=-2, dim2=-1).fill_(math.inf)
    same = cloud.floor + norms * (16 * torch.finfo(ranks.dtype).eps)  # squared distance of a duplicate
    # The CPU can branch, and most clouds have nothing to leave out.
    if ranks.device.type == "cpu" and (valid is None or valid.all()):
        values, indices = _smallest(ranks, k)
        if (values[..., 0] + norms > same).all():
            distances = (values + norms.unsqueeze(-1)).sqrt_()
            return Neighbours(distances.masked_fill_(distances.isinf(), math.nan), indices)
    dropped = (ranks + _hide_later(n, ranks.device)).amin(-1) + norms <= same
    if valid is not None:
        dropped |= ~valid
    ranks += torch.zeros_like(norms).masked_fill_(dropped, math.inf).unsqueeze(-2)
    values, indices = _smallest(ranks, k)
    distances = (values + norms.unsqueeze(-1)).sqrt_()
    return Neighbours(distances.masked_fill_(dropped.unsqueeze(-1) | distances.isinf(), math.nan), indices)


@lru_cache(maxsize=1)  # every layer asks for the same one
def _hide_later(n: int, device: torch.device) -> Tensor:
    return torch.full((n, n), math.inf, device=device).triu_()


@lru_cache(maxsize=1)
def _zeros(batch: int, device: torch.device) -> Tensor:
    return torch.zeros(batch, 1, device=device)


def _smallest(ranks: Tensor, k: int) -> tuple[Tensor, Tensor]:
    n = ranks.shape[-1]
    if n < k:
        ranks = torch.nn.functional.pad(ranks, (0, k - n), value=math.inf)
    if n < 2 * _GROUP * k:
        values, indices = ranks.topk(k, largest=False)
        return values, indices
    # A row's k smallest lie in the k groups with the smallest minima, and a minimum is far cheaper than topk.
    groups = n // _GROUP
    minima = ranks[..., : groups * _GROUP].unflatten(-1, (_GROUP, groups)).amin(-2)
    best = minima.topk(k, largest=False, sorted=False).indices
    members = torch.arange(0, groups * _GROUP, groups, device=ranks.device)
    columns = (best.unsqueeze(-1) + members).flatten(-2)
    if n % _GROUP:
        rest = torch.arange(groups * _GROUP, n, device=ranks.device)
        columns = torch.cat([columns, rest.expand(*columns.shape[:-1], -1)], dim=-1)
    values, order = ranks.gather(-1, columns).topk(k, largest=False)
    return values, columns.gather(-1, order)
