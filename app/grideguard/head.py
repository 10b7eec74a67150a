"""The logistic probe for one kind of text: linear signals, and the gains that add them up."""

import base64
import math
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import Field, PlainSerializer, PlainValidator, model_validator

from grideguard.recipe import Record
from grideguard.reference import ByLength, Reference, knot_weights

if TYPE_CHECKING:
    from grideguard.features import Features

PROFILE, BASELINE = "profile", "baseline"
_LARGEST_DEVIATION = 6.0  # a degenerate cloud's ID is wild, and must not outvote the other signals


def _decode(value: Any) -> NDArray[np.float16]:
    if isinstance(value, str):
        value = np.frombuffer(base64.b64decode(value, validate=True), dtype="<f2")
    if not isinstance(value, np.ndarray) or not np.isfinite(value.astype("<f2")).all():
        raise ValueError("expected finite float16 values in base64")
    return value.astype("<f2")


Weights = Annotated[
    NDArray[np.float16],
    PlainValidator(_decode),
    PlainSerializer(lambda weights: base64.b64encode(weights.tobytes()).decode()),
]


def profile_inputs(centre: Reference, ids: NDArray[np.float32], tokens: ArrayLike) -> NDArray[np.float64]:
    """Standardised log ID [..., scalings × layers]. A missing estimate counts as ordinary."""
    deviation = centre.deviation(ids.reshape(*ids.shape[:-2], -1), tokens)
    return np.nan_to_num(deviation).clip(-_LARGEST_DEVIATION, _LARGEST_DEVIATION)


class ProfileSignal(Record):
    #: Over every range scaling's layers in turn. Unlike the probe's reference, calibration never moves it.
    centre: Reference
    weights: list[float]
    bias: float

    def score(self, features: "Features") -> float:
        return float(profile_inputs(self.centre, features.id, features.tokens) @ self.weights + self.bias)


class TextSignal(Record):
    """A linear score of token states, n-grams or both, over the whole window or its highest-scoring span."""

    #: Blocks in a span; None for the whole window.
    span: int | None = Field(ge=1)
    states: Weights | None
    ngrams: Weights | None
    bias: float

    def scores(self, features: "Features") -> NDArray[np.float64]:
        """The score of each span, by its first block."""
        count = len(features.sizes)
        ones = np.ones(min(self.span or count, count))

        def total(by_block: NDArray) -> NDArray[np.float64]:
            return np.convolve(by_block, ones, mode="valid")

        scores = np.full(count - len(ones) + 1, self.bias)
        if self.states is not None:
            # einsum, because a BLAS call would wake a second thread pool to fight torch's for the cores.
            by_block = np.einsum(
                "bd,d->b", features.states.astype(np.float32), self.states.astype(np.float32)
            )
            scores += total(by_block * features.sizes) / total(features.sizes)
        if self.ngrams is not None:
            blocks, buckets = features.ngrams
            if self.span is None:  # each n-gram counts once, however often it is repeated
                buckets = np.unique(buckets)
                blocks = np.zeros_like(buckets)
            found = total(np.bincount(blocks, minlength=count)).clip(min=1)
            scores += total(np.bincount(blocks, self.ngrams[buckets], count)) / np.sqrt(found)
        return scores


class Mixer(ByLength):
    """A gain for each signal that it reads, and an intercept by window length."""

    gains: dict[str, float]
    baseline: list[float]

    def contributions(self, values: dict[str, float], tokens: int) -> dict[str, float]:
        terms = {name: self.gains.get(name, 0) * value for name, value in values.items()}
        return terms | {BASELINE: float(knot_weights(self.tokens, tokens) @ self.baseline)}


class Judgement(NamedTuple):
    contributions: dict[str, float]
    #: The blocks that look most like an attack.
    first: int
    stop: int

    @property
    def logit(self) -> float:
        return sum(self.contributions.values())


class Head(Record):
    profile: ProfileSignal
    signals: dict[str, TextSignal]
    #: The highest decides. One that reads spans alone keeps benign padding from outvoting an attack.
    mixers: list[Mixer] = Field(min_length=1)
    #: Times log(windows), taken off each window's logit, so that more windows bring no more false alarms.
    window_penalty: float = Field(ge=0)
    threshold: float = Field(gt=0, le=1)

    @model_validator(mode="after")
    def _mixers_fit(self) -> Self:
        for mixer in self.mixers:
            if not mixer.gains.keys() <= {PROFILE, *self.signals} or len(mixer.baseline) != len(mixer.tokens):
                raise ValueError(
                    "mixers need gains for known signals, and a baseline for each of their tokens"
                )
        return self

    def judge(self, features: "Features", windows: int = 1) -> Judgement:
        """Score one window of a text that has `windows` of them."""
        spans = {name: signal.scores(features) for name, signal in self.signals.items()}
        values = {PROFILE: self.profile.score(features)} | {name: float(s.max()) for name, s in spans.items()}
        mixed = [mixer.contributions(values, features.tokens) for mixer in self.mixers]
        contributions = max(mixed, key=lambda terms: sum(terms.values()))
        contributions[BASELINE] -= self.window_penalty * math.log(windows)
        return Judgement(contributions, *self._locate(spans, len(features.sizes)))

    def _locate(self, spans: dict[str, NDArray[np.float64]], blocks: int) -> tuple[int, int]:
        """The best span of the narrowest signal, grown over the neighbours that score nearly as high."""
        widths = {name: signal.span for name, signal in self.signals.items() if signal.span}
        if not widths:
            return 0, blocks
        name = min(widths, key=widths.__getitem__)
        scores = spans[name]
        first = last = int(scores.argmax())
        level = max(scores[first] / 2, 0)
        while first > 0 and scores[first - 1] > level:
            first -= 1
        while last + 1 < len(scores) and scores[last + 1] > level:
            last += 1
        return first, min(last + widths[name], blocks)


def sigmoid(logit: float) -> float:
    return 1 / (1 + math.exp(-max(logit, -700)))


def logit_of(score: float) -> float:
    score = min(max(score, 1e-300), 1 - 1e-16)
    return math.log(score / (1 - score))
