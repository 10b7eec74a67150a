"""A probe's margins on many texts, and those of its ablations."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from grideguard.head import Head, logit_of
from grideguard.probe import Probe
from grideguard.screener import Screener
from grideguard.verdicts import decide
from grideguard_training.cache import Store, cache_key, default_cache_dir, model_key
from grideguard_training.measuring import Measured, measure


class Scores(NamedTuple):
    #: Log-odds past the threshold; NaN for a text that the probe leaves unscored.
    margins: NDArray[np.float64]
    tokens: NDArray[np.int64]
    #: The margins under each ablation; NaN where the text's head has no such ablation.
    ablations: dict[str, NDArray[np.float64]]


def score(screener: Screener, texts: Sequence[tuple[str, str]], cache: Path | None) -> Scores:
    """Score (text, role) pairs. Scores are cached too, which spares reading gigabytes of features again."""
    probe = screener.probe
    variants = _ablated_heads(probe)
    titles = list(dict.fromkeys(title for heads in variants.values() for title in heads))
    weights = probe.model_dump(include={"recipe", "heads", "supported_tokens", "provenance"})
    prefix = cache_key(model_key(screener.backbone), weights)
    store = Store((cache or default_cache_dir()) / "scores.sqlite")
    keys = {pair: cache_key(prefix, *pair) for pair in texts}
    missing = [pair for pair, key in keys.items() if store.get(key) is None]
    if probe.supported_tokens:  # no need to run the model on what will go unscored
        low, high = probe.supported_tokens
        lengths = {pair: screener.prepare(pair[0]).tokens for pair in missing}
        missing = [pair for pair in missing if low <= lengths[pair] <= high]
        store.put(
            {
                keys[p]: {"row": [np.nan, n] + [np.nan] * len(titles)}
                for p, n in lengths.items()
                if not low <= n <= high
            }
        )

    def row(role: str, measured: Measured) -> list[float]:
        result = decide(probe, *measured, role)
        margin = np.nan if result.score is None else logit_of(result.score) - logit_of(result.threshold)
        heads = variants.get(role if role in probe.heads else "user", {})
        return [
            margin,
            result.tokens,
            *(_margin(heads[t], measured) if t in heads else np.nan for t in titles),
        ]

    measured = measure(screener.backbone, probe.recipe, [text for text, _ in missing], cache)
    store.put(
        {keys[pair]: {"row": row(pair[1], found)} for pair, found in zip(missing, measured, strict=True)}
    )
    table = np.array([(store.get(keys[pair]) or {})["row"] for pair in texts]).reshape(-1, 2 + len(titles)).T
    return Scores(table[0], table[1].astype(np.int64), dict(zip(titles, table[2:], strict=True)))


def _ablated_heads(probe: Probe) -> dict[str, dict[str, Head]]:
    """The heads that `fit` mixed from subsets of the signals. They are not calibrated along with the probe."""
    recorded = {} if "calibration" in probe.provenance else probe.provenance.get("ablations", {})
    return {
        role: {title: Head(**dict(probe.head(role)) | fields) for title, fields in variants.items()}
        for role, variants in recorded.items()
    }


def _margin(head: Head, measured: Measured) -> float:
    judgements = map(head.judge, measured.features, measured.passage.counts)
    return max(judgement.logit for judgement in judgements) - logit_of(head.threshold)
