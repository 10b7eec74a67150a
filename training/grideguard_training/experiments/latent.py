"""A study's lens, and the entropy of a prompt's latent predictions under it."""

import hashlib
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from tqdm import tqdm

from grideguard.errors import InputError
from grideguard_training import datasets
from grideguard_training.experiments import corpus, tuned_lens
from grideguard_training.experiments.estimators import dimensions
from grideguard_training.experiments.study import Study
from grideguard_training.experiments.subject import entropy
from grideguard_training.experiments.tuned_lens import Lens

_TEXTS = 64  # most texts that a lens is trained on
_SHORTEST = 16
_BYTES = 2**31  # of hidden states held for training


@dataclass(frozen=True)
class Latent:
    study: Study
    lens: Lens
    #: What the lens was trained on, which must not be measured.
    trained_on: frozenset[str]

    def describe(self) -> dict[str, Any]:
        settings = self.study.settings
        training = {"texts": len(self.trained_on), "steps": settings.lens_steps} if self.trained_on else {}
        return {"source": settings.lens, "positions": settings.positions, **training}

    def profiles(self, prompts: list[NDArray]) -> dict[str, NDArray]:
        """`id` by GRIDE and `entropy` by equation 14, each [prompts, layers]."""
        return self.study.measure("lens entropy", prompts, self._profiles, *self._identity())

    def losses(self, prompts: list[NDArray]) -> dict[str, NDArray]:
        """Equation 12's loss [prompts, layers − 1] for `tuned_lens` and the untranslated `logit_lens`."""
        return self.study.measure("lens loss", prompts, self._losses, *self._identity())

    def _identity(self) -> tuple[str, int, int]:
        digest = hashlib.sha256()
        for translator in (*self.lens.weight, self.lens.bias):
            digest.update(translator.cpu().numpy().tobytes())
        return digest.hexdigest(), self.study.settings.positions, self.study.settings.seed

    def _profiles(self, ids: NDArray) -> dict[str, Tensor]:
        subject, (weight, bias) = self.study.subject, self.lens
        layers = subject.states(ids)
        states = _sample(layers, self.study.settings.positions, self.study.settings.seed)
        entropies = [
            entropy(tuned_lens.predict(subject, states[group], weight[group], bias[group])).mean(-1)
            for group in tuned_lens.layer_groups(subject, states.shape[1])
        ]
        entropies.append(entropy(subject.log_probabilities(states[-1:])).mean(-1))
        return {"id": dimensions(layers, [4], local=False)["gride_4"], "entropy": torch.cat(entropies)}

    def _losses(self, ids: NDArray) -> dict[str, Tensor]:
        subject = self.study.subject
        states = _sample(subject.states(ids), self.study.settings.positions, self.study.settings.seed)
        target = subject.log_probabilities(states[-1])

        def losses(weight: Tensor, bias: Tensor) -> Tensor:
            groups = tuned_lens.layer_groups(subject, states.shape[1])
            predictions = (tuned_lens.predict(subject, states[g], weight[g], bias[g]) for g in groups)
            return torch.cat([tuned_lens.divergence(target, predicted) for predicted in predictions])

        return {"tuned_lens": losses(*self.lens), "logit_lens": losses(*map(torch.zeros_like, self.lens))}


def prepare(study: Study) -> Latent:
    """Load the study's lens, or train it unless the cache holds it."""
    settings, subject = study.settings, study.subject
    if subject.backbone.layers < 2:
        raise InputError("a lens needs a model with at least two layers")
    if settings.lens != "train":
        return Latent(study, tuned_lens.load(settings.lens, subject), frozenset())
    texts = _training_texts(study)
    key = study.key("lens", list(texts.values()), settings.lens_steps, settings.positions, settings.seed)
    if (arrays := study.store.get(key)) is None:
        token_bytes = subject.backbone.layers * subject.backbone.width * subject.backbone.dtype.itemsize
        each = -(-min(settings.lens_steps * settings.positions, _BYTES // token_bytes) // len(texts))
        progress = tqdm(texts.values(), desc="states for the lens", unit="text", mininterval=1)
        states = torch.cat([_sample(subject.states(ids), each, settings.seed) for ids in progress], dim=1)
        lens = tuned_lens.train(subject, states, settings.lens_steps, settings.positions, settings.seed)
        arrays = {name: part.cpu().numpy() for name, part in lens._asdict().items()}
        study.store.put({key: arrays})
    lens = Lens(**{name: torch.tensor(array, device=subject.device) for name, array in arrays.items()})
    return Latent(study, lens, frozenset(texts))


def _training_texts(study: Study) -> dict[str, NDArray]:
    """From `--lens-data`, or else at most a quarter of the data: the rows that would be measured last."""
    settings = study.settings
    rows = datasets.load(settings.lens_data, labelled=False) if settings.lens_data else study.rows
    wanted = _TEXTS if settings.lens_data else min(_TEXTS, max(1, len(rows) // 4))
    texts = {}
    for row in np.random.default_rng(settings.seed).permutation(len(rows))[::-1]:
        ids = corpus.encode(study.subject.backbone.tokenizer, rows[row].text)[: settings.tokens]
        if len(ids) >= _SHORTEST and (settings.lens_data or row != settings.prompt):
            texts[rows[row].text] = ids
        if len(texts) == wanted:
            break
    if not texts:
        raise InputError(f"no text of at least {_SHORTEST} tokens to train the lens on: see --lens-data")
    return texts


def _sample(layers: list[Tensor], count: int, seed: int) -> Tensor:
    """States [layers, count, width] at seeded positions. The first, an attention sink, is drawn last."""
    n = len(layers[0])
    chosen = np.append(1 + np.random.default_rng([seed, n]).permutation(n - 1), 0)[:count]
    return torch.stack(layers)[:, torch.as_tensor(chosen, device=layers[0].device)]
