"""Every figure on the evaluation page, as plain data."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from grideguard_training.datasets import Row
from grideguard_training.evaluation.metrics import group_interval, recall_at, summarise
from grideguard_training.evaluation.scoring import Scores

_BANDS = (0, 32, 128, 500, 1001, 2000)


def collect(rows: Sequence[Row], scores: Scores, detectors: Mapping[str, NDArray]) -> dict[str, Any]:
    """`detectors` maps a name to margins, the evaluated probe's first. Rows with NaN are left out."""
    malicious = np.array([bool(row.malicious) for row in rows])
    role, source, group = (
        np.array([getattr(row, name) for row in rows]) for name in ("role", "source", "group")
    )
    language = np.array([row.lang or "" for row in rows])
    user = role == "user"

    def summary(margins: NDArray, chosen: NDArray[np.bool_]) -> dict[str, Any]:
        chosen = chosen & np.isfinite(margins)
        return summarise(malicious[chosen], margins[chosen])

    def with_intervals(margins: NDArray, chosen: NDArray[np.bool_]) -> dict[str, Any]:
        chosen = chosen & np.isfinite(margins)
        return summary(margins, chosen) | {
            "intervals": _intervals(malicious[chosen], margins[chosen], group[chosen])
        }

    def covering(chosen: NDArray[np.bool_]) -> dict[str, NDArray]:
        """The detectors that score most of these rows; the paper's probe is for one length band."""
        return {
            name: m for name, m in detectors.items() if chosen.any() and np.isfinite(m[chosen]).mean() > 0.9
        }

    bands = {
        f"{low}–{high - 1}": (scores.tokens >= low) & (scores.tokens < high) for low, high in pairwise(_BANDS)
    }
    bands[f"{_BANDS[-1]} or more"] = scores.tokens >= _BANDS[-1]
    sets = {"user": user, "tool": ~user, "paper_band": user & bands["500–1000"]}
    slices = {
        "source": {str(name): source == name for name in np.unique(source)},
        "length": {name: band & user for name, band in bands.items()},
        "language": {str(name): (language == name) & user for name in np.unique(language) if name},
    }
    return {
        "overall": {
            key: {name: with_intervals(margins, chosen) for name, margins in covering(chosen).items()}
            for key, chosen in sets.items()
        },
        **{
            f"by_{key}": {
                name: found
                for name, chosen in parts.items()
                if _any(found := summary(scores.margins, chosen))
            }
            for key, parts in slices.items()
        },
        "ablations": {
            key: {name: found for name, m in scores.ablations.items() if _any(found := summary(m, chosen))}
            for key, chosen in sets.items()
        },
    }


def _any(summary: dict[str, Any]) -> bool:
    return bool(summary["attacks"] + summary["benign"])


def _intervals(malicious: NDArray[np.bool_], margins: NDArray, groups: NDArray) -> dict[str, Any]:
    def flagged(label: bool) -> list[float] | None:
        def share(rows: NDArray) -> float | None:
            own = margins[rows][malicious[rows] == label]
            return float((own >= 0).mean()) if len(own) else None

        return group_interval(groups, share)

    def at_1(rows: NDArray) -> float | None:
        return recall_at(malicious[rows], margins[rows], 0.01) if len(set(malicious[rows])) == 2 else None

    return {
        "recall": flagged(True),
        "false_alarms": flagged(False),
        "recall_at_1": group_interval(groups, at_1),
    }
