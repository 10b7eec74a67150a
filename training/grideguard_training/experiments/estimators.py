"""GRIDE, TLE and ESS for every layer of a prompt, from one neighbour search.

TLE and ESS need only the distances within each neighbourhood, which the Gram matrix already holds.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from grideguard.gride import estimate
from grideguard.neighbours import Gram, gram, nearest

TLE_NEIGHBOURS, ESS_NEIGHBOURS = 20, 10
SCALINGS = (2, 4, 8)
#: The paper's three estimators, with their titles.
ESTIMATORS = {"gride_4": "GRIDE (range scaling 4)", "tle": "TLE (k = 20)", "ess": "ESS (k = 10)"}
_EPSILON = 1e-4  # scikit-dimension drops TLE measurements below this


def dimensions(
    clouds: Sequence[Tensor], scalings: Sequence[int] = SCALINGS, *, local: bool = True
) -> dict[str, Tensor]:
    """`gride_S` for each scaling and, if `local`, `tle` and `ess`: one value for each cloud [n, width].

    Duplicate points are left out, and a cloud with too few others gives NaN.
    """
    n, device = len(clouds[0]), clouds[0].device
    together = max(1, (2**20 if device.type == "cpu" else 2**25) // n**2)
    found, by_tle, by_ess = [], [], []
    for start in range(0, len(clouds), together):
        grams = [gram(cloud[None]) for cloud in clouds[start : start + together]]
        group = Gram(*(torch.cat(field) for field in zip(*grams, strict=True)))
        if not local:
            found.append(nearest(group, max(scalings)).distances)
            continue
        norms = group.products.diagonal(dim1=-2, dim2=-1)
        squared = torch.add(norms[:, :, None], group.products, alpha=-2).add_(norms[:, None]).clamp_(min=0)
        distances, indices = nearest(group, max(*scalings, TLE_NEIGHBOURS))
        near = indices[..., :TLE_NEIGHBOURS].clamp(max=n - 1)  # a missing neighbour's distance is NaN
        pairs = near[..., :, None] * n + near[..., None, :]
        among = squared.flatten(1).gather(1, pairs.flatten(1)).view_as(pairs)  # [clouds, n, k, k]
        found.append(distances)
        by_tle.append(tle(distances[..., :TLE_NEIGHBOURS], among).nanmean(-1))
        skewed = ess(among[..., :ESS_NEIGHBOURS, :ESS_NEIGHBOURS])
        by_ess.append(skewed.where(distances[..., ESS_NEIGHBOURS - 1].isfinite(), math.nan).nanmean(-1))
    by_gride, _ = estimate(torch.cat(found), scalings)
    results = {f"gride_{scaling}": row for scaling, row in zip(scalings, by_gride, strict=True)}
    return results | ({"tle": torch.cat(by_tle), "ess": torch.cat(by_ess)} if local else {})


def tle(distances: Tensor, among: Tensor) -> Tensor:
    """Amsaleg et al., "Intrinsic dimensionality estimation within tight localities", for each point.

    `distances` [..., k] ascend to its neighbours, and `among` [..., k, k] are their squared distances.
    """
    k = distances.shape[-1]
    radius = distances[..., -1:]
    u = (distances / radius).square()  # from here on, lengths are squared and in units of the radius
    ui, uj = u[..., :, None], u[..., None, :]
    room, gap = 1 - ui, ui - uj

    def measurement(v: Tensor) -> Tensor:
        # The positive root of room · s² + b · s = v, in whichever form does not cancel.
        b = gap + v
        total = torch.addcmul(b.square(), v, room, value=4).sqrt_().add_(b.abs())
        return torch.where(b >= 0, 2 * v / total, total / (2 * room))

    direct = among / radius.square()[..., None]
    s, t = (
        measurement(direct),
        measurement((2 * (ui + uj) - direct).clamp_(min=0)),
    )  # t: mirrored in the centre
    kept = torch.minimum(s, t) >= (_EPSILON / radius)[..., None]
    kept &= ~torch.eye(k, dtype=torch.bool, device=kept.device)
    apart = distances >= _EPSILON
    total = (s * t).where(kept, 1).log_().sum((-2, -1)) + u.where(apart, 1).log().sum(-1)
    return (-2 * (kept.sum((-2, -1)) + apart.sum(-1)) / total).where(total < 0, math.nan)


def ess(among: Tensor) -> Tensor:
    """Johnsson et al., "Low bias local intrinsic dimension estimation from expected simplex skewness".

    Version a with d = 1, for each neighbourhood of squared distances `among` [..., k, k].
    """
    k = among.shape[-1]
    means = among.double().mean(-1, keepdim=True)
    products = (means + means.mT - means.mean(-2, keepdim=True) - among) / 2  # about the centroid
    norms = products.diagonal(dim1=-2, dim2=-1).clamp(min=0)
    weights = norms[..., :, None] * norms[..., None, :]
    areas = (weights - products.square()).clamp_(min=0).sqrt_().triu_(1).sum((-2, -1))
    skewness = areas / weights.sqrt_().triu_(1).sum((-2, -1))

    # A uniform d-ball has skewness Γ(d/2)² / (Γ((d + 1)/2) Γ((d − 1)/2)); k points cannot reach d = k².
    d = torch.arange(1, k * k + 2, dtype=torch.float64)
    expected = (2 * (d / 2).lgamma() - ((d + 1) / 2).lgamma() - ((d - 1) / 2).lgamma()).exp().to(among.device)
    above = torch.bucketize(skewness, expected, right=True).clamp_(1, k * k)
    low, high = expected[above - 1], expected[above]
    return (above + (skewness - low) / (high - low)).to(among.dtype)
