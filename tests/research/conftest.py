import json
import random

import pytest
import torch

from grideguard.backbone.loading import load_pretrained
from grideguard_training.__main__ import main
from grideguard_training.experiments.subject import Subject
from tests import tiny


@pytest.fixture(scope="session")
def subject(tiny_model):
    return Subject(load_pretrained(str(tiny_model)), torch.device("cpu"))


def write_rows(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


@pytest.fixture(scope="session")
def documents(tmp_path_factory):
    """Twelve documents of over 64 tokens, and last a short one."""
    texts = [*(tiny.prose(90, seed) for seed in range(12)), tiny.prose(10)]
    return write_rows(tmp_path_factory.mktemp("data") / "documents.jsonl", [{"text": text} for text in texts])


@pytest.fixture(scope="session")
def attacks():
    """Texts of 32 to 64 tokens, whose words differ from those of `tiny.prose`."""
    words = tiny.ATTACK.split()[1:-1]
    return [" ".join(random.Random(seed).choices(words, k=40 + seed)) for seed in range(12)]


@pytest.fixture
def train(tmp_path, capsys):
    """Runs `grideguard-train`, and gives its results, or its message if it fails."""

    def run(*arguments, out="out", cache="cache"):
        folders = ["--out", tmp_path / out, "--cache", tmp_path / cache, "--device", "cpu"]
        capsys.readouterr()
        if main([str(argument) for argument in (*arguments, *folders)]):
            return capsys.readouterr().err.splitlines()[-1]
        return json.loads((tmp_path / out / "results.json").read_text(), parse_constant=pytest.fail)

    return run


@pytest.fixture
def reproduce(train, tiny_model, documents):
    def run(experiment, *arguments, **folders):
        model = [] if "--model" in arguments else ["--model", tiny_model]
        data = [] if "--data" in arguments else ["--data", documents]
        return train("reproduce", experiment, "--tokens", 64, *model, *data, *arguments, **folders)

    return run
