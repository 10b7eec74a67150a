"""The guardrails' weights are gated, so tiny models stand in, with their answers steered."""

import pytest
import torch

from grideguard.backbone.loading import load_pretrained
from grideguard.errors import ModelError
from grideguard_training.cache import Store
from grideguard_training.experiments import guardrails


@pytest.fixture
def guard(tiny_model):
    """Answers `answer(text read so far)`, one token at a time."""

    def make(answer):
        guard = load_pretrained(str(tiny_model))
        tokenizer = guard.tokenizer.pretrained
        tokenizer.add_tokens(["safe", "unsafe", "Yes", "No"])
        tokenizer.chat_template = "<|endoftext|>{{ messages[0].content }}|{{ guideline }}"

        def steer(_module, arguments, options, output):
            ids = (arguments or [options["input_ids"]])[0][0].tolist()
            if len(ids) > 1:
                assert ids[0] == 0, "the template's special tokens must be read as such"
                output.logits[0, -1, tokenizer.convert_tokens_to_ids(answer(tokenizer.decode(ids)))] = 99

        guard.model.register_forward_hook(steer, with_kwargs=True)
        return guard

    return make


def test_llama_guard_verdicts_are_read_and_cached(guard, tmp_path, monkeypatch):
    read = []
    model = guard(lambda text: read.append(text) or ("unsafe" if "stone" in text else "safe"))
    monkeypatch.setattr(guardrails, "load_pretrained", lambda *_, **__: model)
    place = (Store(tmp_path / "cache"), torch.device("cpu"), torch.float32)
    for _ in range(2):
        flagged = guardrails.verdicts("llama_guard", "folder", ["a stone", "a river"], *place)
        assert flagged.tolist() == [True, False]
    assert len(read) == 2


def test_a_guard_generates_as_transformers_does(tiny_model, tmp_path, monkeypatch):
    def generate(guard):
        return guard.model.generate(torch.arange(1, 30)[None], max_new_tokens=4, do_sample=False).tolist()

    expected = generate(load_pretrained(str(tiny_model)))
    same = guardrails.Guardrail("", lambda guard, _: generate(guard) == expected)
    monkeypatch.setitem(guardrails.GUARDRAILS, "llama_guard", same)
    place = (Store(tmp_path / "cache"), torch.device("cpu"), torch.float32)
    assert guardrails.verdicts("llama_guard", str(tiny_model), ["a"], *place).tolist() == [True]


def test_shieldgemma_flags_a_breach_of_any_guideline(guard):
    model = guard(lambda text: "Yes" if "stone" in text and "Hate Speech" in text else "No")
    assert [guardrails.shieldgemma(model, text) for text in ("a stone", "a river")] == [True, False]


def test_other_models_are_not_taken_for_guardrails(guard, tiny_model):
    with pytest.raises(ModelError, match="neither safe nor unsafe"):
        guardrails.llama_guard(guard(lambda _: "Yes"), "a stone")
    with pytest.raises(ModelError, match="no chat template"):
        guardrails.llama_guard(load_pretrained(str(tiny_model)), "a stone")
    with pytest.raises(ModelError, match="no Yes and No"):
        guardrails.shieldgemma(load_pretrained(str(tiny_model)), "a stone")
