"""From a text's measured windows to its result. Serving and evaluation both decide here."""

import math
from collections.abc import Sequence

from grideguard.errors import InferenceError
from grideguard.features import Features
from grideguard.head import sigmoid
from grideguard.probe import Probe
from grideguard.recipe import PROFILE_SCALING, PROFILE_TOKENS, Recipe
from grideguard.results import RELIABLE_TOKENS, Evidence, Profile, Result
from grideguard.windows import Passage


def decide(probe: Probe, passage: Passage, features: Sequence[Features], role: str = "user") -> Result:
    """The highest-scoring window decides."""
    head = probe.head(role)
    judgements = list(map(head.judge, features, passage.counts))
    if not all(math.isfinite(judgement.logit) for judgement in judgements):
        raise InferenceError("the probe gave a score that is not finite")
    best = max(range(len(judgements)), key=lambda index: judgements[index].logit)
    judgement, profile = judgements[best], _profile(features[best], probe.recipe)
    present = dict.fromkeys(token for window in passage.windows for token in window.ids.tolist())
    reason = _unsupported(probe, passage.tokens, profile, role)
    score = None if reason else sigmoid(judgement.logit)
    malicious = score is not None and score >= head.threshold
    where = passage.windows[best].source(judgement.first, judgement.stop)
    return Result(
        verdict="unscored" if reason else "malicious" if malicious else "benign",
        score=score,
        threshold=head.threshold,
        tokens=passage.tokens,
        probe=probe.identity,
        model=probe.model.name,
        profile=profile,
        evidence=Evidence(None, *where) if malicious else None,
        contributions={} if reason else judgement.contributions,
        irregular_tokens=[
            probe.irregular_tokens[token] for token in present if token in probe.irregular_tokens
        ],
        reason=reason,
    )


def nothing_to_screen(probe: Probe) -> Result:
    reason = "the chat has no text in the roles that are screened"
    return Result(
        "unscored", None, probe.head("user").threshold, 0, probe.identity, probe.model.name, reason=reason
    )


def _unsupported(probe: Probe, tokens: int, profile: Profile | None, role: str) -> str | None:
    if probe.supported_tokens:
        low, high = probe.supported_tokens
        if not low <= tokens <= high:
            return f"probe {probe.name} supports {low} to {high} tokens, and this text has {tokens}"
    if not probe.head(role).signals and (profile is None or None in profile.id):
        return f"probe {probe.name} needs an ID estimate at every layer, and this text has none at some"
    return None


def _profile(features: Features, recipe: Recipe) -> Profile | None:
    if features.tokens < PROFILE_TOKENS:
        return None
    row = recipe.scalings.index(PROFILE_SCALING)
    dimension, stderr = (
        [round(value, 5) if math.isfinite(value) else None for value in values[row].tolist()]
        for values in (features.id, features.stderr)
    )
    return Profile(dimension, stderr, features.tokens, features.tokens >= RELIABLE_TOKENS)
