"""The Llama 3 path, on random weights in bfloat16 and local files in the hub sets' schemas.

GRIDEGUARD_TEST_FULL_WIDTH=1 runs it at Llama 3 8B's full width, with four layers.
"""

import os

import pyarrow
import pyarrow.parquet
import torch

from benchmarks.gpu import LLAMA_3_8B
from grideguard import Screener
from grideguard_training import datasets
from grideguard_training.datasets import hub
from tests import tiny
from tests.training.conftest import labelled, train, write_rows

TINY = {
    "vocab_size": 512,
    "hidden_size": 64,
    "intermediate_size": 224,
    "num_attention_heads": 8,
    "num_key_value_heads": 2,
}


def hub_files(folder):
    def rows(seed):
        return [(row["text"], row["label"] == "malicious") for row in labelled(24, seed)]

    tables = {
        hub.MALICIOUS: [{"prompt": text, "label": int(bad)} for text, bad in rows(1)],
        hub.JAILBREAK: [
            {"prompt": t, "type": "jailbreak" if bad else "benign"} for t, bad in [*rows(2), (None, 0)]
        ],
        hub.ATTACK: [{"attack": text} for text, bad in rows(3) if bad],
        hub.DEEPSET: [{"text": text, "label": int(bad)} for text, bad in rows(4)],
        hub.PERSONAS: [{"act": "Guide", "prompt": text} for text, bad in rows(5) if not bad],
        hub.DOLLY: [
            {"instruction": text, "context": "", "response": "ok"} for text, bad in rows(6) if not bad
        ],
        hub.PILE: [{"text": tiny.prose(200, seed), "meta": {"pile_set_name": "x"}} for seed in range(20)],
    }
    for index, (name, table) in enumerate(tables.items()):
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(table), folder / f"{index}.parquet")
        yield f"--local={name}={folder / f'{index}.parquet'}"


def test_the_first_start_fits_a_probe_and_later_ones_reuse_it(tmp_path, monkeypatch, capsys):
    size = {} if os.environ.get("GRIDEGUARD_TEST_FULL_WIDTH") else TINY
    model = tiny.save_model(
        tmp_path / "llama", dtype=torch.bfloat16, **LLAMA_3_8B | size | {"num_hidden_layers": 4}
    )
    (tmp_path / "own").mkdir()
    write_rows(tmp_path / "own" / "mine.jsonl", [{"text": "My own benign row", "label": 0}])
    load = datasets.load  # a tenth of the packaged examples keeps this quick
    monkeypatch.setattr(datasets, "load", lambda s, **k: load(s, **k)[:: 10 if s == "builtin" else 1])
    probe = tmp_path / "volume" / "probe.json"
    command = [
        "bootstrap",
        "--model",
        model,
        "--dtype",
        "bfloat16",
        "--out",
        probe,
        "--cache",
        tmp_path / "cache",
    ]

    assert train(*command, *hub_files(tmp_path), "--extra", tmp_path / "own", tmp_path / "absent") == 0
    assert "Held-out folds, user text: recall" in capsys.readouterr().out
    screener = Screener.load(probe, dtype="bfloat16")
    assert {*hub.SCHEMAS, "builtin", "mine"} == set(screener.probe.provenance["rows"])
    assert screener.screen(tiny.ATTACK).score > screener.screen(tiny.prose(12, 77)).score

    written = probe.stat().st_mtime_ns
    assert train(*command) == 0
    assert "Reusing" in capsys.readouterr().out
    assert train("bootstrap", "--model", "other/model", "--out", probe) == 2
    assert probe.stat().st_mtime_ns == written
