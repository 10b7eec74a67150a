import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from grideguard.gride import gride
from grideguard.neighbours import Neighbours, gram, nearest
from grideguard_training.experiments.estimators import dimensions
from grideguard_training.experiments.homogeneity import kstar, pareto
from tests.research import clouds

CLOUDS = {"curved": clouds.curved(), "wide": clouds.curved(200, 20, 40, 1), "clustered": clouds.clustered()}
# scikit-dimension 0.5.0: TLE().fit(x, n_neighbors=20) and ESS().fit(x, n_neighbors=10).
SKDIM = {
    "curved": (4.943609206039658, 4.936084791855129),
    "wide": (11.344182461233645, 14.865977514713691),
    "clustered": (3.0599735460436452, 3.0027998215798464),
}
# DADApy 0.3.4, Data(x, maxk=64): compute_id_2NN(), then compute_kstar()'s first twelve values and its sum.
DADAPY = {
    "curved": (4.454806812234416, [16, 29, 57, 30, 8, 16, 25, 59, 17, 39, 36, 36], 10199),
    "wide": (13.60211953652493, [12, 13, 21, 23, 16, 16, 25, 15, 40, 35, 12, 44], 4679),
    "clustered": (3.61139293359814, [16, 8, 31, 38, 30, 34, 13, 28, 9, 13, 25, 23], 7542),
}


def measure(*points, dtype=torch.float64, device="cpu"):
    found = dimensions([torch.tensor(cloud, dtype=dtype, device=device) for cloud in points])
    return {name: values.tolist() for name, values in found.items()}


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float64, 1e-10), (torch.float32, 1e-4)])
@pytest.mark.parametrize("name", CLOUDS)
def test_tle_and_ess_match_scikit_dimension(name, dtype, tolerance, device):
    found = measure(CLOUDS[name], dtype=dtype, device=device)
    assert (*found["tle"], *found["ess"]) == pytest.approx(SKDIM[name], rel=tolerance)


@pytest.mark.parametrize("name", CLOUDS)
def test_pareto_slope_and_kstar_match_dadapy(name):
    slope, first, total = DADAPY[name]
    search = Neighbours(*(field[0] for field in nearest(gram(torch.tensor(CLOUDS[name])[None]), 64)))
    fit = pareto((search.distances[:, 1] / search.distances[:, 0]).numpy())
    sizes = kstar(search, torch.tensor(slope, dtype=torch.float64))
    assert fit.slope == pytest.approx(slope, rel=1e-8)
    assert fit.r_squared > 0.95
    assert (sizes[:12].tolist(), sizes.sum()) == (first, total)


def test_ratios_that_are_not_pareto_fit_badly():
    assert pareto(np.random.default_rng(0).uniform(1.9, 2.1, 500)).r_squared < 0.2
    assert np.isnan(pareto(np.full(50, np.nan)).slope)


@settings(max_examples=15)
@given(
    seed=st.integers(0, 999),
    scale=st.floats(0.1, 1000),
    shift=st.floats(-100, 100),
    copies=st.integers(0, 30),
)
def test_estimates_ignore_position_scale_order_and_duplicates(seed, scale, shift, copies):
    points, rng = clouds.curved(60, seed=seed), np.random.default_rng(seed)
    rotation, _ = np.linalg.qr(rng.normal(size=(24, 24)))
    moved = points @ rotation * scale + shift
    moved = rng.permutation(np.vstack([moved, moved[:copies]]))
    assert measure(moved) == {name: pytest.approx(v, rel=1e-6) for name, v in measure(points).items()}


def test_each_layer_is_measured_alone():
    layers = [clouds.curved(80, dimension) for dimension in (2, 5, 9)]
    together = measure(*layers)
    for index, layer in enumerate(layers):
        assert {name: [pytest.approx(v[index])] for name, v in together.items()} == measure(layer)
        assert together["gride_4"][index] == pytest.approx(gride(layer).id)


def test_too_few_distinct_points_give_no_estimate():
    assert np.isnan(list(measure(np.ones((40, 3))).values())).all()
    found = measure(clouds.curved(15))
    assert np.isnan(found["tle"]) and np.isfinite(found["ess"])


def test_nothing_leaves_the_clouds_device():
    cloud = torch.empty(700, 8, device="meta")
    assert {value.device.type for value in dimensions([cloud, cloud]).values()} == {"meta"}
