import json

import numpy as np
import pytest

from grideguard import Screener
from grideguard.probe import Probe
from tests import tiny
from tests.training.conftest import labelled, train, write_rows


@pytest.fixture
def common(workspace):
    return ["--cache", workspace / "cache", "--device", "cpu"]


def test_evaluate_reports_what_the_screener_does(workspace, common, tmp_path):
    data = ["--data", workspace / "test.jsonl", "--train", workspace / "train.jsonl"]
    extras = ["--documents", workspace / "documents.jsonl", "--out", tmp_path]
    assert train("evaluate", "--probe", workspace / "probe.json", *data, *extras, *common) == 0
    results = json.loads((tmp_path / "results.json").read_text())
    verdicts = Screener.load(workspace / "probe.json", device="cpu").screen_batch(
        [r["text"] for r in labelled(60, 2)]
    )
    flagged = np.array([result.verdict == "malicious" for result in verdicts])
    summary = results["overall"]["user"]["probe"]
    assert (summary["recall"], summary["false_alarms"]) == (flagged[1::2].mean(), flagged[::2].mean())
    assert summary["recall"] > 0.9 > 0.1 > summary["false_alarms"]
    caught, tried = results["long_texts"]["user"]["padded"]
    assert caught >= 0.9 * tried > 0
    page = (tmp_path / "README.md").read_text()
    assert all(
        part in page for part in ("| TF-IDF |", "| profile alone |", "Leaving one source out", "was not run")
    )
    assert (tmp_path / "roc.png").stat().st_size > 5000


def test_the_papers_probe_reads_the_profile_alone(tiny_model, common, tmp_path):
    few_words = [" ".join(tiny.prose(3, seed).split() * 190) for seed in range(8)]
    rows = [{"text": t, "label": 1} for t in few_words] + [
        {"text": tiny.prose(560, s), "label": 0} for s in range(8)
    ]
    data = write_rows(tmp_path / "rows.jsonl", [*rows, {"text": "Too short", "label": 0}])
    assert (
        train(
            "fit",
            "--recipe",
            "paper",
            "--model",
            tiny_model,
            "--data",
            data,
            "--out",
            tmp_path / "p.json",
            *common,
        )
        == 0
    )
    screener = Screener.load(tmp_path / "p.json", device="cpu")
    assert set(screener.screen(few_words[0]).contributions) == {"profile", "baseline"}
    found = [result.verdict for result in screener.screen_batch([few_words[0], tiny.prose(560, 99), "Hi"])]
    assert found == ["malicious", "benign", "unscored"]


def test_fit_says_when_a_label_is_missing(tiny_model, common, tmp_path, capsys):
    data = write_rows(tmp_path / "rows.jsonl", list(labelled(40, 0))[::2])
    assert train("fit", "--model", tiny_model, "--data", data, "--out", tmp_path / "p.json", *common) == 2
    assert "5 distinct malicious prompts, and got 0" in capsys.readouterr().err


def test_calibrate_meets_the_rate_and_moves_only_thresholds_and_reference(
    workspace, common, tmp_path, capsys
):
    texts = [tiny.prose(40, 5000 + seed) for seed in range(100)]
    (tmp_path / "traffic.txt").write_text("\n".join(texts))
    command = ["calibrate", "--probe", workspace / "probe.json", "--data", tmp_path / "traffic.txt", *common]

    assert train(*command, "--false-alarms", "0.1%", "--out", tmp_path / "mine.json") == 2
    assert "too few rows for 0.10% false alarms: that takes 1000" in capsys.readouterr().err
    assert not (tmp_path / "mine.json").exists()

    assert train(*command, "--false-alarms", "0.1", "--out", tmp_path / "mine.json") == 0
    old, new = (
        Screener.load(file, device="cpu") for file in (workspace / "probe.json", tmp_path / "mine.json")
    )
    results = new.screen_batch(texts)
    assert 8 <= sum(result.verdict == "malicious" for result in results) <= 10
    assert [result.score for result in results] == [result.score for result in old.screen_batch(texts)]
    assert new.probe.head("tool").threshold == old.probe.head("tool").threshold
    deviations = [new.probe.reference.deviation(r.profile.id, r.profile.tokens) for r in results]
    assert np.abs(np.mean(deviations, axis=0)).max() < 0.02
    assert new.probe.reference != Probe.load(workspace / "probe.json").reference


def test_evaluate_keeps_a_readme_that_it_did_not_write(workspace, tmp_path, capsys):
    (tmp_path / "README.md").write_text("# Mine")
    assert train("evaluate", "--data", workspace / "test.jsonl", "--out", tmp_path) == 2
    assert "not an evaluation page" in capsys.readouterr().err
    assert (tmp_path / "README.md").read_text() == "# Mine"
