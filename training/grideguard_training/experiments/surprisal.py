"""Section 5 and appendix E: the correlation between a prompt's ID and the model's surprisal."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from grideguard_training.experiments import simplex
from grideguard_training.experiments.analysis import correlate, mean, peak
from grideguard_training.experiments.estimators import ESTIMATORS, SCALINGS, dimensions
from grideguard_training.experiments.output import by_layer, figure
from grideguard_training.experiments.study import Study
from grideguard_training.experiments.subject import Subject, entropy

_GRIDES = [f"gride_{scaling}" for scaling in SCALINGS]


def measure(subject: Subject, ids: NDArray) -> dict[str, Tensor]:
    """One prompt's ID profiles, the ID of its logits, and its mean surprisal (3) and entropy (5)."""
    layers = subject.states(ids)
    targets = torch.as_tensor(ids[1:, None], device=subject.device)
    rows = 128 if subject.device.type == "cpu" else 1024
    losses, entropies = [], []
    for states, following in zip(layers[-1][:-1].split(rows), targets.split(rows), strict=True):
        predicted = subject.log_probabilities(states)
        losses.append(-predicted.gather(-1, following))
        entropies.append(entropy(predicted))
    logits = dimensions([subject.logit_cloud(layers[-1])], local=False)
    return {
        **dimensions(layers),
        **{f"logits_{name}": value[0] for name, value in logits.items()},
        "surprisal": torch.cat(losses).mean(),
        "entropy": torch.cat(entropies).mean(),
    }


def summarise(profiles: NDArray, surprisal: NDArray) -> dict[str, Any]:
    """How the log of ID profiles [prompts, layers] goes with surprisal [prompts], and with itself."""
    log_id = np.log(profiles)
    correlation = correlate(log_id, surprisal)
    return {
        **correlation._asdict(),
        "mean_pearson": mean(correlation.pearson),
        "mean_spearman": mean(correlation.spearman),
        "adjacent_layers": correlate(log_id[:, :-1], log_id[:, 1:]).pearson,
        "last_layer": correlate(log_id, log_id[:, -1]).pearson,
        "mean_profile": mean(profiles),
        "peak": peak(mean(profiles)),
    }


def run(study: Study) -> dict[str, Any]:
    documents = study.documents(fewest=3)
    found = study.measure("surprisal", [d.ids for d in documents], partial(measure, study.subject))
    summaries = {name: summarise(found[name], found["surprisal"]) for name in [*_GRIDES, "tle", "ess"]}
    logits = {name: np.log(found[f"logits_{name}"]) for name in _GRIDES}
    results = {
        "documents": len(documents),
        **summaries["gride_4"],
        "chain": {
            "last_layer_to_logits": {n: _pearson(np.log(found[n][:, -1]), logits[n]) for n in _GRIDES},
            "logits_to_entropy": {n: _pearson(logits[n], found["entropy"]) for n in _GRIDES},
            "entropy_to_surprisal": _pearson(found["entropy"], found["surprisal"]),
            "mean_entropy": found["entropy"].mean(),
            "mean_surprisal": found["surprisal"].mean(),
        },
        "estimators": summaries,
        "dirichlet": simplex.simulate(study.settings.seed),
    }
    title = f"{study.subject.backbone.name}, {len(documents)} documents"
    _draw_correlations(study, title, summaries)
    _draw_chain(study, title, found, results["dirichlet"])
    return results


def _pearson(x: NDArray, y: NDArray) -> float:
    return float(correlate(x, y).pearson[0])


def _draw_correlations(study: Study, title: str, summaries: Mapping[str, Any]) -> None:
    with figure(study.out / "correlation.png", title, 2, 2, (4.6, 2.9)) as panels:
        estimators, scalings, ranks, layers = panels
        for name, label in ESTIMATORS.items():
            summary = summaries[name]
            band = (summary["pearson_low"], summary["pearson_high"]) if name == "gride_4" else None
            by_layer(estimators, summary["pearson"], band, label=label)
        for name, scaling in zip(_GRIDES, SCALINGS, strict=True):
            by_layer(scalings, summaries[name]["pearson"], label=f"range scaling {scaling}")
            by_layer(ranks, summaries[name]["spearman"], label=f"range scaling {scaling}")
        by_layer(layers, summaries["gride_4"]["adjacent_layers"], label="with the next layer")
        by_layer(layers, summaries["gride_4"]["last_layer"], label="with the last layer")
        estimators.set(title="log ID and surprisal (95% band for GRIDE)", ylabel="Pearson r")
        scalings.set(title="log ID and surprisal, by GRIDE", ylabel="Pearson r")
        ranks.set(title="ID and surprisal, by GRIDE", ylabel="Spearman ρ")
        layers.set(title="log ID between layers", ylabel="Pearson r")
        for panel in panels:
            panel.set_ylim(min(0, panel.get_ylim()[0]), 1.02)


def _draw_chain(study: Study, title: str, found: Mapping[str, NDArray], toy: Mapping[str, NDArray]) -> None:
    steps = {
        "log ID of the last layer": np.log(found["gride_4"][:, -1]),
        "log ID of the logits": np.log(found["logits_gride_4"]),
        "contextual entropy (nats)": found["entropy"],
        "surprisal (nats)": found["surprisal"],
    }
    names = list(steps)
    with figure(study.out / "chain.png", title, 1, 4, (3, 2.9)) as panels:
        for panel, x, y in zip(panels, names, names[1:], strict=False):
            panel.scatter(steps[x], steps[y], s=8, alpha=0.6, linewidths=0)
            panel.set(xlabel=x, ylabel=y, title=f"r = {_pearson(steps[x], steps[y]):.2f}")
        panels[2].axline((float(found["entropy"].mean()),) * 2, slope=1, color="grey", linewidth=0.8)
        panels[3].semilogx(toy["size"], toy["equation_9"], label="equation 9")
        panels[3].semilogx(toy["size"], toy["sampled"], ".", label="sampled")
        panels[3].set(title="Dirichlet toy model", xlabel="outcomes D", ylabel="mean entropy (nats)")
