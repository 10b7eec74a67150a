"""Fitting the benign reference profile as a function of length."""

import numpy as np
from numpy.typing import NDArray

from grideguard.reference import Reference, knot_weights

KNOTS = (10, 16, 32, 64, 128, 256, 512, 1024)
_PRIOR_ROWS = 5.0  # how many rows it takes to pull a knot halfway from what is assumed without data
_SMALLEST_STD = 0.01


def fit_reference(ids: NDArray, tokens: NDArray, prior: Reference | None = None) -> Reference:
    """Piecewise-linear mean and spread of log `ids` [rows, layers] against log length.

    Lengths that the rows do not cover keep the shape of `prior`, or else stay level with their neighbours.
    """
    knots = prior.tokens if prior else list(map(float, KNOTS))
    weights = knot_weights(knots, tokens)
    start = np.array(prior.mean) if prior else np.zeros((len(knots), ids.shape[1]))
    steps = np.diff(np.eye(len(knots)), axis=0)
    smoothing = _PRIOR_ROWS * steps.T @ steps / 4 + 1e-9 * np.eye(len(knots))
    mean, std = start.copy(), np.ones_like(start)
    for layer, values in enumerate(np.log(ids).T):
        known = np.isfinite(values)
        if known.sum() < 2:
            std[:, layer] = np.array(prior.std)[:, layer] if prior else 1
            continue
        basis, values = weights[known], values[known]
        mean[:, layer] += np.linalg.solve(
            basis.T @ basis + smoothing, basis.T @ (values - basis @ start[:, layer])
        )
        squares = (values - basis @ mean[:, layer]) ** 2
        assumed = np.array(prior.std)[:, layer] ** 2 if prior else squares.mean()
        std[:, layer] = np.sqrt(
            (basis.T @ squares + _PRIOR_ROWS * assumed) / (basis.sum(axis=0) + _PRIOR_ROWS)
        )
    return Reference(
        tokens=knots, mean=mean.round(5).tolist(), std=std.clip(min=_SMALLEST_STD).round(5).tolist()
    )
