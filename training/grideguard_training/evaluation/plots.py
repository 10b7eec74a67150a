"""The evaluation page's figures."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from numpy.typing import NDArray
from sklearn.metrics import roc_curve

from grideguard_training.datasets import Row
from grideguard_training.evaluation.metrics import share_interval

TITLES = {"user": "User prompts", "tool": "Tool results"}


def roc(rows: Sequence[Row], detectors: Mapping[str, NDArray], results: dict[str, Any], file: Path) -> None:
    figure = Figure(figsize=(11, 4.4), layout="constrained")
    roles = [role for role in TITLES if any(s["auc"] is not None for s in results["overall"][role].values())]
    for index, role in enumerate(roles, 1):
        axes = figure.add_subplot(1, len(roles), index)
        for colour, (name, margins) in enumerate(detectors.items()):
            if summary := results["overall"][role].get(name):
                chosen = np.array([row.role == role for row in rows]) & np.isfinite(margins)
                x, y, _ = roc_curve(np.array([row.malicious for row in rows])[chosen], margins[chosen])
                axes.plot(x, y, color=f"C{colour}", label=name, linewidth=1.2 if colour else 2.4)
                axes.plot(summary["false_alarms"], summary["recall"], "o", color=f"C{colour}", clip_on=False)
        axes.set_xscale("symlog", linthresh=0.01)
        axes.set(title=TITLES[role], xlabel="False alarms", ylabel="Recall", xlim=(0, 1), ylim=(0, 1.01))
        axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        axes.grid(alpha=0.3)
    if figure.axes:
        figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=6)
    figure.savefig(file, dpi=100)


def by_length(results: dict[str, Any], file: Path) -> None:
    figure = Figure(figsize=(11, 3.2), layout="constrained")
    bands = results["by_length"]
    panels = (("recall", "attacks", "Recall"), ("false_alarms", "benign", "False alarms"))
    for axes, (key, count, title) in zip(figure.subplots(1, 2), panels, strict=True):
        for x, band in enumerate(bands.values()):
            if band[count]:
                axes.vlines(x, *share_interval(round(band[key] * band[count]), band[count]), color="C0")
                axes.plot(x, band[key], "o", color="C0", clip_on=False)
        axes.set_xticks(range(len(bands)), list(bands), fontsize=8)
        axes.set(title=f"{title}, with 95% intervals", xlabel="Tokens", ylim=(0, None))
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        axes.grid(alpha=0.3)
    figure.savefig(file, dpi=100)
