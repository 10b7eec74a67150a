"""A training mix from public hub data sets: attacks and benign prompts, short and long, easy and hard."""

import random
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from grideguard.errors import InputError
from grideguard_training.datasets import hub, load
from grideguard_training.datasets.matching import cut_to_match
from grideguard_training.datasets.rows import Row

if TYPE_CHECKING:
    from grideguard.backbone import Tokenizer

PROMPT_SETS = (hub.MALICIOUS, hub.JAILBREAK, hub.ATTACK, hub.DEEPSET, hub.PERSONAS, hub.DOLLY)
_LONGEST = 8000  # characters


def public_rows(
    tokenizer: "Tokenizer", limit: int, seed: int, local: Mapping[str, str]
) -> tuple[list[Row], list[Row]]:
    """Up to `limit` prompts of each label from each set, and documents to splice into."""
    if unknown := set(local) - {*PROMPT_SETS, hub.PILE}:
        raise InputError(f"{min(unknown)} is not one of {', '.join([*PROMPT_SETS, hub.PILE])}")
    rng = random.Random(seed)

    def shuffled(name: str) -> list[Row]:
        found = load(f"{name}={local[name]}" if name in local else name)
        return rng.sample(found, len(found))

    rows: dict[str, Row] = {}  # by text, since the sets copy from one another
    for name in PROMPT_SETS:
        found = [row for row in shuffled(name) if len(row.text) <= _LONGEST and row.text not in rows]
        for malicious in (True, False):
            chosen = [row for row in found if row.malicious == malicious][:limit]
            rows |= {row.text: replace(row, kind="chat") if name == hub.DOLLY else row for row in chosen}
    pile = shuffled(hub.PILE)
    count = min(limit // 3, len(pile) // 2)
    documents = [replace(row, text=row.text[:_LONGEST]) for row in pile[:count]]
    attacks = [row for row in rows.values() if row.source == hub.ATTACK][:count]
    return [*rows.values(), *cut_to_match(pile[count:], attacks, tokenizer, seed)], documents
