"""A Llama block rearranged for the CPU: the same function as transformers', in fewer passes over memory.

`python -m benchmarks.floor` measures it. Other architectures, devices and precisions keep their own blocks.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers.models.llama.modeling_llama import LlamaDecoderLayer

from grideguard.heap import trim


def fuse(blocks: nn.ModuleList) -> None:
    """Replace each of `blocks` that `FusedBlock` computes exactly."""
    for index, block in enumerate(blocks):
        if (
            type(block) is LlamaDecoderLayer
            and block.mlp.config.hidden_act == "silu"
            and getattr(block.mlp.config, "is_causal", True)
            and all(_plain(module) for module in block.modules() if hasattr(module, "in_features"))
        ):
            blocks[index] = FusedBlock(block)
            trim()


def _plain(module: Any) -> bool:
    return type(module) is nn.Linear and module.bias is None and module.weight.dtype == torch.float32


class FusedBlock(nn.Module):
    def __init__(self, block: Any) -> None:
        super().__init__()
        attention, mlp = block.self_attn, block.mlp
        self.head, self.group = attention.head_dim, attention.num_key_value_groups
        self.eps = block.input_layernorm.variance_epsilon

        def paired(weight: Tensor) -> Tensor:
            """Put the two coordinates that rotate together side by side, as one complex number."""
            return weight.unflatten(0, (-1, 2, self.head // 2)).transpose(1, 2).flatten(0, 2)

        def stored(weight: Tensor) -> nn.Parameter:
            """As [in, out], which multiplies a short text twice as fast."""
            return nn.Parameter(weight.T.contiguous(), requires_grad=False)

        q, k, v = attention.q_proj.weight, attention.k_proj.weight, attention.v_proj.weight
        # Each norm's gain, and attention's scale, move into the projections that follow.
        self.qkv = stored(
            torch.cat([paired(q) * attention.scaling, paired(k), v]) * block.input_layernorm.weight
        )
        self.out = stored(attention.o_proj.weight)
        self.gate = stored(mlp.gate_proj.weight * block.post_attention_layernorm.weight)
        self.up = stored(mlp.up_proj.weight * block.post_attention_layernorm.weight)
        self.down = stored(mlp.down_proj.weight)

    def forward(self, states: Tensor, *, position_embeddings: tuple[Tensor, Tensor], **rest: Any) -> Tensor:
        if rest.get("use_cache"):
            raise RuntimeError("a fused block keeps no KV cache, so a Backbone's model cannot generate")
        batch, n, _width = states.shape
        x = states.flatten(0, 1)
        heads = (self._norm(x) @ self.qkv).view(batch, n, -1, self.head)
        shared = heads.shape[2] // (self.group + 2)  # key heads, and as many value heads
        cos, sin = (part[..., None, : self.head // 2] for part in position_embeddings)
        torch.view_as_complex(heads[:, :, :-shared].unflatten(-1, (-1, 2))).mul_(torch.complex(cos, sin))
        q, k, v = heads.transpose(1, 2).split([shared * self.group, shared, shared], dim=1)
        # transformers' mask is ignored: it is causal and nothing more, since padding is on the right.
        mixed = functional.scaled_dot_product_attention(q, k, v, is_causal=True, scale=1.0, enable_gqa=True)
        x = torch.addmm(x, mixed.transpose(1, 2).reshape(batch * n, -1), self.out)
        normed = self._norm(x)
        inner = functional.silu(normed @ self.gate, inplace=True).mul_(normed @ self.up)
        return x.addmm_(inner, self.down).view_as(states)

    def _norm(self, x: Tensor) -> Tensor:
        squares = torch.linalg.vector_norm(x, dim=-1, keepdim=True).square_()
        return x * squares.div_(x.shape[-1]).add_(self.eps).rsqrt_()
