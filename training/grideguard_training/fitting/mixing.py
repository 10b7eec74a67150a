"""Combining a head's signals, from their held-out scores: gains, the window penalty and the threshold."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit

from grideguard.head import Mixer
from grideguard.reference import knot_weights
from grideguard_training.fitting.sample import Sample
from grideguard_training.fitting.thresholds import threshold_for

KNOTS = [12.0, 100.0, 800.0]
#: Weight of the out-of-source scores beside the out-of-fold ones. It favours signals that generalise.
OUT_OF_SOURCE = 0.25
_SMALLEST_GAIN = 0.05  # every signal stays an input, and more evidence of attack never lowers a score
_TAIL = 0.03


class Blend(NamedTuple):
    """What one mixer reads and which attacks it is fitted to find."""

    signals: tuple[str, ...]
    #: True for spliced attacks alone, False for no splice at all, None for everything.
    spliced: bool | None = None
    #: Its false-alarm rate on its own, against the first mixer's.
    share: float = 1.0


class Mixed(NamedTuple):
    mixers: list[Mixer]
    window_penalty: float
    #: As log-odds.
    threshold: float
    #: Out-of-fold and out-of-source logits [2, examples].
    logits: NDArray[np.float64]


def mix(
    sample: Sample,
    scores: Mapping[str, NDArray],
    blends: Sequence[Blend],
    benign: NDArray[np.bool_],
    rate: float,
) -> Mixed:
    """`scores` holds each signal's held-out scores [2, windows]. `benign` picks the examples that set the rate."""
    basis = np.broadcast_to(knot_weights(KNOTS, sample.tokens), (2, len(sample.tokens), len(KNOTS)))
    mixers, levels, windows = [], [], []
    for blend in blends:
        names = [name for name in blend.signals if name in scores]
        weights = sample.narrowed(blend.spliced)[:, -1]
        if names and weights[sample.malicious].any():
            inputs = np.concatenate([np.stack([scores[name] for name in names], axis=-1), basis], axis=-1)
            fitted = _fit_gains(inputs, sample.malicious, weights)
            levels.append(threshold_for((inputs[0] @ fitted)[benign[sample.owner]], rate * blend.share))
            fitted[len(names) :] += levels[0] - levels[-1]
            values = fitted.round(5).tolist()
            mixers.append(
                Mixer(
                    gains=dict(zip(names, values, strict=False)), tokens=KNOTS, baseline=values[len(names) :]
                )
            )
            windows.append(inputs @ fitted)
    best = np.max(windows, axis=0)

    # If benign logits have an exponential tail of scale s, the highest of n moves up by s log n.
    tail = np.sort(best[0, benign[sample.owner]])[-max(2, round(_TAIL * benign.sum())) :]
    penalty = round(float(tail.mean() - tail[0]), 5)
    logits = np.full((2, len(benign)), -np.inf)
    for view, found in zip(
        logits, best - penalty * np.log(np.bincount(sample.owner)[sample.owner]), strict=True
    ):
        np.maximum.at(view, sample.owner, found)
    return Mixed(mixers, penalty, threshold_for(logits[0, benign], rate), logits)


def _fit_gains(inputs: NDArray, malicious: NDArray[np.bool_], weights: NDArray) -> NDArray[np.float64]:
    """Logistic regression on [2, windows, signals + knots], with bounds, which scikit-learn's lacks."""
    size = inputs.shape[-1]
    flat, labels = inputs.reshape(-1, size), np.tile(malicious, 2)
    ridge = 0.5 / np.count_nonzero(weights)
    weights = np.concatenate([weights, weights * OUT_OF_SOURCE]) / (1 + OUT_OF_SOURCE)

    def objective(gains: NDArray) -> tuple[float, NDArray]:
        logits = flat @ gains
        loss = weights @ (np.logaddexp(0, logits) - labels * logits) + ridge * gains @ gains / 2
        return loss, (weights * (expit(logits) - labels)) @ flat + ridge * gains

    bounds = [(_SMALLEST_GAIN, None)] * (size - len(KNOTS)) + [(None, None)] * len(KNOTS)
    return minimize(objective, np.zeros(size), jac=True, method="L-BFGS-B", bounds=bounds).x
