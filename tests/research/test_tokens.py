import pytest
import safetensors.torch
import torch

from grideguard.backbone import Backbone
from grideguard.probe import Probe
from grideguard_training.manifold import scan, synthetic
from tests import tiny

PLANTED = range(100, 133)


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    """A model in which some tokens lie along a short line, far from all the others."""
    folder = tiny.save_model(tmp_path_factory.mktemp("planted"))
    weights = safetensors.torch.load_file(folder / "model.safetensors")
    embeddings = weights["model.embed_tokens.weight"]
    embeddings[PLANTED] = 0.1 + 1e-3 * torch.rand(len(PLANTED), 1)
    safetensors.torch.save_file(weights, folder / "model.safetensors", {"format": "pt"})
    return folder


def test_planted_tokens_are_found_plotted_and_written_into_the_probe(train, planted, tmp_path, monkeypatch):
    backbone = Backbone.load(str(planted), device="cpu")
    tiny.make_probe(backbone).save(probe := tmp_path / "probe.json")
    sizes = ["--window", 32, "--v-split", 64, "--alpha", 0.01]
    results = train("tokens", "--probe", probe, "--plot", " river", "--plot-id", 100, *sizes)
    irregular = Probe.load(probe).irregular_tokens
    assert irregular.items() <= {i: backbone.tokenizer.decode([i]) for i in PLANTED}.items()
    assert len(irregular) == results["tests"]["fiber_small"]["rejections"] >= 30
    assert results["points"] == len(backbone.tokenizer.pretrained) < backbone.vocabulary
    counts = {str(row["change"]): row["fiber_small"] for row in results["sensitivity"]}
    assert counts["{'alpha': 1e-06}"] < counts["{}"] == len(irregular) <= counts["{'alpha': 0.05}"]
    assert results["theorem_2"]["small"]["bounding_dimension"] == round(
        results["dimension_quartiles"]["small"][1]
    )
    (river,) = backbone.tokenizer.encode(" river").ids
    assert {f.name for f in (tmp_path / "out").glob("*.png")} == {
        "volumes.png",
        "token-100.png",
        f"token-{river}.png",
    }

    monkeypatch.delattr(scan, "_test")
    assert train("tokens", "--model", planted, *sizes) == results


def test_gaussian_embeddings_have_no_irregular_token(train, tiny_model):
    assert train("tokens", "--model", tiny_model)["rejected"] == []


@pytest.mark.parametrize("revision", [None, "a-hub-commit"])
def test_a_probe_of_another_model_is_left_as_it_was(train, tiny_probe, tmp_path, revision):
    probe, file = Probe.load(tiny_probe), tmp_path / "probe.json"
    probe.replace(model=probe.model.model_copy(update={"revision": revision})).save(file)
    before = file.read_bytes()
    other = tiny.save_model(tmp_path / "other", seed=1, num_hidden_layers=2 if revision else 4)
    assert "another model" in train("tokens", "--model", other, "--probe", file)
    assert file.read_bytes() == before


def test_synthetic_spaces_need_no_model(train, monkeypatch):
    monkeypatch.setattr(synthetic, "POINTS", 512)
    results = train("tokens", "--synthetic")
    assert list(results) == list(synthetic.SPACES)
    assert results["sphere"]["as_expected"] and results["cusp"]["as_expected"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--window", 500], "no test would run"),
        (["--v-max", 5000], "distinct points"),
        (["--alpha", "nan"], "alpha must be"),
        (["--plot", "two words"], "not one token"),
        (["--plot-id", 511], "no token 511"),
    ],
)
def test_bad_input_is_explained(train, tiny_model, arguments, message):
    assert message in train("tokens", "--model", tiny_model, *arguments)
