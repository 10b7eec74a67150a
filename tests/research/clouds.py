"""Seeded point clouds. The values frozen in the tests were computed on these by other libraries."""

import numpy as np


def curved(points=300, dimension=5, width=24, seed=0):
    """A Gaussian, so that the density varies, bent into a wider space."""
    rng = np.random.RandomState(seed)  # its stream is the same in every release of numpy
    return np.tanh(rng.randn(points, dimension) @ rng.randn(dimension, width) / 4)


def clustered(seed=0):
    rng = np.random.RandomState(seed)
    return np.concatenate([rng.randn(100, 3) * scale + 4 * rng.randn(3) for scale in (0.1, 1, 3)])
