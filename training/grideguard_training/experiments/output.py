"""Writing results as strict JSON, and figures as small PNG files."""

import io
import json
import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray
from PIL import Image

from grideguard.files import write_atomically


def write_results(folder: Path, results: Mapping[str, Any]) -> None:
    """`results.json`, one top-level key a line. NaN becomes null, and numbers keep five digits."""
    lines = (f" {json.dumps(key)}: {json.dumps(_plain(value))}" for key, value in results.items())
    write_atomically(folder / "results.json", "{\n" + ",\n".join(lines) + "\n}\n")


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float):
        return float(f"{value:.5g}") if math.isfinite(value) else None
    return value


@contextmanager
def figure(
    path: Path, title: str, rows: int, columns: int, size: tuple[float, float] = (3.7, 2.9), **sharing: Any
) -> Iterator[list[Axes]]:
    """Panels of `size` inches, row by row. On leaving, those that were drawn on are saved to `path`."""
    canvas = Figure(figsize=(max(6, size[0] * columns), size[1] * rows + 0.4), layout="constrained")
    panels = list(canvas.subplots(rows, columns, squeeze=False, **sharing).flat)
    yield panels
    canvas.suptitle(title, fontsize=11, parse_math=False)
    for panel in panels:
        panel.set_visible(panel.has_data())
        panel.spines[["top", "right"]].set_visible(False)
        panel.title.set_fontsize(10)
        if panel.get_legend_handles_labels()[0] and not panel.get_legend():
            panel.legend(fontsize=8, framealpha=0.6, edgecolor="none")
    drawn, small = io.BytesIO(), io.BytesIO()
    canvas.savefig(drawn, format="png", dpi=90)
    Image.open(drawn).convert("RGB").quantize(255, Image.Quantize.MAXCOVERAGE).save(
        small, "png", optimize=True
    )
    write_atomically(path, small.getvalue())


def by_layer(panel: Axes, values: NDArray, band: tuple[NDArray, NDArray] | None = None, **style: Any) -> None:
    """A line over layers 1, 2, …, with a shaded band between two others."""
    layers = np.arange(1, len(values) + 1)
    (line,) = panel.plot(layers, values, **style)
    if band is not None:
        panel.fill_between(layers, *band, color=line.get_color(), alpha=0.18, linewidth=0)
    panel.xaxis.set_major_locator(MaxNLocator(7, integer=True))
    panel.set_xlabel("layer")
