"""Appendix A: whether token clouds are uniform enough for the estimators, and how ID moves with scale."""

import math
from functools import partial
from typing import Any

import numpy as np
import torch
from matplotlib import colormaps
from numpy.typing import NDArray
from torch import Tensor

from grideguard.gride import estimate
from grideguard.neighbours import gram, nearest
from grideguard_training.experiments.analysis import mean, peak
from grideguard_training.experiments.corpus import Document
from grideguard_training.experiments.homogeneity import Pareto, kstar, pareto
from grideguard_training.experiments.output import by_layer, figure
from grideguard_training.experiments.study import Study
from grideguard_training.experiments.subject import Subject

_PANELS = 6  # prompts in figure 4


def scalings_for(points: int) -> list[int]:
    """Range scalings 2, 4, … 256, as far as a cloud of this size has the neighbours."""
    return [2**power for power in range(1, 9) if 2**power < points]


def measure(subject: Subject, ids: NDArray) -> dict[str, Tensor]:
    scalings = scalings_for(len(ids))
    searches = [nearest(gram(states[None]), scalings[-1]) for states in subject.states(ids)]
    distances = torch.cat([search.distances for search in searches])  # [layers, n, k]
    dimension, _ = estimate(distances, scalings)
    sizes = torch.stack(
        [
            kstar(search._replace(distances=search.distances[0], indices=search.indices[0]), two_nn)
            for search, two_nn in zip(searches, dimension[0], strict=True)
        ]
    )
    return {
        "id": dimension,
        "kstar": sizes.nanquantile(sizes.new_tensor([0.25, 0.5]), dim=-1),
        "mu": distances[..., 1] / distances[..., 0],
    }


def run(study: Study) -> dict[str, Any]:
    documents = study.documents()
    found = study.measure("assumptions", [d.ids for d in documents], partial(measure, study.subject))
    scalings = scalings_for(study.settings.tokens)
    fits = [[pareto(mu) for mu in layers] for layers in found["mu"]]
    _draw_kstar(study, found["kstar"], documents)
    _draw_pareto(study, fits[0], documents[0])
    shown = {
        f"row {documents[0].row}": found["id"][0],
        f"mean of {len(documents)} documents": mean(found["id"]),
    }
    _draw_scalings(study, shown, scalings)
    return {
        "documents": len(documents),
        "prompt": documents[0].row,
        "kstar": {"lower_quartile": mean(found["kstar"][:, 0]), "median": mean(found["kstar"][:, 1])},
        "pareto": {
            "slope": mean(np.array([[fit.slope for fit in layers] for layers in fits])),
            "r_squared": mean(np.array([[fit.r_squared for fit in layers] for layers in fits])),
        },
        "scalings": scalings,
        "prompt_id": found["id"][0],
        "mean_id": mean(found["id"]),
        "peaks": [peak(profile) for profile in mean(found["id"])],
    }


def _draw_kstar(study: Study, sizes: NDArray, documents: list[Document]) -> None:
    title = f"{study.subject.backbone.name}: neighbours over which the density is constant"
    rows = math.ceil(min(len(documents), _PANELS) / 3)
    with figure(study.out / "kstar.png", title, rows, 3, (3.7, 2.4), sharey=True) as panels:
        for panel, (quartile, median), document in zip(panels, sizes, documents, strict=False):
            by_layer(panel, median, label="median")
            by_layer(panel, quartile, label="lower quartile")
            panel.set(title=f"row {document.row}", ylabel="k*")


def _draw_pareto(study: Study, fits: list[Pareto], document: Document) -> None:
    title = f"{study.subject.backbone.name}, row {document.row}: −ln(1 − F(μ)) against ln μ"
    with figure(
        study.out / "pareto.png", title, math.ceil(len(fits) / 6), 6, (1.9, 1.5), sharey=True
    ) as panels:
        for layer, (panel, fit) in enumerate(zip(panels, fits, strict=False), start=1):
            panel.plot(fit.log_mu, fit.log_survival, ".", markersize=2)
            panel.plot(fit.log_mu, fit.slope * fit.log_mu, linewidth=1)
            panel.set(title=f"layer {layer}: R² {fit.r_squared:.2f}", ylim=(0, 2.5))


def _draw_scalings(study: Study, shown: dict[str, NDArray], scalings: list[int]) -> None:
    title = f"{study.subject.backbone.name}: GRIDE by range scaling"
    with figure(study.out / "scalings.png", title, 1, 2, (4.8, 3.2), sharey=True) as panels:
        for panel, (name, values) in zip(panels, shown.items(), strict=True):
            for index, scaling in enumerate(scalings):
                by_layer(panel, values[index], color=colormaps["viridis"](index / 7.5), label=str(scaling))
            panel.set(title=name, ylabel="intrinsic dimension")
            panel.legend(ncols=4, fontsize=8, loc="lower right", frameon=False)
