"""Section 4 and appendices B and C: how the ID profile changes as a prompt is shuffled."""

import math
from typing import Any

import numpy as np
from matplotlib import colormaps
from numpy.typing import NDArray

from grideguard_training.experiments.analysis import deviation, mean, peak
from grideguard_training.experiments.corpus import Document
from grideguard_training.experiments.estimators import ESTIMATORS, dimensions
from grideguard_training.experiments.output import by_layer, figure
from grideguard_training.experiments.study import Study

LEVELS = range(6)
_PANELS = 6  # prompts in figure 8


def shuffled(ids: NDArray, level: int, rng: np.random.Generator) -> NDArray:
    """Algorithm 1: cut into 4^level blocks of ⌈n / 4^level⌉ tokens, and permute the blocks."""
    size = math.ceil(len(ids) / 4**level)
    blocks = [ids[start : start + size] for start in range(0, len(ids), size)]
    return np.concatenate([blocks[i] for i in rng.permutation(len(blocks))])


def summarise(profiles: NDArray) -> dict[str, Any]:
    """Statistics of ID profiles [prompts, levels, layers]."""
    average, heights = mean(profiles), np.fmax.reduce(profiles, axis=-1)
    return {
        "prompt": profiles[0],
        "mean": average,
        "std": deviation(profiles),
        "peaks": [peak(profile) for profile in average],
        "share_with_higher_peak": np.mean(heights[:, -1] > heights[:, 0]),
    }


def run(study: Study) -> dict[str, Any]:
    documents, settings = study.documents(), study.settings

    def profiles(chosen: list[Document], variants: list[tuple[int, int]]) -> dict[str, NDArray]:
        prompts = [
            shuffled(ids, level, np.random.default_rng([settings.seed, row, level, draw]))
            for row, ids in chosen
            for level, draw in variants
        ]
        found = study.measure("profiles", prompts, lambda ids: dimensions(study.subject.states(ids)))
        return {name: found[name].reshape(len(chosen), len(variants), -1) for name in ESTIMATORS}

    levels = profiles(documents, [(level, 0) for level in LEVELS])
    repeats = profiles(documents[:_PANELS], [(LEVELS[-1], draw) for draw in range(settings.permutations)])
    summaries = {name: summarise(values) for name, values in levels.items()}
    _draw_levels(study, summaries, documents)
    _draw_prompts(study, levels["gride_4"][:, 0], repeats["gride_4"], documents)
    return {
        "documents": len(documents),
        "prompt": documents[0].row,
        "levels": list(LEVELS),
        "peaks": summaries["gride_4"]["peaks"],
        "estimators": summaries,
    }


def _draw_levels(study: Study, summaries: dict[str, dict[str, Any]], documents: list[Document]) -> None:
    title = f"{study.subject.backbone.name}: row {documents[0].row} (top), mean of {len(documents)} (bottom)"
    with figure(study.out / "shuffle.png", title, 2, 3) as panels:
        for one, every, (name, summary) in zip(panels[:3], panels[3:], summaries.items(), strict=True):
            for level in LEVELS:
                colour = colormaps["viridis"](level / 5.5)
                by_layer(
                    one, summary["prompt"][level], color=colour, label=f"S = {level}" * (one is panels[0])
                )
                centre, spread = summary["mean"][level], summary["std"][level]
                band = (centre - spread, centre + spread) if level in (0, LEVELS[-1]) else None
                by_layer(every, centre, band, color=colour)
            one.set(title=ESTIMATORS[name], ylabel="intrinsic dimension")
            every.set(ylabel="mean ± 1 s.d.")


def _draw_prompts(study: Study, intact: NDArray, repeats: NDArray, documents: list[Document]) -> None:
    title = f"{study.subject.backbone.name}: GRIDE, intact and over {repeats.shape[1]} full shuffles"
    with figure(study.out / "prompts.png", title, math.ceil(len(repeats) / 3), 3, sharey=True) as panels:
        for panel, profile, draws, document in zip(panels, intact, repeats, documents, strict=False):
            centre, spread = mean(draws), deviation(draws)
            by_layer(panel, profile, label="S = 0")
            by_layer(panel, centre, (centre - spread, centre + spread), label="S = 5")
            panel.set(title=f"row {document.row}", ylabel="intrinsic dimension")
