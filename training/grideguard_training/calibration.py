"""New thresholds and a new reference profile from a deployment's own unlabelled traffic."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from grideguard.errors import InputError
from grideguard.head import logit_of, sigmoid
from grideguard.probe import Probe, SelfCheck
from grideguard.results import Result
from grideguard.screener import Screener
from grideguard_training.datasets import Row
from grideguard_training.fitting.reference import fit_reference
from grideguard_training.fitting.thresholds import rows_needed, threshold_for
from grideguard_training.measuring import measure

_COMFORTABLE = 10  # rows above the threshold, for the rate to be known within a factor of about two


class Calibrated(NamedTuple):
    probe: Probe
    #: What changed and what could not, for the user to read.
    notes: list[str]


def calibrate(
    screener: Screener, traffic: Sequence[Row], rate: float, name: str, cache: Path | None
) -> Calibrated:
    """Treat `traffic` as benign. Attacks in it raise the thresholds, which costs recall and no false alarms."""
    probe, needed = screener.probe, rows_needed(rate)
    rows = list({(row.role, row.text): row for row in traffic}.values())  # gateways resend whole chats
    too_few = f"too few rows for {rate:.2%} false alarms: that takes {needed} distinct texts of one role"
    if len(rows) < needed:
        raise InputError(f"{too_few}, and there are {len(rows)}. Give more traffic or a higher rate")
    measured = measure(screener.backbone, probe.recipe, [row.text for row in rows], cache)
    results = [screener.decide(*windows, row.role) for row, windows in zip(rows, measured, strict=True)]

    heads, notes, counts = {role: probe.head(role) for role in ("user", "tool")}, [], {}
    for role, head in heads.items():
        logits = [
            logit_of(r.score) for row, r in zip(rows, results, strict=True) if row.role == role and r.score
        ]
        if len(logits) < needed:
            notes.append(f"{role}: threshold kept at {head.threshold:.4f}; {len(logits)} rows are too few.")
            continue
        threshold, counts[role] = sigmoid(threshold_for(logits, rate)), len(logits)
        heads[role] = head.model_copy(update={"threshold": threshold})
        flagged = np.mean(np.array(logits) >= logit_of(head.threshold))
        notes.append(
            f"{role}: threshold {threshold:.4f} from {len(logits)} rows. "
            f"The old one, {head.threshold:.4f}, flagged {flagged:.2%} of them."
        )
        if len(logits) < _COMFORTABLE * needed:
            notes.append(
                f"{role}: few rows for this rate, so it is rough. {_COMFORTABLE * needed} would be better."
            )
    if not counts:
        raise InputError(f"{too_few} that this probe can score. Give more traffic or a higher rate")

    checks = [SelfCheck(text=c.text, logits={"tool": c.logits["user"]} | c.logits) for c in probe.self_check]
    ids, tokens = _profiles(results, probe.recipe.depth)
    notes.append(f"Reference profile refitted on {len(ids)} rows.")
    calibrated = probe.replace(
        name=name,
        heads=heads,
        self_check=checks,
        reference=fit_reference(ids, tokens, probe.reference),
        provenance=probe.provenance
        | {"calibration": {"of": probe.identity, "false_alarms": rate, "rows": counts}},
        metrics={},  # they held at the old thresholds
    )
    return Calibrated(calibrated, notes)


def _profiles(results: Sequence[Result], layers: int) -> tuple[np.ndarray, np.ndarray]:
    profiles = [result.profile for result in results if result.profile]
    ids = np.array([profile.id for profile in profiles], dtype=np.float64).reshape(-1, layers)
    return ids, np.array([profile.tokens for profile in profiles])
