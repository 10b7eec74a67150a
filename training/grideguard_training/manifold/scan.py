"""Algorithm 1 over a whole cloud, under the chosen settings and their variations in one pass."""

import hashlib
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from tqdm import tqdm

from grideguard.errors import InputError
from grideguard_training.cache import Store, cache_key
from grideguard_training.manifold import slopes
from grideguard_training.manifold.radii import log_radii
from grideguard_training.manifold.settings import Settings

_VERSION = 1  # raise it when a statistic changes meaning
_CHUNK = 4096  # points in one cache entry


@dataclass(frozen=True, eq=False)
class Cloud:
    """Points without repeats. Copies of a point share its results and count once."""

    points: Tensor  # [distinct, width]
    index: NDArray[np.int64]  # [given] each one's row in `points`

    @classmethod
    def of(cls, points: Tensor) -> "Cloud":
        if points.ndim != 2 or not points.isfinite().all():
            raise InputError("the points must be a finite array of shape [n, width]")
        seen: dict[bytes, int] = {}
        rows = points.to("cpu", torch.promote_types(points.dtype, torch.float32)).numpy()
        index = np.array([seen.setdefault(hashlib.sha256(row + 0.0).digest(), len(seen)) for row in rows])
        return cls(points[np.unique(index, return_index=True)[1]], index)


@dataclass(frozen=True, eq=False)
class Scan:
    settings: Settings
    #: Holm-adjusted p-values [points, tests].
    p: NDArray[np.float64]
    #: At the small and the large radius [points, 2], capped at the width of the space.
    dimension: NDArray[np.float64]
    #: For each variation of the settings, the change and each test's rejections.
    sensitivity: list[dict[str, Any]]

    @property
    def rejected(self) -> NDArray[np.bool_]:
        return self.p < self.settings.alpha


def scan(cloud: Cloud, settings: Settings, store: Store | None = None) -> Scan:
    variations = settings.variations()
    # The level does not change a p-value.
    runs = list(dict.fromkeys([settings, *(replace(s, alpha=settings.alpha) for _, s in variations)]))
    content = hashlib.sha256(cloud.points.cpu().contiguous().view(torch.uint8).numpy().data).hexdigest()
    identity = (_VERSION, content, cloud.points.shape, [asdict(run) | {"alpha": None} for run in runs])
    chunks = []
    with tqdm(total=len(cloud.points), desc="testing", unit="point", mininterval=1) as progress:
        for centres in torch.arange(len(cloud.points)).split(_CHUNK):
            key = cache_key("manifold", identity, int(centres[0]), len(centres))
            if (chunk := store.get(key) if store else None) is None:
                chunk = _test(cloud.points, centres, runs)
                if store:
                    store.put({key: chunk})
            chunks.append(chunk)
            progress.update(len(centres))
    p, dimension = (np.concatenate([chunk[name] for chunk in chunks]) for name in ("p", "dimension"))
    adjusted = np.apply_along_axis(slopes.holm, 0, p)[cloud.index]  # [points, runs, tests]

    def counts(variation: Settings) -> dict[str, int]:
        rejected = adjusted[:, runs.index(replace(variation, alpha=settings.alpha))] < variation.alpha
        return dict(zip(slopes.TESTS, rejected.sum(0).tolist(), strict=True))

    sensitivity = [{"change": change, **counts(s)} for change, s in [({}, settings), *variations]]
    return Scan(
        settings, adjusted[:, 0], np.minimum(dimension[cloud.index], cloud.points.shape[1]), sensitivity
    )


def _test(points: Tensor, centres: Tensor, runs: list[Settings]) -> dict[str, NDArray]:
    p, dimension = [], []
    for block in log_radii(points, runs[0].v_max, centres):
        p.append(np.stack([slopes.p_values(block, run) for run in runs], axis=1))
        dimension.append(slopes.dimensions(block, runs[0]))
    return {"p": np.concatenate(p), "dimension": np.concatenate(dimension)}
