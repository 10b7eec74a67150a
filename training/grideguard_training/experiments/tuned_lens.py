"""The lens of Belrose et al., "Eliciting latent predictions from transformers with the tuned lens"."""

import json
from pathlib import Path
from typing import NamedTuple

import torch
from huggingface_hub import hf_hub_download
from torch import Tensor
from tqdm import trange

from grideguard.errors import InferenceError, ModelError
from grideguard_training.experiments.subject import Subject

_SPACE = "AlignmentResearch/tuned-lens"
_LEARNING_RATE = 0.25  # divided by the width for a matrix


class Lens(NamedTuple):
    """Translators x ↦ x + W x + b for layers 1 to the last but one. The last layer needs none."""

    weight: Tensor  # [layers − 1, width, width]
    bias: Tensor  # [layers − 1, width]


def predict(subject: Subject, states: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """Equation 13: log probabilities [..., n, vocabulary] from translated states [..., n, width]."""
    states = states.float()
    translated = states + states @ weight.mT + bias.unsqueeze(-2)
    return subject.log_probabilities(subject.final_norm(translated.to(subject.backbone.dtype)))


def divergence(target: Tensor, predicted: Tensor) -> Tensor:
    """Equation 12's loss, KL(target ‖ predicted), averaged over the positions of [..., n, vocabulary]."""
    probabilities = target.exp()
    return ((probabilities * target).sum(-1) - (probabilities * predicted).sum(-1)).mean(-1)


def layer_groups(subject: Subject, positions: int) -> list[slice]:
    """Translated layers in runs whose logits fit in memory together."""
    budget = 2**22 if subject.device.type == "cpu" else 2**27
    size, layers = max(1, budget // (positions * subject.backbone.vocabulary)), subject.backbone.layers - 1
    return [slice(start, min(start + size, layers)) for start in range(0, layers, size)]


def train(subject: Subject, states: Tensor, steps: int, positions: int, seed: int) -> Lens:
    """Fit translators to sampled token states [layers, tokens, width].

    They start as regressions of the last layer on each of the others, which saves most of the steps.
    """
    layers, tokens, width = states.shape
    # Learning on standardised states gives one step size for every layer, despite their few huge coordinates.
    centre = torch.stack([layer.float().mean(0) for layer in states[:-1]])
    spread = torch.stack([layer.float().std(0, correction=0) for layer in states[:-1]]).clamp(min=1e-6)
    size = spread.mean(-1, keepdim=True)  # the final norm removes it; it keeps x + W x from cancelling
    goal = _before_norm(subject, states[-1])
    identity = torch.eye(width, device=states.device)
    starts = []
    for layer in range(layers - 1):
        inputs = (states[layer] - centre[layer]) / spread[layer]
        ridge, products = inputs.T @ inputs + width * identity, inputs.T @ goal
        starts.append(torch.linalg.solve(ridge.cpu().double(), products.cpu().double()).T)
    matrix = torch.stack(starts).to(goal).requires_grad_()
    offset = goal.mean(0).repeat(layers - 1, 1).requires_grad_()

    def translators(group: slice) -> Lens:
        weight = size[group, :, None] * matrix[group] / spread[group, None]
        return Lens(weight - identity, size[group] * offset[group] - (weight * centre[group, None]).sum(-1))

    rates = [
        {"params": [matrix], "lr": _LEARNING_RATE / width},
        {"params": [offset], "lr": 0.03 * _LEARNING_RATE},
    ]
    optimiser = torch.optim.Adam(rates, betas=(0.8, 0.99))
    schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda step: 1 - step / steps)
    batches = torch.randint(tokens, (steps, positions), generator=torch.Generator().manual_seed(seed))
    batches = batches.to(states.device)
    for step in trange(steps, desc="training the lens", unit="step", mininterval=1):
        batch = states[:, batches[step]]
        target = subject.log_probabilities(batch[-1])
        optimiser.zero_grad()
        for group in layer_groups(subject, positions):
            divergence(target, predict(subject, batch[group], *translators(group))).sum().backward()
        optimiser.step()
        schedule.step()
    lens = Lens(*(part.detach() for part in translators(slice(None))))
    if not lens.weight.isfinite().all():
        raise InferenceError("training the lens gave values that are not finite: try --dtype float32")
    return lens


def _before_norm(subject: Subject, last: Tensor) -> Tensor:
    """Undo the final norm's gain and bias, which are read off its output for zeros and for ±1."""
    signs = 1 - 2 * (torch.arange(last.shape[-1], device=last.device) % 2).to(last.dtype)
    bias, shifted = subject.final_norm(torch.stack([0 * signs, signs])).float()
    gain = (shifted - bias) * signs
    return ((last - bias) / gain).where(gain.abs() > 1e-4, 0)


def load(source: str, subject: Subject) -> Lens:
    """Read the tuned-lens library's `config.json` and `params.pt`, from a folder or, for `hub`, its Space."""
    model = subject.backbone
    try:
        config = json.loads(_file(source, model.name, "config.json").read_bytes())
        made_for = str(config["base_model_name_or_path"])
        shape = (config["num_hidden_layers"], config["d_model"])
        # A folder's name says nothing about the model in it.
        renamed = model.revision is not None and Path(made_for).name.lower() != Path(model.name).name.lower()
        if renamed or shape != (model.layers, model.width):
            raise ModelError(
                f"the lens in {source} is for {made_for} ({shape[0]} layers of {shape[1]}), not "
                f"{model.name} ({model.layers} of {model.width})"
            )
        tensors = torch.load(_file(source, model.name, "params.pt"), map_location="cpu", weights_only=True)
        layers = range(1, model.layers)  # translator 0 reads the embeddings
        weight = torch.stack([tensors[f"{layer}.weight"] for layer in layers])
        bias = torch.stack([tensors.get(f"{layer}.bias", torch.zeros(model.width)) for layer in layers])
        if weight.shape[1:] != (model.width, model.width) or not weight.isfinite().all():
            raise ValueError("its translators are damaged")
    except ModelError:
        raise
    except Exception as error:
        reason = f"{type(error).__name__}: {error}".splitlines()[0]
        raise ModelError(
            f"no lens for {model.name} could be read from {source} ({reason}). "
            "Give a folder with config.json and params.pt, or use --lens train"
        ) from error
    return Lens(weight.float().to(subject.device), bias.float().to(subject.device))


def _file(source: str, model: str, name: str) -> Path:
    if source != "hub":
        return Path(source).expanduser() / name
    published = model.removeprefix("openai-community/")
    return Path(hf_hub_download(_SPACE, f"lens/{published}/{name}", repo_type="space"))
