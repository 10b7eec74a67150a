"""Detection figures from margins: log-odds less the threshold, so that zero or more is malicious."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.stats import binomtest
from sklearn.metrics import roc_auc_score, roc_curve

_RESAMPLES = 500


def summarise(malicious: NDArray[np.bool_], margins: NDArray) -> dict[str, Any]:
    """A figure that needs a class with no rows is None."""
    flagged, attacks, benign = margins >= 0, int(malicious.sum()), int((~malicious).sum())
    recall = float(flagged[malicious].mean()) if attacks else None
    false_alarms = float(flagged[~malicious].mean()) if benign else None
    summary = {"attacks": attacks, "benign": benign, "recall": recall, "false_alarms": false_alarms}
    both = {"balanced_accuracy": None, "auc": None, "recall_at_1": None}
    if recall is None or false_alarms is None:
        return summary | both
    return summary | {
        "balanced_accuracy": (recall + 1 - false_alarms) / 2,
        "auc": float(roc_auc_score(malicious, margins)),
        "recall_at_1": recall_at(malicious, margins, 0.01),
    }


def recall_at(malicious: NDArray[np.bool_], margins: NDArray, rate: float) -> float:
    """The best recall of any threshold that flags at most `rate` of these benign rows."""
    false_alarms, recall, _ = roc_curve(malicious, margins, drop_intermediate=False)
    return float(recall[false_alarms <= rate].max())


def group_interval(
    groups: NDArray, figure: Callable[[NDArray[np.int64]], float | None]
) -> list[float] | None:
    """A 95% bootstrap interval of `figure(row indices)`. Near-duplicates are resampled together."""
    _, group = np.unique(groups, return_inverse=True)
    rng, count, rows = np.random.default_rng(0), group.max() + 1, np.arange(len(group))
    draws = [np.bincount(rng.integers(count, size=count), minlength=count) for _ in range(_RESAMPLES)]
    values = [value for draw in draws if (value := figure(np.repeat(rows, draw[group]))) is not None]
    return np.quantile(values, [0.025, 0.975]).tolist() if values else None


def share_interval(hits: int, total: int) -> list[float]:
    """Wilson's 95% interval."""
    return list(map(float, binomtest(hits, total).proportion_ci(method="wilson")))


def percent(value: float | None) -> str:
    return "–" if value is None else f"{value:.1%}"


def describe(summary: dict[str, Any]) -> str:
    text = f"recall {percent(summary['recall'])} of {summary['attacks']} attacks, "
    text += f"false alarms {percent(summary['false_alarms'])} of {summary['benign']} benign"
    if summary["auc"] is not None:
        text += f", balanced accuracy {summary['balanced_accuracy']:.3f}, AUC {summary['auc']:.3f}"
    return text
