"""Passing many texts through the model, once each, behind the feature cache."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from numpy.typing import NDArray
from tqdm import tqdm

from grideguard.backbone import Backbone
from grideguard.features import Features, extract
from grideguard.ngrams import Ngrams
from grideguard.probe import FORMAT
from grideguard.recipe import Recipe
from grideguard.windows import Passage, Window, batches, split
from grideguard_training.cache import Store, cache_key, default_cache_dir, model_key

_GPU_BATCH_VALUES = 2**23  # tokens × width


class Measured(NamedTuple):
    passage: Passage
    features: list[Features]


def measure(
    backbone: Backbone, recipe: Recipe, texts: Sequence[str], cache: Path | None = None
) -> list[Measured]:
    """Features of every window of every text. An interrupted run loses at most its last batch."""
    prefix = cache_key(FORMAT, model_key(backbone), recipe.model_dump())
    store = Store((cache or default_cache_dir()) / f"features-{prefix[:16]}.sqlite")
    passages = {text: split(text, backbone.tokenizer, recipe) for text in dict.fromkeys(texts)}
    keys = {w: cache_key(w.text, w.ids.tobytes()) for passage in passages.values() for w in passage.windows}
    features = {key: _unpack(arrays) for key in set(keys.values()) if (arrays := store.get(key))}
    missing: list[Window] = list(
        {key: window for window, key in keys.items() if key not in features}.values()
    )

    budget = recipe.window if backbone.device.type == "cpu" else _GPU_BATCH_VALUES // backbone.width
    work = sum(map(len, missing))
    with tqdm(
        total=work, desc="Reading", unit="tok", unit_scale=True, mininterval=1, disable=not work
    ) as bar:
        # Longest first: a shortage of memory shows at once, and the time left is not underestimated.
        for batch in reversed(list(batches(missing, min(budget, 16 * recipe.window)))):
            windows = [missing[index] for index in batch]
            new = dict(
                zip([keys[window] for window in windows], extract(backbone, recipe, windows), strict=True)
            )
            store.put({key: _pack(value) for key, value in new.items()})
            features |= new
            bar.update(sum(map(len, windows)))
    return [Measured(passages[text], [features[keys[w]] for w in passages[text].windows]) for text in texts]


def _pack(features: Features) -> dict[str, NDArray]:
    return {
        name: getattr(features, name) for name in ("id", "stderr", "sizes", "states")
    } | features.ngrams._asdict()


def _unpack(arrays: dict[str, NDArray]) -> Features:
    return Features(ngrams=Ngrams(arrays.pop("blocks"), arrays.pop("buckets")), **arrays)
