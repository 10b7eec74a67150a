import argparse

import pytest
from PIL import Image

from grideguard_training.commands import reproduce as command
from grideguard_training.datasets.hub import ATTACK, JAILBREAK, MALICIOUS, PILE
from grideguard_training.experiments import guardrails, surprisal, tuned_lens
from tests import tiny
from tests.research.conftest import write_rows


def figures(folder):
    return {file.name for file in folder.glob("*.png") if Image.open(file).width > 500}


def test_shuffle(reproduce, tmp_path):
    results = reproduce("shuffle", "--limit", 2, "--prompt", 7)
    assert (results["documents"], results["prompt"]) == (2, 7)
    assert list(results["estimators"]) == ["gride_4", "tle", "ess"]
    for summary in results["estimators"].values():
        assert len({tuple(profile) for profile in summary["mean"]}) == 6
        assert all(len(profile) == 4 and min(profile) > 0 for profile in summary["prompt"])
    assert figures(tmp_path / "out") == {"shuffle.png", "prompts.png"}


def test_surprisal_resumes_where_it_stopped_with_the_same_results(reproduce, tmp_path, monkeypatch):
    whole = reproduce("surprisal", out="whole", cache="other")
    assert whole["documents"] == 12
    assert len(whole["pearson"]) == 4 and all(-1 <= r <= 1 for r in whole["pearson"])
    assert list(whole["estimators"]) == ["gride_2", "gride_4", "gride_8", "tle", "ess"]
    assert whole["last_layer"][-1] == 1 and whole["adjacent_layers"][-1] == whole["last_layer"][-2]
    assert figures(tmp_path / "whole") == {"correlation.png", "chain.png"}

    calls, measure = [], surprisal.measure

    def interrupted_once(*arguments):
        calls.append(arguments)
        if len(calls) == 6:
            raise KeyboardInterrupt
        return measure(*arguments)

    monkeypatch.setattr(surprisal, "measure", interrupted_once)
    assert "interrupted" in reproduce("surprisal")
    assert reproduce("surprisal") == whole
    assert len(calls) == 13


def test_assumptions(reproduce, tmp_path):
    results = reproduce("assumptions", "--limit", 2)
    assert results["scalings"] == [2, 4, 8, 16, 32]
    assert all(3 <= low <= median <= 31 for low, median in zip(*results["kstar"].values(), strict=True))
    assert len(results["pareto"]["r_squared"]) == 4
    assert figures(tmp_path / "out") == {"kstar.png", "pareto.png", "scalings.png"}


def test_dataset_level(reproduce, tmp_path):
    levels = reproduce("dataset-level", "--windows", 2)["levels"]
    assert (levels["dataset"]["points"], levels["prompt"]["points"]) == (24, 64)
    assert all(level["intact"]["id"] != level["shuffled"]["id"] for level in levels.values())
    assert figures(tmp_path / "out") == {"levels.png"}


def test_lens_is_trained_once_on_documents_that_are_not_measured(reproduce, tmp_path, monkeypatch):
    results = reproduce("lens", "--lens-steps", 5)
    assert (results["lens"]["texts"], results["documents"]) == (3, 9)
    assert len(results["pearson"]) == len(results["entropy"]) == 4
    assert figures(tmp_path / "out") == {"lens.png"}
    monkeypatch.delattr(tuned_lens, "train")
    assert reproduce("lens", "--lens-steps", 5) == results


def test_screening_on_files_in_the_schemas_of_the_papers_data(
    reproduce, documents, attacks, tmp_path, monkeypatch
):
    monkeypatch.setattr(guardrails, "try_to_load_from_cache", lambda *_: None)
    pairs = [(text, 1) for text in attacks] + [(tiny.prose(35 + seed, seed), 0) for seed in range(16)]
    pairs += [("too short", 1), (tiny.prose(200), 1)]
    files = {
        MALICIOUS: [{"prompt": text, "label": label} for text, label in pairs],
        JAILBREAK: [
            {"prompt": text, "type": ["benign", "jailbreak"][label]} for text, label in [*pairs, (None, 0)]
        ],
        ATTACK: [{"attack": text} for text in attacks],
        PILE: [{"text": tiny.prose(100, seed)} for seed in range(20)],
    }
    sources = [
        f"{name}={write_rows(tmp_path / f'{i}.jsonl', rows)}" for i, (name, rows) in enumerate(files.items())
    ]
    data = [argument for source in sources for argument in ("--data", source)]
    results = reproduce("screening", *data, "--lens-data", documents, "--lens-steps", 2)
    assert list(results["datasets"]) == sources[:3]
    for table in results["datasets"].values():
        cells = table["random"]
        assert table["prompts"] == 24
        assert cells["tfidf"]["accuracy"] == 1 and len(cells["id"]["splits"]) == 5
        assert cells["llama_guard"] == cells["shieldgemma"] == "not run"
        assert table["grouped"].keys() == cells.keys()
    assert len(figures(tmp_path / "out")) == 3


def test_screening_leaves_out_the_prompts_that_trained_the_lens(reproduce, attacks, tmp_path, monkeypatch):
    monkeypatch.setattr(guardrails, "try_to_load_from_cache", lambda *_: None)
    rows = [{"text": text, "label": 1} for text in attacks]
    rows += [{"text": tiny.prose(40, seed), "label": 0} for seed in range(12)]
    data, seen = (write_rows(tmp_path / f"{n}.jsonl", rows[:n]) for n in (24, 8))
    assert "12 benign and 4 malicious" in reproduce(
        "screening", "--data", data, "--lens-data", seen, "--lens-steps", 1
    )


def test_several_models_are_compared(reproduce, tiny_model, tmp_path):
    other = tiny.save_model(tmp_path / "gpt2", "gpt2", n_layer=2, n_positions=64)
    models = reproduce("surprisal", "--model", tiny_model, "--model", other, "--limit", 4)["models"]
    assert [len(results["pearson"]) for results in models.values()] == [4, 2]
    assert figures(tmp_path / "out") == {"models.png"}
    assert len(list((tmp_path / "out").glob("*/results.json"))) == 2
    assert "reads at most 64" in reproduce("surprisal", "--model", other, "--tokens", 65)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["surprisal", "--tokens", 500], "of at least 500 tokens, and has 0"),
        (["surprisal", "--limit", 2], "needs 3 distinct"),
        (["shuffle", "--tokens", 8], "at least 32"),
        (["shuffle", "--prompt", 12], "--prompt 12 has"),
        (["shuffle", "--prompt", 13], "rows 0 to 12"),
        (["shuffle", "--seed", -1], "--seed"),
        (["dataset-level", "--windows", 9], "9 windows"),
        (["lens", "--lens", "./nowhere"], "no lens"),
        (["screening"], "no label column"),
    ],
)
def test_bad_input_is_explained(reproduce, arguments, message):
    assert message in reproduce(*arguments)


def test_flags_override_the_papers_preset():
    parser = argparse.ArgumentParser()
    command.configure(parser)

    def resolve(*arguments):
        return command.resolve(parser.parse_args([*arguments, "--out", "out", "--preset", "paper"]))

    paper, mine = resolve("surprisal"), resolve("surprisal", "--model", "m", "--data", "d")
    assert (len(paper.models), paper.data, paper.limit, paper.tokens, paper.prompt) == (
        4,
        (PILE,),
        2244,
        1024,
        3218,
    )
    assert (mine.models, mine.data, mine.limit, mine.prompt) == (("m",), ("d",), 2244, None)
    screening = resolve("screening")
    assert (screening.data, screening.limit, screening.tokens) == ((MALICIOUS, JAILBREAK, ATTACK), 6000, 1000)
