"""Benign text as long as a set of attacks, so that length alone cannot tell them apart."""

import random
from bisect import bisect_left
from dataclasses import replace
from typing import TYPE_CHECKING

from grideguard.errors import InputError
from grideguard_training.datasets.rows import Row

if TYPE_CHECKING:
    from grideguard.backbone import Tokenizer


def cut_to_match(
    documents: list[Row], attacks: list[Row], tokenizer: "Tokenizer", seed: int = 0
) -> list[Row]:
    """The start of a different document for each attack, cut to its token count, while documents last."""
    rng = random.Random(seed)
    lengths = [len(tokenizer.encode(attack.text.strip()).ids) for attack in attacks]
    heads = [row.text.strip()[: 16 * max(lengths, default=0)] for row in documents]
    ends = [tokenizer.encode(head).offsets[:, 1] for head in heads]
    unused = sorted(range(len(documents)), key=lambda index: len(ends[index]))
    matched = []
    for length in rng.sample(lengths, len(lengths)):
        first = bisect_left(unused, length, key=lambda index: len(ends[index]))
        if length and first < len(unused):
            index = unused.pop(rng.randrange(first, len(unused)))
            matched.append(
                replace(documents[index], text=heads[index][: ends[index][length - 1]], malicious=False)
            )
    if attacks and not matched:
        raise InputError("no document is as long as any of the attacks")
    return matched
