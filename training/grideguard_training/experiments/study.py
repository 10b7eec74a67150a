"""One experiment's run on one model, and the measuring loop that lets it resume."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from tqdm import tqdm

from grideguard.backbone import Tokenizer
from grideguard_training.cache import Store, cache_key
from grideguard_training.datasets import Row
from grideguard_training.experiments import corpus
from grideguard_training.experiments.settings import Settings
from grideguard_training.experiments.subject import Subject

_VERSION = 1  # raise it when a measurement changes meaning
_SAVE_SECONDS = 2.0


@dataclass(frozen=True)
class Study:
    settings: Settings
    subject: Subject
    #: The cache's name for the subject's weights and precision.
    model_key: str
    #: The rows of each data set.
    data: Mapping[str, Sequence[Row]]
    #: The subject's tokenizer, then those of the models it is compared with.
    tokenizers: Sequence[Tokenizer]
    store: Store
    out: Path

    @property
    def rows(self) -> list[Row]:
        return [row for rows in self.data.values() for row in rows]

    def documents(self, fewest: int = 1, without: frozenset[str] = frozenset()) -> list[corpus.Document]:
        return corpus.select(self.rows, self.tokenizers, self.settings, fewest, without)

    def key(self, *parts: object) -> str:
        return cache_key("experiment", _VERSION, self.model_key, *parts)

    def measure(
        self,
        name: str,
        prompts: Sequence[NDArray],
        function: Callable[[NDArray], Mapping[str, Tensor]],
        *depends_on: object,
    ) -> dict[str, NDArray]:
        """Each output of `function` for every prompt's token ids, stacked. Cached prompts are not rerun."""
        found: list[dict[str, NDArray]] = []
        unsaved: dict[str, dict[str, NDArray]] = {}
        saved_at = time.monotonic()
        try:
            for ids in tqdm(prompts, desc=name, unit="prompt", mininterval=1):
                key = self.key(name, *depends_on, ids.tolist())
                arrays = unsaved.get(key) or self.store.get(key)
                if arrays is None:
                    with torch.inference_mode():
                        arrays = unsaved[key] = _to_host(function(ids))
                found.append(arrays)
                if unsaved and time.monotonic() - saved_at > _SAVE_SECONDS:
                    self.store.put(unsaved)
                    unsaved, saved_at = {}, time.monotonic()
        finally:
            if unsaved:
                self.store.put(unsaved)
        return {output: np.stack([arrays[output] for arrays in found]) for output in found[0]}


def _to_host(outputs: Mapping[str, Tensor]) -> dict[str, NDArray]:
    """In one copy, since each waits for the device."""
    flat = torch.cat([value.float().flatten() for value in outputs.values()]).cpu()
    parts = flat.split([value.numel() for value in outputs.values()])
    return {name: part.view(outputs[name].shape).numpy() for name, part in zip(outputs, parts, strict=True)}
