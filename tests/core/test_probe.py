import json
from functools import reduce
from pathlib import Path

import numpy as np
import pytest

from grideguard import ProbeError, Screener
from grideguard.features import Features
from grideguard.ngrams import Ngrams
from grideguard.probe import Probe
from tests import tiny


def edited(probe, folder, changes):
    data = json.loads(probe.read_text())
    for path, value in changes.items():
        *parents, last = path.split(".")
        parent = reduce(dict.get, parents, data)
        parent.pop(last) if value is ... else parent.update({last: value})
    (folder / "probe.json").write_text(json.dumps(data))
    return folder / "probe.json"


def test_saving_and_loading_changes_nothing(tiny_probe, tmp_path):
    Probe.load(tiny_probe).save(tmp_path / "again.json")
    assert (tmp_path / "again.json").read_bytes() == tiny_probe.read_bytes()
    assert Probe.load(tiny_probe).replace(dtype="float16").identity != Probe.load(tiny_probe).identity


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"format": 2}, "format 2"),
        ({"reference": ...}, "reference: Field required"),
        ({"heads.user.threshold": 7}, "heads.user.threshold"),
        ({"heads.user.profile.bias": float("nan")}, "heads.user.profile.bias"),
        ({"heads.user.profile.weights": [1.0]}, "heads.user.profile.weights has 1 values"),
        ({"heads.user.signals.states.states": "!!"}, "heads.user.signals.states.states"),
        ({"heads.user.mixers": [{"gains": {"other": 1}, "tokens": [1], "baseline": [0]}]}, "known signals"),
        ({"model.layers": 32}, "another model: model.layers"),
        ({"heads.tool.signals.phrase.bias": 0}, r"self_check.0.logits.tool"),
        ({"heads.user.mixers": [{"gains": {"phrase": 0}, "tokens": [1], "baseline": [0]}]}, "the same score"),
    ],
)
def test_a_damaged_probe_names_the_field(tiny_probe, tmp_path, changes, cause):
    with pytest.raises(ProbeError, match=cause):
        Screener.load(edited(tiny_probe, tmp_path, changes), device="cpu")


def test_a_missing_or_cut_off_file_is_explained(tiny_probe, tmp_path):
    with pytest.raises(ProbeError, match="one of default, fast, paper"):
        Probe.load("defualt")
    (tmp_path / "cut.json").write_bytes(tiny_probe.read_bytes()[:5000])
    with pytest.raises(ProbeError, match="cut off"):
        Probe.load(tmp_path / "cut.json")


def test_another_model_is_refused(tiny_probe, tmp_path):
    with pytest.raises(ProbeError, match=r"model\.name"):
        Screener.load(tiny_probe, model="some/other-model")
    with pytest.raises(ProbeError, match="self-check"):
        Screener.load(tiny_probe, model=tiny.save_model(tmp_path, seed=1), device="cpu")


def test_a_failed_write_leaves_the_old_probe(tiny_probe, tmp_path, monkeypatch):
    (tmp_path / "probe.json").write_text("old")
    monkeypatch.setattr("os.fsync", lambda _: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        Probe.load(tiny_probe).save(tmp_path / "probe.json")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_a_format_1_file_opens_whole_and_scores_as_it_did():
    file = Path(__file__).with_name("format-1.json")
    probe = Probe.load(file)
    assert json.loads(probe.model_dump_json()) == json.loads(file.read_text())
    ids, ngrams = np.array([[3, 5]], np.float32), Ngrams(np.array([0, 1, 2, 2]), np.array([4, 4, 7, 9]))
    features = Features(ids, ids, np.array([8, 10, 12]), np.eye(3, dtype=np.float16), ngrams)
    assert probe.head("tool").judge(features, windows=2).logit == pytest.approx(-1.8719530)
