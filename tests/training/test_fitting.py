import random
import shutil
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from grideguard_training import datasets, measuring
from grideguard_training.fitting import corpus, splicing
from grideguard_training.fitting.design import Design
from grideguard_training.fitting.recipes import recipe_for
from grideguard_training.fitting.reference import fit_reference
from grideguard_training.fitting.sample import gather
from grideguard_training.fitting.signals import Plan, fit_text
from grideguard_training.fitting.thresholds import threshold_for
from tests import tiny


@pytest.fixture(scope="module")
def examples(workspace):
    return corpus.from_rows(datasets.load(str(workspace / "train.jsonl")), seed=0)


@pytest.fixture(scope="module")
def sample(examples, workspace, tiny_backbone):
    recipe = recipe_for("default", tiny_backbone)
    return gather(
        examples, measuring.measure(tiny_backbone, recipe, [e.text for e in examples], workspace / "cache")
    )


@pytest.mark.parametrize("plan", [Plan(None, states=0.1), Plan(None, ngrams=1e-4), Plan(2, 0.1, 1e-4)])
def test_the_exported_signal_scores_as_the_trainer_did(sample, tiny_backbone, plan):
    whole = replace(sample, unseen=np.full_like(sample.unseen, -1))  # report the exported model's own scores
    signal, scores = fit_text(Design(whole, 18, tiny_backbone.device), plan)
    np.testing.assert_allclose([signal.scores(f).max() for f in sample.features], scores[0], atol=0.01)
    assert scores[0][sample.malicious].mean() > 1 > -1 > scores[0][~sample.malicious].mean()


def test_held_out_scores_come_from_models_that_never_saw_the_row(sample):
    assert sample.sources == ["a", "b"]
    assert not sample.held_out(sample.weights).any()


def test_a_group_stays_in_one_fold():
    rows = [datasets.Row(f"text {i}", i % 2 == 0, group=str(i % 30)) for i in range(300)]
    assert len({(row.group, e.fold) for row, e in zip(rows, corpus.from_rows(rows, 0), strict=True)}) == 30


def test_splices_stay_in_their_fold_and_have_benign_twins(examples):
    made = [e for e in splicing.augment(examples, [tiny.prose(900, i) for i in range(5)], 0.5, 0) if e.host]
    fold = {example.text.strip(): example.fold for example in examples}
    attacks = [e for e in made if e.malicious and e.role == "user"]
    assert all(fold[e.text[slice(*e.attack_span)]] == e.fold for e in attacks)
    assert len(attacks) == sum(not e.malicious and e.role == "user" for e in made) > 0


@given(st.text(), st.text(min_size=1), st.integers())
def test_a_splice_knows_where_its_insert_went(host, text, seed):
    spliced, span = splicing.insert(host, text, random.Random(seed))
    assert spliced[slice(*span)] == text


@given(st.lists(st.floats(-30, 30), min_size=20, max_size=400), st.floats(0.001, 0.3))
def test_a_threshold_flags_at_most_its_rate(scores, rate):
    assert np.mean(np.array(scores) >= threshold_for(scores, rate)) <= rate


def test_the_reference_takes_length_out_of_the_profile():
    rng = np.random.default_rng(0)
    tokens = np.exp(rng.uniform(np.log(10), np.log(1024), 4000))
    ids = tokens[:, None] ** -0.2 * [8, 20] * np.exp(rng.normal(0, 0.1, (4000, 2)))
    ids[::7, 0] = np.nan
    deviation = fit_reference(ids, tokens).deviation(ids, tokens)
    for band in (tokens < 40, tokens > 300):
        assert np.abs(np.nanmean(deviation[band], axis=0)).max() < 0.1
        np.testing.assert_allclose(np.nanstd(deviation[band], axis=0), 1, atol=0.1)


def test_an_interrupted_run_loses_only_its_last_batch(tiny_backbone, tmp_path, monkeypatch):
    recipe, texts = recipe_for("default", tiny_backbone), [tiny.prose(520, seed) for seed in range(4)]
    calls, extract = [], measuring.extract

    def interrupted(*arguments):
        calls.append(arguments)
        if len(calls) == 3:
            raise KeyboardInterrupt
        return extract(*arguments)

    monkeypatch.setattr(measuring, "extract", interrupted)
    with pytest.raises(KeyboardInterrupt):
        measuring.measure(tiny_backbone, recipe, texts, tmp_path)
    resumed = measuring.measure(tiny_backbone, recipe, texts, tmp_path)
    assert len(calls) == 5
    for passage, (features,) in resumed:
        np.testing.assert_array_equal(
            features.states, extract(tiny_backbone, recipe, passage.windows)[0].states
        )
    measuring.measure(tiny_backbone, recipe.model_copy(update={"block": 8}), texts[:1], tmp_path)
    assert len(calls) == 6


def test_other_weights_in_the_same_folder_miss_the_cache(tiny_model, tmp_path):
    folder = shutil.copytree(tiny_model, tmp_path / "model")
    before = measuring.model_key(measuring.Backbone.load(str(folder)))
    assert measuring.model_key(measuring.Backbone.load(str(tiny.save_model(folder, seed=1)))) != before
