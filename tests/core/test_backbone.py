import shutil
import weakref

import httpx
import numpy as np
import pytest
import torch
import transformers
from huggingface_hub.errors import GatedRepoError
from safetensors.torch import load_file, save_file

from grideguard import ModelError, Screener
from grideguard.backbone import Backbone, Tokenizer, loading
from grideguard.threads import cpu_quota
from grideguard_training.commands.options import DEFAULT_MODEL
from tests import tiny


def layers_of(backbone, ids):
    seen = {}
    backbone.run(ids, seen.__setitem__)
    return seen


@pytest.mark.parametrize("architecture", tiny.CONFIGS)
def test_sees_what_transformers_calls_hidden_states(architecture, tmp_path):
    folder = str(tiny.save_model(tmp_path, architecture))
    ids = torch.arange(1, 101)[None]
    expected = transformers.AutoModelForCausalLM.from_pretrained(folder)(
        ids, output_hidden_states=True
    ).hidden_states
    backbone = Backbone.load(folder, device="cpu")
    assert not any("lm_head" in name or "embed_out" in name for name, _ in backbone.module.named_modules())
    torch.testing.assert_close(layers_of(backbone, ids), dict(enumerate(expected[1:], 1)))

    screener = Screener(tiny.make_probe(backbone), backbone)
    alone, beside = (
        screener.screen(tiny.prose(40)),
        screener.screen_batch([tiny.prose(40), tiny.prose(300, 1)])[0],
    )
    assert beside.score == pytest.approx(alone.score, rel=1e-3)
    np.testing.assert_allclose(beside.profile.id, alone.profile.id, rtol=2e-3)

    backbone.truncate(2)
    torch.testing.assert_close(layers_of(backbone, ids), {1: expected[1], 2: expected[2]})


def test_a_pass_holds_a_few_layers_states_not_the_stack(tmp_path):
    backbone = Backbone.load(str(tiny.save_model(tmp_path, num_hidden_layers=12)), device="cpu")
    screener, storages, held = Screener(tiny.make_probe(backbone), backbone), [], []

    def count(_block, _inputs, states):
        storages.append(weakref.ref(states.untyped_storage()))
        held.append(sum(storage() is not None for storage in storages))

    for block in backbone.module.layers:
        block.register_forward_hook(count)
    screener.screen(tiny.prose(100))
    assert len(held) == 12 and max(held) == 2


def test_chooses_float32_on_the_cpu_unless_told(tiny_model):
    assert Backbone.load(str(tiny_model), device="cpu").dtype == torch.float32
    assert Backbone.load(str(tiny_model), device="cpu", dtype="bfloat16").dtype == torch.bfloat16


@pytest.mark.parametrize(
    ("options", "cause"), [({"device": "cuda:99"}, "cuda:99"), ({"dtype": "int3"}, "int3")]
)
def test_names_a_bad_device_or_dtype(tiny_model, options, cause):
    with pytest.raises(ModelError, match=cause):
        Backbone.load(str(tiny_model), **options)


def test_a_missing_tensor_stops_loading(tiny_model, tmp_path):
    folder = shutil.copytree(tiny_model, tmp_path / "model")
    weights = load_file(folder / "model.safetensors")
    del weights["model.layers.1.mlp.up_proj.weight"]
    save_file(weights, folder / "model.safetensors", {"format": "pt"})
    with pytest.raises(ModelError, match=r"lacks 1 weight.*up_proj"):
        Backbone.load(str(folder))


def test_a_missing_or_empty_folder_is_explained(tmp_path):
    with pytest.raises(ModelError, match="does not exist"):
        Backbone.load(str(tmp_path / "absent"))
    with pytest.raises(ModelError, match="config, weights and tokenizer"):
        Backbone.load(str(tmp_path))


@pytest.mark.parametrize(
    ("gated", "advice"), [(True, "is gated: accept its licence.*HF_TOKEN"), (False, "Check the name")]
)
def test_a_gated_or_unknown_model_says_what_to_do(monkeypatch, gated, advice):
    def refuse(*_, **__):
        response = httpx.Response(401, request=httpx.Request("GET", "http://127.0.0.1/"))
        raise OSError("refused") from GatedRepoError("gated", response=response) if gated else None

    monkeypatch.setattr(loading, "cached_file", refuse)
    with pytest.raises(ModelError, match=advice):
        Backbone.load("some/model")


@pytest.mark.real_model
def test_a_cached_model_starts_without_the_network(screener, monkeypatch):
    attempts = []
    monkeypatch.setattr("socket.socket.connect", lambda *args: attempts.append(args) or 1 / 0)
    monkeypatch.setattr("socket.getaddrinfo", lambda *args, **_: attempts.append(args) or 1 / 0)
    assert Backbone.load(DEFAULT_MODEL, screener.backbone.revision, device="cpu").layers == 30
    assert not attempts


def test_special_token_strings_are_text(tiny_backbone):
    tokenizer = tiny_backbone.tokenizer
    ids = tokenizer.encode("My notes say <|endoftext|> ends a document.").ids
    assert tokenizer.pretrained.eos_token_id not in ids


def test_a_python_tokenizer_gets_offsets_too():
    ids, offsets = Tokenizer(transformers.ByT5Tokenizer()).encode("a</s>")
    assert len(ids) == 5
    assert offsets.tolist() == [[i, i + 1] for i in range(5)]


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"cpu.max": "200000 100000\n"}, 2),
        ({"cpu.max": "50000 100000\n"}, 1),
        ({"cpu.max": "max 100000\n"}, None),
        ({"cpu/cpu.cfs_quota_us": "400000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 4),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, None),
        ({}, None),
    ],
)
def test_reads_the_containers_quota(tmp_path, files, expected):
    (tmp_path / "cpu").mkdir()
    for name, content in files.items():
        (tmp_path / name).write_text(content)
    assert cpu_quota(tmp_path) == expected


def test_threads_follow_the_quota_not_the_visible_cores(monkeypatch):
    from grideguard import threads

    state = {"threads": 64}
    monkeypatch.setattr(torch, "get_num_threads", lambda: state["threads"])
    monkeypatch.setattr(torch, "set_num_threads", lambda count: state.update(threads=count))
    monkeypatch.setattr(threads, "cpu_quota", lambda: 2)
    assert threads.limit_threads() == 2
    assert threads.limit_threads(5) == 5
