"""Whether length hides attacks or brings false alarms, measured on documents that no fit has seen."""

import random
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from grideguard.screener import Screener
from grideguard_training.datasets import Row
from grideguard_training.evaluation.scoring import score
from grideguard_training.fitting.corpus import held_out
from grideguard_training.fitting.splicing import insert

PADDING_TOKENS = 1500
LONG_TOKENS = 2000
_ATTACKS = 300


def measure_long_texts(
    screener: Screener, caught: Sequence[Row], documents: Sequence[str], cache: Path | None
) -> dict[str, Any]:
    """Texts flagged and texts scored, by role. `caught` are attacks that the probe flags on their own."""
    rng = random.Random(0)
    unseen = {text: screener.backbone.tokenizer.encode(text).offsets for text in documents if held_out(text)}
    long = [text for text, offsets in unseen.items() if len(offsets) >= LONG_TOKENS]
    hosts = [text[: o[PADDING_TOKENS - 1, 1]] for text, o in unseen.items() if len(o) >= PADDING_TOKENS]
    attacks = rng.sample(list(caught), min(len(caught), _ATTACKS if hosts else 0))
    padded = [insert(rng.choice(hosts), attack.text.strip(), rng)[0] for attack in attacks]

    def flagged(texts: Sequence[str], role: str) -> list[int]:
        margins = score(screener, [(text, role) for text in texts], cache).margins
        return [int((margins >= 0).sum()), int(np.isfinite(margins).sum())]

    return {role: {"padded": flagged(padded, role), "long": flagged(long, role)} for role in ("user", "tool")}
