"""A text signal as linear maps over a whole sample, mirroring `TextSignal.scores`."""

import warnings
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import sparse
from torch import Tensor

from grideguard_training.fitting.sample import Sample

_CHUNK_VALUES = 2**26
_SPARE_BYTES = 3 * 2**30  # for the n-grams and the optimiser


class _Apply(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, weights: Tensor, linear: "Linear") -> Tensor:
        context.linear = linear
        return linear.forward(weights.contiguous())

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return context.linear.transposed(gradient.contiguous()), None


class Linear(NamedTuple):
    """A fixed matrix, given by its products, since it is too large for autograd to copy or transpose."""

    forward: Callable[[Tensor], Tensor]
    transposed: Callable[[Tensor], Tensor]

    def __call__(self, weights: Tensor) -> Tensor:
        return _Apply.apply(weights, self)


class Inputs(NamedTuple):
    """Scores are `apply(weights)`. The exported weights are `weights * scale`, at `columns` of `size`."""

    apply: Callable[[Tensor], Tensor]
    scale: Tensor
    centre: Tensor
    columns: NDArray[np.int64]
    size: int


class Spans(NamedTuple):
    members: sparse.csr_array  # [spans, blocks]
    window: NDArray[np.int64]
    #: Whether training may credit the span with its window's label.
    eligible: NDArray[np.bool_]


class Design:
    def __init__(self, sample: Sample, ngram_bits: int, device: torch.device) -> None:
        self.sample, self.device, self._buckets = sample, _roomy(device, sample), 2**ngram_bits
        self._blocks = np.array([len(features.sizes) for features in sample.features])
        self._first = np.cumsum(self._blocks) - self._blocks

    def tensor(self, array: NDArray) -> Tensor:
        return torch.as_tensor(array, device=self.device)

    def spans(self, width: int | None) -> Spans:
        widths = self._blocks if width is None else self._blocks.clip(max=width)
        counts = self._blocks - widths + 1
        window = np.repeat(np.arange(len(counts)), counts)
        first = self._first[window] + _steps(counts)
        sizes = widths[window]
        members = sparse.csr_array(
            (
                np.ones(sizes.sum(), np.float32),
                np.repeat(first, sizes) + _steps(sizes),
                np.append(0, sizes.cumsum()),
            )
        )
        covered = members @ np.concatenate(self.sample.suspect)
        return Spans(
            members, window, covered == np.maximum.reduceat(covered, np.cumsum(counts) - counts)[window]
        )

    def states(self, spans: Spans, whole: bool) -> Inputs:
        if whole:
            means = np.stack([f.sizes.astype(np.float32) @ f.states / f.tokens for f in self.sample.features])
            matrix, average = self.tensor(means), None
        else:
            weighted = spans.members * np.concatenate([features.sizes for features in self.sample.features])
            matrix, average = self._states, self._sparse(weighted / weighted.sum(axis=1)[:, None])
        std, centre = torch.std_mean(matrix[:: 1 + len(matrix) // 30_000].float(), dim=0)
        scale = 1 / (std + 0.1 * std.median() + 1e-6)
        rows = _CHUNK_VALUES // matrix.shape[1]  # blocks are held in float16 and widened a chunk at a time
        dense = Linear(
            lambda w: torch.cat([chunk.float() @ w for chunk in matrix.split(rows)]),
            lambda g: torch.stack(
                [
                    chunk.float().T @ part
                    for chunk, part in zip(matrix.split(rows), g.split(rows), strict=True)
                ]
            ).sum(0),
        )

        def apply(weights: Tensor) -> Tensor:
            weights = weights * scale[:, None]
            scores = dense(weights) - centre @ weights
            return scores if average is None else average(scores)

        return Inputs(apply, scale, centre, np.arange(len(scale)), len(scale))

    def ngrams(self, spans: Spans, whole: bool) -> Inputs:
        in_window = self._ngrams_by_window
        frequency = in_window.sum(axis=0)
        columns = np.flatnonzero(frequency >= 2)
        scale = self.tensor((np.log(in_window.shape[0] / frequency[columns]) + 1).astype(np.float32) / 5)
        counts, members = (
            (in_window, sparse.eye_array(in_window.shape[0])) if whole else (self._ngrams, spans.members)
        )
        found = members @ counts.sum(axis=1)
        total, lookup = (
            self._sparse(members / np.sqrt(found.clip(min=1))[:, None]),
            self._sparse(counts[:, columns]),
        )
        return Inputs(lambda w: total(lookup(w * scale[:, None])), scale, 0 * scale, columns, self._buckets)

    @cached_property
    def _states(self) -> Tensor:
        return self.tensor(np.concatenate([features.states for features in self.sample.features]))

    @cached_property
    def _ngrams(self) -> sparse.csr_array:
        counts = np.concatenate(
            [np.bincount(f.ngrams.blocks, minlength=len(f.sizes)) for f in self.sample.features]
        )
        buckets = np.concatenate([features.ngrams.buckets for features in self.sample.features])
        entries = np.ones(len(buckets), np.float32), buckets, np.append(0, counts.cumsum())
        return sparse.csr_array(entries, shape=(len(counts), self._buckets))

    @cached_property
    def _ngrams_by_window(self) -> sparse.csr_array:
        return (self.spans(None).members @ self._ngrams).sign()

    def _sparse(self, matrix: sparse.sparray) -> Linear:
        def convert(csr: sparse.csr_array) -> Tensor:
            arrays = csr.indptr.astype(np.int32), csr.indices.astype(np.int32), csr.data.astype(np.float32)
            rows, columns, values = map(self.tensor, arrays)
            with warnings.catch_warnings(action="ignore", category=UserWarning):  # "CSR support is in beta"
                return torch.sparse_csr_tensor(rows, columns, values, csr.shape, check_invariants=False)

        return Linear(convert(matrix.tocsr()).matmul, convert(matrix.T.tocsr()).matmul)


def _roomy(device: torch.device, sample: Sample) -> torch.device:
    """`device`, or the CPU if the sample does not fit there beside the model."""
    if device.type != "cuda":
        return device
    torch.cuda.empty_cache()
    needed = _SPARE_BYTES + 1.5 * sum(features.states.nbytes for features in sample.features)
    return device if torch.cuda.mem_get_info(device)[0] > needed else torch.device("cpu")


def _steps(counts: NDArray[np.int64]) -> NDArray[np.int64]:
    """0 to count − 1 for each count in turn."""
    return np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
