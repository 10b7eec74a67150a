"""The picture of a drift run. Everything in it is read back from Prometheus."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from benchmarks.stack.history import History, Phase


def plot(history: History, phases: Sequence[Phase], path: Path) -> None:
    figure = Figure(figsize=(9.5, 7.5), layout="constrained")
    raw, heat, alert = figure.subplots(3, sharex=True, height_ratios=[1, 1.4, 1])
    minutes = np.arange(1, history.minutes + 1)

    live, reference, low, high = (
        history.series(
            f"sum(increase(grideguard_layer_{name}[15m])) / sum(increase(grideguard_layer_id_count[15m]))"
        )
        for name in ("id_sum", "reference_id_total", "reference_low_total", "reference_high_total")
    )
    raw.plot(minutes, live, color="tab:orange", linewidth=2, label="live", zorder=3)
    raw.plot(
        minutes, reference, "--", color="tab:blue", label="benign reference at the same lengths, ± 1 s.d."
    )
    raw.fill_between(minutes, low, high, color="tab:blue", alpha=0.15, linewidth=0)
    raw.set_ylabel("ID, mean over layers")
    raw.legend(loc="lower left", framealpha=1, edgecolor="none", ncols=2)
    raw.set_ylim(bottom=0)

    deviation = history.by_layer("job_layer:grideguard_deviation:mean15m")
    layers = np.arange(1, len(deviation) + 1)
    mesh = heat.pcolormesh(minutes, layers, deviation, cmap="RdBu_r", vmin=-1.5, vmax=1.5)
    figure.colorbar(mesh, ax=heat, label="deviation from the reference (s.d.)", pad=0.01)
    heat.set_ylabel("layer")

    drift = history.series("job:grideguard_drift:max15m")
    top = 1.15 * max(1.3, np.nanmax(drift))
    alert.plot(minutes, drift, color="black", linewidth=2, label="drift")
    alert.axhline(history.threshold(), color="tab:red", linestyle="--", label="threshold")
    for state, colour in (("pending", "gold"), ("firing", "tab:red")):
        active = minutes[history.alert(state)]
        if active.size:
            alert.bar(active, top, width=1, color=colour, alpha=0.25, label=f"alert {state}")
    alert.text(1, 0.06, "under 100\nprompts", color="grey")
    alert.legend(loc="upper left", frameon=False, ncols=2)
    alert.set(xlim=(0, history.minutes + 0.5), ylim=(0, top), ylabel="furthest layer (s.d.)")
    alert.set_xlabel("minutes of traffic; each value covers the 15 before it")

    for phase in phases:
        middle = (phase.start + phase.end) / 2
        raw.text(middle, 1.04, phase.name, transform=raw.get_xaxis_transform(), ha="center", weight="bold")
        for axes in (raw, heat, alert):
            axes.axvline(phase.start, color="grey", linewidth=0.8)
    figure.savefig(path, dpi=120)
