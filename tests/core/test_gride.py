import json
import math
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from grideguard import InputError
from grideguard.gride import Profiler, gride
from grideguard.neighbours import gram, nearest
from tests.core.oracle import SCALINGS, TEXTS, clouds

FROZEN = json.loads(Path(__file__).with_name("dadapy.json").read_text())


def gaussian(n, dimension, width=40, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(n, dimension)) @ np.linalg.qr(rng.normal(size=(width, width)))[0][:dimension]


def profiled(points, scalings=(4,)):
    """The serving path, in float32."""
    profiler = Profiler(torch.ones(1, len(points), dtype=torch.bool), scalings)
    profiler.add(torch.as_tensor(points, dtype=torch.float32)[None])
    return profiler.finish()[0].flatten().numpy()


@pytest.mark.parametrize("name", clouds())
def test_agrees_with_dadapy_on_synthetic_clouds(name):
    found = [gride(clouds()[name], scaling) for scaling in SCALINGS]
    np.testing.assert_allclose(found, FROZEN["clouds"][name], rtol=1e-4)


@pytest.mark.real_model
@pytest.mark.parametrize("name", TEXTS)
def test_agrees_with_dadapy_on_real_hidden_states(screener, name):
    profile = screener.screen(TEXTS[name]).profile
    np.testing.assert_allclose(np.transpose([profile.id, profile.stderr]), FROZEN["texts"][name], rtol=0.005)


@pytest.mark.parametrize("dimension", [1, 2, 5])
@pytest.mark.parametrize("scaling", [2, 4, 6, 16])
def test_recovers_the_dimension_of_a_sphere(dimension, scaling):
    points = gaussian(1500, dimension + 1)
    estimate = gride(points / np.linalg.norm(points, axis=1, keepdims=True), scaling)
    assert estimate.id == pytest.approx(dimension, rel=0.1)
    assert 0 < estimate.stderr < 0.04 * dimension


@pytest.mark.parametrize(
    "points",
    [np.ones((100, 8)), np.eye(50), gaussian(4, 3), np.tile(gaussian(3, 3), (40, 1)), np.empty((0, 3))],
)
def test_a_degenerate_cloud_has_no_estimate(points):
    assert gride(points) is None


@pytest.mark.parametrize(
    ("points", "scaling"), [(gaussian(30, 2), 3), (np.full((9, 2), math.nan), 4), ([1.0], 4)]
)
def test_refuses_what_it_cannot_measure(points, scaling):
    with pytest.raises(InputError):
        gride(points, scaling)


@given(st.integers(0, 10**6), st.integers(20, 120), st.floats(1e-3, 1e3))
def test_scale_order_and_duplicates_change_nothing(seed, n, scale):
    points = gaussian(n, 4, seed=seed)
    changed = np.random.default_rng(seed).permutation(np.vstack([points, points[: n // 2]]) * scale)
    assert gride(changed) == pytest.approx(gride(points), rel=1e-6)
    assert profiled(changed)[0] == pytest.approx(gride(points).id, rel=2e-3)


@pytest.mark.parametrize("case", ["shifted", "one huge point", "two far clusters"])
def test_distances_do_not_cancel(case):
    points = gaussian(500, 6)
    if case == "one huge point":
        points[0] *= 1e4
    else:
        points[: 250 if case == "two far clusters" else None] += 1e4
    points = points.astype(np.float32)
    expected = np.sort(cdist(points, points), axis=1)[:, 1:5]
    np.testing.assert_allclose(nearest(gram(torch.tensor(points)[None]), 4).distances[0], expected, rtol=1e-3)
    assert profiled(points)[0] == pytest.approx(gride(points).id, rel=1e-3)


@given(st.integers(0, 10**6), st.integers(10, 450), st.integers(1, 8))
def test_finds_the_neighbours_that_sorting_does(seed, n, k):
    points = gaussian(n, 8, seed=seed)
    found = nearest(gram(torch.tensor(points)[None]), k).indices[0]
    np.testing.assert_array_equal(found, np.argsort(cdist(points, points), axis=1)[:, 1 : k + 1])


def test_states_that_carry_gradients_are_accepted():
    points = torch.randn(100, 4, generator=torch.Generator().manual_seed(0))
    assert gride(points.clone().requires_grad_()) == gride(points)
