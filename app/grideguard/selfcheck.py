"""Proving at start-up that this model and this probe give the scores that the trainer saw."""

from collections.abc import Mapping

from grideguard.backbone import Backbone
from grideguard.errors import InferenceError, ProbeError
from grideguard.features import extract
from grideguard.head import Head
from grideguard.probe import ModelCard, Probe
from grideguard.recipe import Recipe
from grideguard.windows import split


def describe(backbone: Backbone) -> ModelCard:
    return ModelCard(
        name=backbone.name,
        revision=backbone.revision,
        layers=backbone.layers,
        width=backbone.width,
        vocabulary=backbone.vocabulary,
    )


def dtype_name(backbone: Backbone) -> str:
    return str(backbone.dtype).removeprefix("torch.")


def logits(backbone: Backbone, recipe: Recipe, heads: Mapping[str, Head], text: str) -> dict[str, float]:
    (features,) = extract(backbone, recipe, split(text, backbone.tokenizer, recipe).windows[:1])
    return {role: head.judge(features).logit for role, head in heads.items()}


def verify(probe: Probe, backbone: Backbone) -> None:
    """Raise ProbeError, naming the field, unless `backbone` is the model that `probe` was fitted on."""
    for field in ("layers", "width", "vocabulary"):
        if (expected := getattr(probe.model, field)) != (found := getattr(backbone, field)):
            raise ProbeError(
                f"probe {probe.name} is for another model: model.{field} is {expected} for {probe.model.name}, "
                f"but {backbone.name} has {found}"
            )
    heads = {str(role): head for role, head in probe.heads.items()}
    failed = f"probe {probe.name} failed its self-check with model {backbone.name}"
    try:
        measured = [logits(backbone, probe.recipe, heads, check.text) for check in probe.self_check]
    except InferenceError as error:
        raise ProbeError(f"{failed}: {error}") from error
    exact = probe.dtype == dtype_name(backbone) == "float32"
    for role in heads:
        if len({round(found[role], 6) for found in measured}) == 1:
            raise ProbeError(f"{failed}: heads.{role} gives every text the same score")
        for index, (check, found) in enumerate(zip(probe.self_check, measured, strict=True)):
            expected = check.logits[role]
            # Half precision moves a short text's ID by a few per cent.
            if not abs(found[role] - expected) <= (0.02 if exact else 1 + 0.15 * abs(expected)):
                raise ProbeError(
                    f"{failed}: self_check.{index}.logits.{role} is {expected:.3f}, but the model gave "
                    f"{found[role]:.3f}. The probe is damaged, or was fitted on other weights"
                )
