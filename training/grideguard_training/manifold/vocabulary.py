"""Testing a model's token embeddings, or the synthetic spaces, and writing what was found."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from grideguard.backbone.loading import Pretrained
from grideguard.errors import InputError
from grideguard_training.cache import Store
from grideguard_training.experiments.output import write_results
from grideguard_training.manifold import plots, report, synthetic
from grideguard_training.manifold.scan import Cloud, scan
from grideguard_training.manifold.settings import Settings
from grideguard_training.manifold.slopes import TESTS


def examine_model(
    pretrained: Pretrained,
    device: torch.device,
    given: Mapping[str, Any],
    plotted: Sequence[str | int],
    store: Store,
    out: Path,
) -> dict[str, Any]:
    """Test every token, under the default settings but for those `given`. `plotted` holds texts and ids."""
    tokenizer = pretrained.tokenizer
    # Some models pad their embedding matrix with rows that no token uses.
    embeddings = pretrained.model.get_input_embeddings().weight[: len(tokenizer.pretrained)]
    wanted = [_token_id(pretrained, token, len(embeddings)) for token in plotted]
    cloud = Cloud.of(embeddings.to(device))
    found = scan(cloud, Settings.for_points(len(cloud.points), **given), store)

    ranked = np.argsort(found.p.min(1), kind="stable")
    summary = report.summarise(found)
    context = getattr(pretrained.model.config.get_text_config(), "max_position_embeddings", None)
    results = {
        "model": pretrained.name,
        "revision": pretrained.revision,
        **summary,
        "distinct_points": len(cloud.points),
        "theorem_2": {
            radius: report.theorem_2(embeddings.shape[1], max(1, round(median)), context)
            for radius, (_, median, _) in summary["dimension_quartiles"].items()
            if context and math.isfinite(median)
        },
        "rejected": [
            {
                "id": token,
                "text": tokenizer.decode([token]),
                "p": {test: found.p[token, i] for i, test in enumerate(TESTS) if found.rejected[token, i]},
            }
            for token in ranked[: found.rejected.any(1).sum()].tolist()
        ],
    }
    write_results(out, results)

    def curve(token: int) -> plots.Curve:
        return plots.curve(cloud, found, token, f"{token}: {tokenizer.decode([token])[:18]!a}")

    shown = [*ranked[:3].tolist(), int(ranked[len(ranked) // 2])]
    title = f"{pretrained.name}: the three smallest p-values, and a typical token"
    plots.draw(out / "volumes.png", title, [curve(token) for token in shown])
    for token in wanted:
        plots.draw(out / f"token-{token}.png", pretrained.name, [curve(token)])
    return results


def _token_id(pretrained: Pretrained, token: str | int, count: int) -> int:
    if isinstance(token, int):
        if not 0 <= token < count:
            raise InputError(f"there is no token {token}: {pretrained.name} has ids 0 to {count - 1}")
        return token
    ids = pretrained.tokenizer.encode(token).ids.tolist()
    if len(ids) != 1:
        raise InputError(f"{token!r} is not one token but {len(ids)}, with ids {ids}: use --plot-id")
    return ids[0]


def examine_spaces(given: Mapping[str, Any], store: Store, out: Path) -> dict[str, Any]:
    settings = Settings.for_points(synthetic.POINTS, **given)
    results, curves = {}, []
    for name, space in synthetic.SPACES.items():
        cloud = Cloud.of(torch.from_numpy(space.sample(synthetic.POINTS, np.random.default_rng(0))))
        found = scan(cloud, settings, store)
        passes = (not found.rejected[:, 0].any(), not found.rejected[:, 1:].any())
        results[name] = {
            "as_expected": passes == (space.manifold, space.fiber_bundle),
            **report.summarise(found),
        }
        decisive = found.p.min(1) if space.fiber_bundle else found.p[:, 1:].min(1)
        curves.append(plots.curve(cloud, found, int(decisive.argmin()), name))
    write_results(out, results)
    plots.draw(out / "volumes.png", "Synthetic spaces, each at its most irregular point", curves)
    return results
