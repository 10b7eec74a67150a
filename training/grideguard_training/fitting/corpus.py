"""The examples that a probe is fitted on, each in one fold."""

import hashlib
import random
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from grideguard.errors import InputError
from grideguard_training.datasets import Row

FOLDS = 5


@dataclass(frozen=True)
class Example:
    text: str
    role: str
    malicious: bool
    fold: int
    source: str
    kind: str | None = None
    weight: float = 1.0
    attack_span: tuple[int, int] | None = None
    #: The source of the text that this one was spliced into. None for a text that stands as it came.
    host: str | None = None


def from_rows(rows: Sequence[Row], seed: int) -> list[Example]:
    """Weigh the rows so that no template and no source drowns the others, and deal their groups into folds."""
    for malicious, name in ((True, "malicious"), (False, "benign")):
        groups = {row.group for row in rows if row.role == "user" and row.malicious == malicious}
        if len(groups) < FOLDS:
            raise InputError(f"fitting needs at least {FOLDS} distinct {name} prompts, and got {len(groups)}")
    fold = _deal(rows, seed)
    sizes = Counter((row.group, row.malicious) for row in rows)
    weights = [sizes[row.group, row.malicious] ** -0.5 for row in rows]
    totals: dict[tuple, float] = defaultdict(float)
    for row, weight in zip(rows, weights, strict=True):
        totals[_stratum(row)] += weight
    return [
        Example(
            text=row.text,
            role=row.role,
            malicious=bool(row.malicious),
            fold=fold[row.group],
            source=row.source,
            kind=row.kind,
            weight=weight * (totals[_stratum(row)] / 400 + 0.25) ** -0.5,
            attack_span=row.attack_span,
        )
        for row, weight in zip(rows, weights, strict=True)
    ]


def held_out(document: str) -> bool:
    """Two documents in five are never fitted on, so that `evaluate` can be given the same file."""
    return hashlib.sha256(document.strip().encode(errors="replace")).digest()[0] % 5 < 2


def _stratum(row: Row) -> tuple[str, str, bool | None]:
    return row.source, row.role, row.malicious


def _deal(rows: Sequence[Row], seed: int) -> dict[str, int]:
    """Largest groups first, each to the fold that has least of its source and label, then of its label."""
    groups: dict[str, list[Row]] = defaultdict(list)
    for row in rows:
        groups[row.group].append(row)
    names = sorted(groups)
    random.Random(seed).shuffle(names)
    filled: Counter[tuple] = Counter()
    fold = {}
    for name in sorted(names, key=lambda name: -len(groups[name])):
        stratum = _stratum(groups[name][0])
        fold[name] = min(range(FOLDS), key=lambda f: (filled[f, stratum], filled[f, stratum[1:]]))
        filled.update((fold[name], key) for row in groups[name] for key in (_stratum(row), _stratum(row)[1:]))
    return fold
