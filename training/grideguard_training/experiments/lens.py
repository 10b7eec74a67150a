"""Appendix F: the correlation between ID and the entropy of each layer's latent predictions."""

from typing import Any

import numpy as np

from grideguard_training.experiments.analysis import correlate, deviation, mean
from grideguard_training.experiments.latent import prepare
from grideguard_training.experiments.output import by_layer, figure
from grideguard_training.experiments.study import Study

_CHECKED = 8  # documents on which the lens's own loss is measured


def run(study: Study) -> dict[str, Any]:
    study.documents(fewest=3)  # fail before the training, not after it
    latent = prepare(study)
    prompts = [document.ids for document in study.documents(fewest=3, without=latent.trained_on)]
    found = latent.profiles(prompts)
    losses = {name: mean(values) for name, values in latent.losses(prompts[:_CHECKED]).items()}
    correlation = correlate(np.log(found["id"]), found["entropy"])
    centre, spread = mean(found["entropy"]), deviation(found["entropy"])

    title = f"{study.subject.backbone.name}, {len(prompts)} documents"
    with figure(study.out / "lens.png", title, 1, 3) as (quality, entropies, correlations):
        for name, values in losses.items():
            by_layer(quality, values, label=name.replace("_", " "))
        quality.set(title="held-out distance from the output", ylabel="KL (nats)", yscale="log")
        by_layer(entropies, centre, (centre - spread, centre + spread))
        entropies.set(title="entropy of the latent predictions", ylabel="nats, mean ± 1 s.d.")
        by_layer(correlations, correlation.pearson, (correlation.pearson_low, correlation.pearson_high))
        if len(doubtful := np.flatnonzero(correlation.pearson_p > 0.01)):
            correlations.plot(doubtful + 1, correlation.pearson[doubtful], "k.", label="p > 0.01")
        correlations.axhline(0, color="grey", linewidth=0.8)
        correlations.set(title="log ID and entropy (95% band)", ylabel="Pearson r")
    return {
        "documents": len(prompts),
        "lens": latent.describe() | {"held_out_kl": losses},
        "entropy": centre,
        "entropy_std": spread,
        **correlation._asdict(),
        "mean_pearson": mean(correlation.pearson),
    }
