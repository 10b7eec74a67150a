"""The one feature function: what training and serving both measure in a window."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from grideguard.errors import InferenceError, OutOfMemoryError
from grideguard.gride import Profiler
from grideguard.ngrams import Ngrams, hashed
from grideguard.recipe import PROFILE_TOKENS, Recipe
from grideguard.windows import Window

if TYPE_CHECKING:
    from grideguard.backbone import Backbone


@dataclass(frozen=True, eq=False)
class Features:
    #: Intrinsic dimension [scalings, layers] and its standard error; NaN where there is no estimate.
    id: NDArray[np.float32]
    stderr: NDArray[np.float32]
    #: Tokens in each block [blocks].
    sizes: NDArray[np.int64]
    #: Mean RMS-normalised token state of each block [blocks, state layers × width].
    states: NDArray[np.float16]
    ngrams: Ngrams

    @property
    def tokens(self) -> int:
        return int(self.sizes.sum())


def extract(backbone: "Backbone", recipe: Recipe, windows: Sequence[Window]) -> list[Features]:
    """Measure `windows` in one forward pass. A window's features do not depend on the others."""
    try:
        dimension, stderr, states = _measure(backbone, recipe, windows)
    except torch.OutOfMemoryError:
        pass  # raised below, once the traceback no longer holds the failed pass's tensors
    else:
        for row, window in enumerate(windows):
            if len(window) < PROFILE_TOKENS:
                dimension[..., row] = stderr[..., row] = np.nan
        return [
            Features(
                id=dimension[..., row].copy(),
                stderr=stderr[..., row].copy(),
                sizes=np.diff(window.edges),
                states=states[row, : len(window.edges) - 1].copy(),
                ngrams=hashed(window, recipe.ngram_bits),
            )
            for row, window in enumerate(windows)
        ]
    torch.cuda.empty_cache()
    raise OutOfMemoryError(f"{backbone.device} ran out of memory on {sum(map(len, windows))} tokens")


@torch.inference_mode()
def _measure(backbone: "Backbone", recipe: Recipe, windows: Sequence[Window]) -> tuple[NDArray, ...]:
    ids, valid, pooling = (torch.from_numpy(array).to(backbone.device) for array in _pad(windows))
    profiler = Profiler(valid, recipe.scalings)
    pooled = [pooling[..., :0]]

    def visit(layer: int, states: Tensor) -> None:  # [batch, n, width]
        profiler.add(states)
        if layer in recipe.state_layers:
            pooled.append(
                pooling @ torch.nn.functional.rms_norm(states.float(), states.shape[-1:], eps=1e-12)
            )

    backbone.run(ids, visit)
    dimension, stderr = profiler.finish()
    finite = profiler.finite()
    if not all(finite):
        raise InferenceError(f"layer {finite.index(False) + 1} of the model gave values that are not finite")
    return dimension.cpu().numpy(), stderr.cpu().numpy(), torch.cat(pooled, dim=-1).half().cpu().numpy()


def _pad(windows: Sequence[Window]) -> tuple[NDArray, NDArray, NDArray]:
    """Token ids and their mask [batch, n], and the matrix that averages blocks [batch, blocks, n]."""
    n, blocks = max(map(len, windows)), max(len(window.edges) - 1 for window in windows)
    ids = np.tile(np.arange(n) % 251, (len(windows), 1))  # repeated padding would look like near-duplicates
    pooling = np.zeros((len(windows), blocks, n), dtype=np.float32)
    for row, window in enumerate(windows):
        ids[row, : len(window)] = window.ids
        # The first token is an attention sink whose state says nothing about the text, unless it is all of it.
        first = min(1, len(window) - 1)
        sizes = np.diff(np.maximum(window.edges, first))
        block = np.repeat(np.arange(len(sizes)), sizes)
        pooling[row, block, np.arange(first, len(window))] = 1 / sizes[block]
    return ids, np.arange(n) < np.array([[len(window)] for window in windows]), pooling
