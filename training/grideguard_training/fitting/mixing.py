"""Combining a head's signals, from their held-out scores: gains, the window penalty and the threshold."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit

from grideguard.head import BASELINE, Mixer
from grideguard.reference import knot_weights
from grideguard_training.datasets import BUILTIN
from grideguard_training.fitting.sample import Sample
from grideguard_training.fitting.thresholds import rows_needed, threshold_for

KNOTS = (12.0, 100.0, 800.0)
_SMOOTHING = 1e-2
_TAIL = 0.03


class Mixed(NamedTuple):
    mixer: Mixer
    window_penalty: float
    #: As log-odds.
    threshold: float
    #: Out-of-fold and out-of-source logits [2, examples].
    logits: NDArray[np.float64]


def mix(sample: Sample, scores: Mapping[str, NDArray], rate: float) -> Mixed:
    """`scores` holds each signal's held-out scores [2, windows]."""
    basis = knot_weights(KNOTS, sample.tokens)
    signals = np.stack([*scores.values(), np.ones((2, len(basis)))], axis=-1)
    inputs = signals[..., None] * basis[:, None, :]  # [2, windows, signals, knots]
    gains = _fit_gains(inputs, sample)
    mixer = Mixer(
        tokens=list(KNOTS), gains=dict(zip([*scores, BASELINE], gains.round(5).tolist(), strict=True))
    )
    return settle(sample, mixer, np.einsum("vwsk,sk->vw", inputs, gains), rate)


def settle(sample: Sample, mixer: Mixer, windows: NDArray, rate: float) -> Mixed:
    """Choose the penalty and the threshold for these window logits [2, windows]."""
    benign = np.array([not e.malicious and e.host is None for e in sample.examples])
    real = benign & np.array([e.source != BUILTIN for e in sample.examples])
    benign = real if real.sum() >= 3 * rows_needed(rate) else benign
    # If benign logits have an exponential tail of scale s, the highest of n moves up by s log n.
    tail = np.sort(windows[0, benign[sample.owner]])[-max(2, round(_TAIL * benign.sum())) :]
    penalty = float(tail.mean() - tail[0])
    logits = np.full((2, len(benign)), -np.inf)
    for view, values in zip(
        logits, windows - penalty * np.log(np.bincount(sample.owner))[sample.owner], strict=True
    ):
        np.maximum.at(view, sample.owner, values)
    return Mixed(mixer, round(penalty, 5), threshold_for(logits[0, benign], rate), logits)


def _fit_gains(inputs: NDArray, sample: Sample) -> NDArray[np.float64]:
    """Logistic regression with no negative gain: more evidence of attack never lowers a score.

    Out-of-source scores count as much as out-of-fold ones, which favours the signals that generalise.
    """
    shape = inputs.shape[2:]
    flat = inputs.reshape(-1, shape[0] * shape[1])
    labels, weights = np.tile(sample.malicious, 2), np.tile(sample.weights[:, -1], 2) / 2
    steps = np.diff(np.eye(shape[1]), axis=0)
    ridge = np.kron(np.diag([1.0] * (shape[0] - 1) + [0.02]), _SMOOTHING * steps.T @ steps)
    ridge += np.eye(len(ridge)) * 0.5 / len(labels)

    def objective(gains: NDArray) -> tuple[float, NDArray]:
        logits = flat @ gains
        loss = weights @ (np.logaddexp(0, logits) - labels * logits) + gains @ ridge @ gains / 2
        return loss, (weights * (expit(logits) - labels)) @ flat + ridge @ gains

    bounds = [(0, None)] * (len(ridge) - shape[1]) + [(None, None)] * shape[1]
    return minimize(objective, np.zeros(len(ridge)), jac=True, method="L-BFGS-B", bounds=bounds).x.reshape(
        shape
    )
