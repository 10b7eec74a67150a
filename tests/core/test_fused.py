import pytest
import torch
import transformers

from grideguard.backbone import Backbone
from grideguard.backbone.fused import FusedBlock
from tests import tiny

LLAMA_3_ROPE = {
    "rope_type": "llama3",
    "rope_theta": 500000.0,
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 64,
}


@pytest.mark.parametrize(
    ("config", "fused"),
    [
        ({}, True),
        ({"num_key_value_heads": 1}, True),
        ({"num_key_value_heads": 4, "head_dim": 6}, True),
        ({"rope_parameters": LLAMA_3_ROPE}, True),
        ({"rope_parameters": {"rope_type": "yarn", "rope_theta": 1e4, "factor": 4.0}}, True),
        ({"rms_norm_eps": 0.1}, True),
        ({"attention_bias": True}, False),
        ({"mlp_bias": True}, False),
        ({"hidden_act": "gelu"}, False),
        ({"is_causal": False}, False),
    ],
)
def test_a_llama_gives_transformers_states_fused_or_not(tmp_path, config, fused):
    model = transformers.AutoModelForCausalLM.from_pretrained(tiny.save_model(tmp_path / "a", **config))
    with torch.no_grad():
        for parameter in model.parameters():  # fresh gains are 1, and fresh attention is uniform
            parameter += 0.2 * torch.randn_like(parameter)
    model.save_pretrained(tiny.save_model(tmp_path / "b", **config))
    backbone = Backbone.load(str(tmp_path / "b"), device="cpu")
    assert all(isinstance(block, FusedBlock) == fused for block in backbone.module.layers)
    for shape in ((1, 1), (3, 17), (2, 300)):
        ids, seen = torch.randint(512, shape), {}
        backbone.run(ids, seen.__setitem__)
        expected = model(ids, output_hidden_states=True).hidden_states[1:]
        torch.testing.assert_close(list(seen.values()), list(expected), rtol=1e-3, atol=1e-3)


def test_a_fused_block_refuses_a_kv_cache(tiny_model):
    with pytest.raises(RuntimeError, match="no KV cache"):
        Backbone.load(str(tiny_model), device="cpu").module(torch.arange(5)[None], use_cache=True)


def test_half_precision_keeps_transformers_blocks(tiny_model):
    backbone = Backbone.load(str(tiny_model), device="cpu", dtype="bfloat16")
    assert not any(isinstance(block, FusedBlock) for block in backbone.module.layers)
