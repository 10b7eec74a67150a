"""Appendix D: the cloud of many sequences' last tokens, against the cloud of one prompt's tokens."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.manifold import TSNE
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from torch import Tensor

from grideguard.errors import InputError
from grideguard_training.experiments.analysis import peak
from grideguard_training.experiments.assumptions import scalings_for
from grideguard_training.experiments.estimators import dimensions
from grideguard_training.experiments.output import by_layer, figure
from grideguard_training.experiments.study import Study

_LENGTH = 20
_DRAWN = 512  # most points of each kind in a t-SNE plot
_KINDS = ("intact", "shuffled")


def sequences(ids: NDArray, count: int) -> NDArray:
    """`count` evenly spaced runs of 20 tokens. The first starts halfway, at the paper's position 512."""
    if count * _LENGTH > len(ids) - _LENGTH:
        raise InputError(f"{count} windows of {_LENGTH} tokens need --tokens {(count + 1) * _LENGTH} or more")
    room = len(ids) - _LENGTH
    starts = (len(ids) // 2 + np.arange(count) * (room // count)) % (room + 1)
    return ids[starts[:, None] + np.arange(_LENGTH)]


def run(study: Study) -> dict[str, Any]:
    settings, subject = study.settings, study.subject
    documents = study.documents(fewest=-(-10 // settings.windows))
    batches = []
    for row, ids in documents:
        intact = sequences(ids, settings.windows)
        batches.append(
            np.stack([intact, np.random.default_rng([settings.seed, row]).permuted(intact, axis=1)])
        )

    def last_tokens(batch: NDArray) -> dict[str, Tensor]:
        return {str(layer): states[..., -1, :] for layer, states in enumerate(subject.states(batch))}

    found = study.measure("last tokens", batches, last_tokens)  # each layer: [documents, 2, windows, width]
    layers = [found[str(layer)] for layer in range(subject.backbone.layers)]
    ids = documents[0].ids
    clouds = {  # each layer: [2, points, width]
        "dataset": [torch.from_numpy(x).transpose(0, 1).flatten(1, 2).to(subject.device) for x in layers],
        "prompt": subject.states(np.stack([ids, np.random.default_rng(settings.seed).permutation(ids)])),
    }
    levels = {level: _summarise(cloud) for level, cloud in clouds.items()}
    # The paper draws layer 11 of 32 because it is near the peak.
    layer = levels["dataset"]["intact"]["peak"].layer or 1
    title = f"{subject.backbone.name}: last tokens of short sequences (top), tokens of one prompt (bottom)"
    with figure(study.out / "levels.png", title, 2, 3) as panels:
        for (level, summary), (profiles, scales, plane) in zip(
            levels.items(), (panels[:3], panels[3:]), strict=True
        ):
            pair = _sample(clouds[level][layer - 1], settings.seed)
            summary["separability"] = _separability(pair, settings.seed)
            for kind, points in zip(_KINDS, _project(pair, settings.seed), strict=True):
                by_layer(profiles, summary[kind]["id"][1], label=kind)
                scales.semilogx(summary["scalings"], summary[kind]["id"][:, layer - 1], ".-", base=2)
                plane.scatter(points[:, 0], points[:, 1], s=5, alpha=0.7, linewidths=0)
            profiles.set(title=f"{level} level, {summary['points']} points", ylabel="ID at range scaling 4")
            scales.set(title=f"layer {layer}", xlabel="range scaling", ylabel="ID")
            plane.set(title=f"t-SNE of layer {layer}", xticks=[], yticks=[])
    return {"documents": len(documents), "prompt": documents[0].row, "layer": layer, "levels": levels}


def _summarise(layers: list[Tensor]) -> dict[str, Any]:
    points = layers[0].shape[1]
    summary: dict[str, Any] = {"points": points, "scalings": scalings_for(points)}
    for index, kind in enumerate(_KINDS):
        found = dimensions([layer[index] for layer in layers], summary["scalings"], local=False)
        profiles = torch.stack(list(found.values())).cpu().numpy()  # [scalings, layers]
        summary[kind] = {"id": profiles, "peak": peak(profiles[1])}
    return summary


def _sample(pair: Tensor, seed: int) -> NDArray:
    """Some of the points [2, n, width], without the first: in a prompt it dwarfs the others."""
    chosen = 1 + np.random.default_rng(seed).permutation(pair.shape[1] - 1)[:_DRAWN]
    return pair.float().cpu().numpy()[:, chosen]


def _project(pair: NDArray, seed: int) -> NDArray:
    points = np.concatenate(pair)
    tsne = TSNE(perplexity=min(30, len(points) / 4), max_iter=500, random_state=seed)
    return tsne.fit_transform(points).reshape(2, -1, 2)


def _separability(pair: NDArray, seed: int) -> float:
    """How often a held-out point's five neighbours tell intact from shuffled: 0.5 if the clouds are mixed."""
    folds = StratifiedKFold(5, shuffle=True, random_state=seed)
    kinds = np.repeat([0, 1], pair.shape[1])
    return float(cross_val_score(KNeighborsClassifier(), np.concatenate(pair), kinds, cv=folds).mean())
