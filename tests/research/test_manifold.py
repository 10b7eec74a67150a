import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import spatial, stats

from grideguard.errors import InputError
from grideguard_training.manifold import radii, slopes, synthetic
from grideguard_training.manifold.report import theorem_2
from grideguard_training.manifold.scan import Cloud, scan
from grideguard_training.manifold.settings import Settings

SMALL = Settings(v_min=2, v_split=20, v_max=40, window=8)


def poisson_radii(seed, dimensions):
    """Log radii [points, volumes] of uniform points whose dimension at each volume is given."""
    spacings = np.random.default_rng(seed).exponential(size=dimensions.shape)
    return torch.tensor(np.cumsum(spacings / dimensions / np.arange(0.5, dimensions.shape[1]), axis=1))


def test_blocks_give_the_sorted_distance_matrix(monkeypatch):
    monkeypatch.setattr(radii, "_BLOCK", 700)
    points = np.random.default_rng(0).normal(1000, 1, (100, 5))
    blocks = list(radii.log_radii(torch.tensor(points), 40))
    assert max(map(len, blocks)) == 7
    assert torch.cat(blocks).exp().numpy() == pytest.approx(
        np.sort(spatial.distance.cdist(points, points))[:, 1:41]
    )


@given(seed=st.integers(0, 9999), raw=st.booleans())
def test_p_values_are_those_of_scipys_t_test_on_every_window(seed, raw):
    log_radii = poisson_radii(seed, np.repeat([[1.0, 30, 2, 200]], 10, axis=1))
    slope = np.diff(np.log(np.arange(2, 41))) / np.diff(log_radii[0, 1:].numpy())
    windows = np.lib.stride_tricks.sliding_window_view(slope if raw else np.log(slope), 16)
    both, rising = (
        stats.ttest_ind(windows[:, 8:], windows[:, :8], axis=1, alternative=side).pvalue
        for side in ("two-sided", "greater")
    )
    expected = [min(1, p.min() * len(p)) for p in (both, rising[:10], rising[10:])]
    found = slopes.p_values(log_radii, Settings(2, 20, 40, 8, raw_slopes=raw))
    assert found[0] == pytest.approx(expected, rel=1e-4)


def test_p_values_are_valid_on_a_manifold():
    p = slopes.p_values(poisson_radii(0, np.full((20_000, 40), 50.0)), SMALL)
    assert ((p < 0.01).mean(0) < 0.01).all()


def test_the_fiber_test_sees_only_a_rise_and_says_at_which_radius():
    volume = np.arange(2048)
    dimensions = np.array(
        [np.where(volume < at, 10.0, after) for at, after in [(300, 2), (300, 50), (1200, 50)]]
    )
    log_radii = poisson_radii(0, dimensions)
    rejected = slopes.p_values(log_radii, Settings()) < 1e-12
    assert rejected.tolist() == [[True, False, False], [True, True, False], [True, False, True]]
    assert slopes.dimensions(log_radii, Settings())[:2, 1] == pytest.approx([2, 50], rel=0.1)


@given(st.lists(st.floats(0, 0.1), min_size=1, max_size=20))
def test_holm_rejects_until_the_first_failure(p):
    expected = set()
    for rank, index in enumerate(np.argsort(p)):
        if p[index] * (len(p) - rank) >= 0.05:
            break
        expected.add(index)
    assert set(np.flatnonzero(slopes.holm(np.array(p)) < 0.05)) == expected


@pytest.mark.parametrize("name", synthetic.SPACES)
def test_the_default_settings_judge_the_synthetic_spaces_rightly(name):
    space, settings, n = synthetic.SPACES[name], Settings(), synthetic.POINTS
    points = space.sample(n, np.random.default_rng(0))
    # Those nearest the cusp's tip or the strata's junction, and a sample of all.
    near = np.argsort(np.linalg.norm(points - np.eye(points.shape[1])[0] * (name == "two strata"), axis=1))
    centres = torch.tensor([*near[:300], *range(0, n, 40)])
    log_radii = torch.cat(list(radii.log_radii(torch.tensor(points), settings.v_max, centres)))
    rejected = slopes.p_values(log_radii, settings) * n < settings.alpha
    assert (not rejected[:, 0].any(), not rejected[:, 1:].any()) == (space.manifold, space.fiber_bundle)


def test_copies_share_results_and_equal_radii_break_nothing():
    lattice = torch.cartesian_prod(torch.arange(12.0), torch.arange(12.0))
    once, twice = (scan(Cloud.of(points), SMALL) for points in (lattice, torch.cat([lattice, lattice[:9]])))
    assert np.isfinite(once.p).all() and np.isfinite(once.dimension).all()
    assert twice.p.tolist() == [*once.p.tolist(), *once.p[:9].tolist()]


@pytest.mark.parametrize(
    "given",
    [{"window": 600}, {"window": 1}, {"v_min": 256}, {"v_max": 767}, {"v_split": 2000}, {"v_max": 9000}],
)
def test_settings_under_which_no_test_would_run_are_refused(given):
    with pytest.raises(InputError, match="no test would run"):
        Settings.for_points(9000, **given)


@pytest.mark.parametrize(
    ("width", "dimension", "context", "tokens", "persist"),
    [
        (768, 389, 1024, 1038, "maybe"),
        (768, 14, 1024, 38, "yes"),
        (4096, 4096, 4096, 8193, "maybe"),
        (4096, 11, 4096, 23, "yes"),
        (4096, 48, 4096, 97, "yes"),
        (4096, 108, 4096, 217, "yes"),
    ],
)
def test_theorem_2_gives_the_posters_table(width, dimension, context, tokens, persist):
    row = theorem_2(width, dimension, context)
    assert (row["min_output_tokens"], row["singularities_persist"]) == (tokens, persist)
