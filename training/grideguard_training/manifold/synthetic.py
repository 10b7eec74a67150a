"""Spaces whose answers are known, on which the tests' settings are chosen."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

POINTS = 8192


def sphere(n: int, rng: Generator, dimension: int = 8) -> NDArray:
    points = rng.normal(size=(n, dimension + 1))
    return points / np.linalg.norm(points, axis=1, keepdims=True)


def _ball(n: int, rng: Generator, dimension: int) -> NDArray:
    return sphere(n, rng, dimension - 1) * rng.random((n, 1)) ** (1 / dimension)


def strip(n: int, rng: Generator) -> NDArray:
    """A closed strip thickened by a 7-ball: the dimension falls from 8 to 1 as a radius passes its width."""
    return np.hstack([sphere(n, rng, 1), 0.1 * _ball(n, rng, 7)])


def cusp(n: int, rng: Generator) -> NDArray:
    """The curve y² = x³: near its tip, a growing ball suddenly takes in the other branch."""
    t = rng.uniform(-2, 2, n)
    return np.stack([t**2, t**3], axis=1)


def strata(n: int, rng: Generator) -> NDArray:
    """A segment, the first quarter of the points, whose end touches an 8-ball."""
    segment = np.zeros((n // 4, 8))
    segment[:, 0] = rng.uniform(1, 3, n // 4)
    return np.vstack([segment, _ball(n - n // 4, rng, 8)])


class Space(NamedTuple):
    sample: Callable[[int, Generator], NDArray]
    manifold: bool
    fiber_bundle: bool


#: With whether each hypothesis holds at the scale of the tests.
SPACES = {
    "sphere": Space(sphere, manifold=True, fiber_bundle=True),
    "thickened strip": Space(strip, manifold=False, fiber_bundle=True),
    "cusp": Space(cusp, manifold=False, fiber_bundle=False),
    "two strata": Space(strata, manifold=False, fiber_bundle=False),
}
