"""The model under study: its hidden states, and the way from a state to next-token logits."""

from functools import cached_property
from typing import Any

import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from grideguard.backbone import Backbone
from grideguard.backbone.loading import Pretrained
from grideguard.errors import InferenceError, ModelError


class Subject:
    def __init__(self, pretrained: Pretrained, device: torch.device) -> None:
        self.backbone = Backbone(pretrained, device)
        self.device = device
        self._head: Any = pretrained.model.get_output_embeddings().to(device)
        self._config = pretrained.model.config.get_text_config()

    def states(self, ids: ArrayLike) -> list[Tensor]:
        """Layers from 1, each [..., n, width], for `ids` [..., n]. The last is after the final norm."""
        tokens = torch.as_tensor(ids, device=self.device)
        layers: list[Tensor] = []
        self.backbone.run(
            tokens.reshape(-1, tokens.shape[-1]), lambda _, x: layers.append(x.reshape(*tokens.shape, -1))
        )
        if not layers[-1].isfinite().all():
            raise InferenceError(f"model {self.backbone.name} gave values that are not finite: try float32")
        return layers

    def log_probabilities(self, last: Tensor) -> Tensor:
        """The next-token distribution [..., vocabulary] for states after the final norm."""
        logits = self._head(last.to(self._head.weight.dtype)).float()
        # Cohere, Granite and Gemma each rescale the head's output.
        if scale := getattr(self._config, "logit_scale", None):
            logits = logits * scale
        if divisor := getattr(self._config, "logits_scaling", None):
            logits = logits / divisor
        if cap := getattr(self._config, "final_logit_softcapping", None):
            logits = cap * (logits / cap).tanh()
        return logits.log_softmax(-1)

    def logit_cloud(self, last: Tensor) -> Tensor:
        """Points [n, width] as far from each other as the head's outputs [n, vocabulary] are."""
        return (last.double() - last.double().mean(0)) @ self._metric

    @cached_property
    def _metric(self) -> Tensor:
        # |W x|² = xᵀ (WᵀW) x, so a square root of WᵀW stands in for W.
        square = torch.stack([w.double().T @ w.double() for w in self._head.weight.chunk(8)]).sum(0)
        values, vectors = torch.linalg.eigh(square.cpu())
        return (vectors * values.clamp(min=0).sqrt()).to(self.device)

    @cached_property
    def final_norm(self) -> nn.Module:
        module = self.backbone.module
        stacks = tuple(f"{name}." for name, m in module.named_modules() if isinstance(m, nn.ModuleList))
        norms = [
            m for n, m in module.named_modules() if "Norm" in type(m).__name__ and not n.startswith(stacks)
        ]
        if not norms or self._head.weight.shape[1] != self.backbone.width:
            raise ModelError(f"a lens needs a final norm and then the head, and {self.backbone.name} differs")
        return norms[-1]


def entropy(log_probabilities: Tensor) -> Tensor:
    """Equation 4, in nats, over the last axis."""
    return -(log_probabilities.exp() * log_probabilities).nansum(-1)
