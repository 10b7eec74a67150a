from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from grideguard_training.datasets import Row
from grideguard_training.experiments import screening, shuffle, simplex, splits, surprisal
from grideguard_training.experiments.analysis import correlate
from grideguard_training.experiments.dataset_level import sequences
from tests import tiny

AUTHORS = Path(__file__).parents[3] / "shared" / "data" / "authors_profiles.npz"


@pytest.mark.skipif(not AUTHORS.exists(), reason="needs the authors' profiles")
@pytest.mark.parametrize(
    ("model", "intact", "shuffled", "pearson"),
    [
        ("llama3_8b", (8.97, 15), (12.64, 10), 0.65),
        ("mistral_7b", (8.60, 14), (14.57, 12), 0.69),
        ("pythia_6_9b", (8.85, 9), (14.10, 8), 0.64),
    ],
)
def test_the_authors_profiles_give_their_figures(model, intact, shuffled, pearson):
    with np.load(AUTHORS) as data:
        profiles, loss = data[f"{model}_id"][..., 1], data[f"{model}_loss"]
    peaks = shuffle.summarise(profiles)["peaks"]
    assert (*peaks[0], *peaks[5]) == pytest.approx((*intact, *shuffled), abs=0.005)
    assert surprisal.summarise(profiles[:, 0], loss[:, 0])["mean_pearson"] == pytest.approx(
        pearson, abs=0.005
    )


@given(n=st.integers(1, 1100), level=st.integers(0, 5), seed=st.integers(0, 99))
def test_a_shuffle_moves_whole_blocks(n, level, seed):
    mixed = shuffle.shuffled(np.arange(n), level, np.random.default_rng(seed))
    size = -(-n // 4**level)
    assert sorted(mixed) == list(range(n))
    assert (np.diff(mixed, prepend=-9)[mixed % size != 0] == 1).all()


def test_each_shuffle_level_breaks_more_neighbours():
    rng = np.random.default_rng(0)
    breaks = [(np.diff(shuffle.shuffled(np.arange(1024), level, rng)) != 1).sum() for level in range(6)]
    assert breaks[0] == 0 and breaks[5] > 1015 and breaks == sorted(set(breaks))


def test_a_missing_estimate_affects_only_its_layer():
    y = np.arange(1.0, 9)
    x = np.stack([y**3, -y, np.ones(8), np.full(8, np.nan)], axis=1)
    x[0, 1] = np.nan
    found = correlate(x, y)
    assert found.pearson[:2] == pytest.approx([np.corrcoef(y**3, y)[0, 1], -1])
    assert found.spearman[:2] == pytest.approx([1, -1])
    assert np.isnan(found.pearson[2:]).all()


def test_sampled_entropies_follow_equations_9_to_11():
    toy = simplex.simulate(0)
    harmonic = [sum(1 / k for k in range(1, size + 1)) - 1 for size in toy["size"]]
    assert toy["equation_9"] == pytest.approx(harmonic)
    assert (abs(toy["sampled"] - toy["equation_9"]) < 4 * toy["stderr"]).all()
    assert toy["equation_11"][-1] == pytest.approx(toy["equation_9"][-1], abs=1e-3)


@given(n=st.integers(40, 2048), data=st.data())
def test_dataset_level_sequences_start_halfway_and_never_overlap(n, data):
    found = sequences(np.arange(n), data.draw(st.integers(1, n // 20 - 1)))
    assert found[0].tolist() == list(range(n // 2, n // 2 + 20))
    assert len(np.unique(found)) == found.size


def test_keeping_near_duplicates_together_removes_what_was_memorised():
    rng = np.random.default_rng(0)
    texts = [" ".join(f"w{word}" for word in rng.integers(10**6, size=40)) for _ in range(40)]
    rows = [Row(f"{text} {ending}", i % 2 == 0) for i, text in enumerate(texts) for ending in "abcd"]
    labels, inputs = np.array([r.malicious for r in rows]), np.array([r.text for r in rows], dtype=object)
    groups = splits.near_duplicates(rows)
    grouped = splits.by_group(labels, groups, 0)
    assert len(set(groups)) == 40
    assert [(len(test), set(groups[train]) & set(groups[test])) for train, test in grouped] == [
        (32, set())
    ] * 5
    assert screening.score(inputs, labels, splits.at_random(labels, 0))["accuracy"] > 0.95
    assert screening.score(inputs, labels, grouped)["accuracy"] < 0.7


def test_declared_groups_join_unlike_texts_and_too_few_give_no_split():
    rows = [Row(tiny.prose(3, seed), seed % 2 == 0, group=str(seed % 4)) for seed in range(20)]
    groups = splits.near_duplicates(rows)
    assert groups[:4].tolist() * 5 == groups.tolist()
    assert splits.by_group(np.array([row.malicious for row in rows]), groups, 0) == []
