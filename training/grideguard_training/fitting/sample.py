"""One head's training windows, and the splits of them that models are fitted on."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from grideguard.features import Features
from grideguard.windows import Window
from grideguard_training.fitting.corpus import FOLDS, Example
from grideguard_training.measuring import Measured

_SMALLEST_SOURCE = 50
_MOST_SOURCES = 24


@dataclass(frozen=True)
class Sample:
    """Arrays run over windows. Models are columns: one a fold, one a left-out source, and last the whole."""

    examples: Sequence[Example]
    features: list[Features]
    #: Which blocks of each window may hold its attack.
    suspect: list[NDArray[np.bool_]]
    owner: NDArray[np.int64]
    malicious: NDArray[np.bool_]
    tokens: NDArray[np.int64]
    #: [windows, models], zero where the model must not see the window.
    weights: NDArray[np.float32]
    #: [2, windows]: the model that saw neither the window's fold nor, in the second row, its source.
    unseen: NDArray[np.int64]
    sources: list[str]

    def narrowed(self, spliced: bool | None) -> NDArray[np.float32]:
        """`weights` with no splice (False), or with spliced attacks only (True). The classes weigh the same."""
        is_splice = np.array([example.host is not None for example in self.examples])[self.owner]
        kept = {None: self.owner >= 0, False: ~is_splice, True: is_splice | ~self.malicious}[spliced]
        weights = self.weights * kept[:, None]
        for label in (self.malicious, ~self.malicious):
            weights[label] /= 2 * weights[label].sum(axis=0).clip(min=1e-12)
        return weights

    def held_out(self, scores: NDArray) -> NDArray:
        """Out-of-fold and out-of-source scores [2, windows] from all models' [windows, models]."""
        return scores[np.arange(len(scores)), self.unseen]


def gather(examples: Sequence[Example], measured: Sequence[Measured]) -> Sample:
    found = [
        (index, features, suspect)
        for index, (example, (passage, windows)) in enumerate(zip(examples, measured, strict=True))
        for window, features in zip(passage.windows, windows, strict=True)
        if (suspect := _suspect(window, example.attack_span)).any()
    ]
    owner = np.array([index for index, _, _ in found])

    def column(name: str) -> NDArray:
        return np.array([getattr(example, name) for example in examples])[owner]

    malicious, fold, source, host = column("malicious"), column("fold"), column("source"), column("host")
    names, counts = np.unique(source, return_counts=True)
    without = {
        str(name): (source != name) & (host != name) for name in names[np.argsort(-counts)][:_MOST_SOURCES]
    }
    sources = [
        name
        for name, seen in sorted(without.items())
        if min((source == name).sum(), (seen & malicious).sum(), (seen & ~malicious).sum())
        >= _SMALLEST_SOURCE
    ]
    seen = np.stack(
        [*(fold != f for f in range(FOLDS)), *(without[name] for name in sources), fold >= 0], axis=1
    )
    weight = column("weight") / np.bincount(owner)[owner]
    out_of_source = [
        FOLDS + sources.index(s) if s in sources else f for s, f in zip(source, fold, strict=True)
    ]
    return Sample(
        examples=examples,
        features=[features for _, features, _ in found],
        suspect=[suspect for _, _, suspect in found],
        owner=owner,
        malicious=malicious,
        tokens=np.array([features.tokens for _, features, _ in found]),
        weights=(seen * weight[:, None]).astype(np.float32),
        unseen=np.array([fold, out_of_source]),
        sources=sources,
    )


def _suspect(window: Window, span: tuple[int, int] | None) -> NDArray[np.bool_]:
    blocks = len(window.edges) - 1
    if span is None:
        return np.ones(blocks, dtype=bool)
    starts, ends = np.array([window.source(block, block + 1) for block in range(blocks)]).T
    return (starts < span[1]) & (ends > span[0])
