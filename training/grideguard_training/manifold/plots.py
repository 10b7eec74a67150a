"""Log volume against log radius, whose slope is the dimension."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from grideguard_training.experiments.output import figure
from grideguard_training.manifold.radii import log_radii
from grideguard_training.manifold.scan import Cloud, Scan
from grideguard_training.manifold.slopes import t_statistics


class Curve(NamedTuple):
    title: str
    volumes: NDArray
    log_radii: NDArray
    #: The volume between the two windows that differ most, if a test rejects.
    change: int | None


def curve(cloud: Cloud, scan: Scan, point: int, name: str) -> Curve:
    settings = scan.settings
    radii = next(log_radii(cloud.points, settings.v_max, torch.tensor([cloud.index[point]])))
    change = settings.v_min + settings.window + int(t_statistics(radii, settings).abs().argmax())
    return Curve(
        f"{name}\np: manifold {scan.p[point, 0]:.1g}, fiber {scan.p[point, 1:].min():.1g}",
        np.arange(settings.v_min, settings.v_max + 1),
        radii[0, settings.v_min - 1 :].cpu().numpy(),
        change if scan.rejected[point].any() else None,
    )


def draw(path: Path, title: str, curves: Sequence[Curve]) -> None:
    columns = min(4, len(curves))
    with figure(path, title, math.ceil(len(curves) / columns), columns, (3, 2.9)) as panels:
        for panel, line in zip(panels, curves, strict=False):
            panel.plot(line.log_radii, np.log(line.volumes), ".-", markersize=2, linewidth=0.6)
            if line.change is not None:
                panel.axhline(
                    math.log(line.change), color="C3", linewidth=0.8, label="where the windows meet"
                )
            panel.set_title(line.title, parse_math=False)
            panel.set(xlabel="log radius", ylabel="log volume")
            panel.locator_params(axis="x", nbins=4)
