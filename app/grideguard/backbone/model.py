"""One forward pass that shows each layer's hidden states to a visitor and keeps none."""

import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from grideguard.backbone.fused import fuse
from grideguard.backbone.loading import Pretrained, load_pretrained, move, placement
from grideguard.errors import ModelError
from grideguard.heap import trim

Visitor = Callable[[int, Tensor], None]


class _DeepEnough(Exception):
    """Ends a forward pass after the last layer that is wanted."""


class Backbone:
    """A causal LM without its head or KV cache, run to `depth` of its `layers`.

    It takes `pretrained.model` over: its blocks may be dropped or replaced.
    """

    def __init__(self, pretrained: Pretrained, device: torch.device, depth: int | None = None) -> None:
        config = pretrained.model.config.get_text_config()
        self.name, self.revision, self.tokenizer = pretrained.name, pretrained.revision, pretrained.tokenizer
        self.width: int = config.hidden_size
        self.vocabulary: int = config.vocab_size
        self.context: int | None = getattr(config, "max_position_embeddings", None)
        self.device = device
        self.dtype: torch.dtype = pretrained.model.dtype
        self.module: nn.Module = pretrained.model.base_model
        self._blocks = _find_blocks(self.module, config.num_hidden_layers, self.name)
        self.layers = self.depth = len(self._blocks)
        self._lock = threading.Lock()
        if depth is not None:
            self.truncate(depth)
        if device.type == "cpu":
            fuse(self._blocks)
        move(self.module, self.name, device)

    @classmethod
    def load(
        cls,
        name: str,
        revision: str | None = None,
        *,
        device: str = "auto",
        dtype: str = "auto",
        depth: int | None = None,
    ) -> "Backbone":
        where, precision = placement(device, dtype)
        return cls(load_pretrained(name, revision, precision), where, depth)

    def truncate(self, depth: int) -> None:
        """Free the layers after `depth`."""
        if not 1 <= depth <= self.depth:
            raise ModelError(f"model {self.name} has {self.depth} layers, but {depth} are needed")
        del self._blocks[depth:]
        self.depth = depth
        trim()

    def run(self, ids: Tensor, visit: Visitor) -> None:
        """Call `visit(layer, states)` for layers 1 to `depth` of `ids` [batch, n].

        The states [batch, n, width] are transformers' `hidden_states[layer]`, so the model's last layer is
        seen after the final norm. Pad on the right: attention is causal, so no mask is needed.
        """

        def after_block(layer: int, _block: nn.Module, _inputs: Any, output: Any) -> None:
            visit(layer, output if isinstance(output, Tensor) else output[0])
            if layer == self.depth:
                raise _DeepEnough

        with self._lock, torch.inference_mode(), suppress(_DeepEnough):
            hooks = [
                block.register_forward_hook(partial(after_block, layer))
                for layer, block in enumerate(self._blocks, start=1)
                if layer < self.layers
            ]
            try:
                visit(self.layers, self.module(input_ids=ids, use_cache=False)[0])
            finally:
                for hook in hooks:
                    hook.remove()


def _find_blocks(model: nn.Module, layers: int, name: str) -> nn.ModuleList:
    stacks = [m for m in model.modules() if isinstance(m, nn.ModuleList) and len(m) == layers]
    if not stacks:
        raise ModelError(f"model {name} has no stack of {layers} layers whose states can be read")
    return max(stacks, key=lambda stack: sum(p.numel() for p in stack.parameters()))
