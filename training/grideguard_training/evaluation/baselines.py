"""What a probe has to beat: length alone, TF-IDF, and a published classifier. Each returns margins."""

import json
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import logit
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.pipeline import make_union
from sklearn.preprocessing import SplineTransformer

from grideguard.errors import InputError
from grideguard_training.cache import Store, cache_key, default_cache_dir
from grideguard_training.datasets import Row
from grideguard_training.fitting import corpus
from grideguard_training.fitting.thresholds import threshold_for, typical_benign

PEER = "stackone-defender"
_PEER_BATCH = 500


def length_only(train: Sequence[Row], test: Sequence[Row], rate: float) -> NDArray[np.float64]:
    def lengths(rows: Sequence[Row]) -> NDArray[np.float64]:
        return np.log([[len(row.text)] for row in rows])

    spline = SplineTransformer().fit(lengths(train))
    return _fitted(lambda rows: spline.transform(lengths(rows)), train, test, rate)


def tfidf(train: Sequence[Row], test: Sequence[Row], rate: float) -> NDArray[np.float64]:
    words = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True)
    characters = TfidfVectorizer(analyzer="char", ngram_range=(4, 4), min_df=2, sublinear_tf=True)
    union = make_union(words, characters).fit([row.text for row in train])
    return _fitted(lambda rows: union.transform([row.text for row in rows]), train, test, rate)


def _fitted(
    encode: Callable[[Sequence[Row]], Any], train: Sequence[Row], test: Sequence[Row], rate: float
) -> NDArray[np.float64]:
    """Logistic regression for each role, with the probe's folds and weights, and its rule for the threshold."""
    examples, margins = corpus.from_rows(train, seed=0), np.zeros(len(test))
    for role in {row.role for row in test}:
        own = [i for i, row in enumerate(train) if row.role == role]
        if len({(examples[i].fold, examples[i].malicious) for i in own}) < 2 * corpus.FOLDS:
            own = list(range(len(train)))
        labels, folds, weights = (
            np.array([getattr(examples[i], name) for i in own]) for name in ("malicious", "fold", "weight")
        )
        inputs, model = (
            encode([train[i] for i in own]),
            LogisticRegression(C=10, max_iter=1000, class_weight="balanced"),
        )
        held_out = cross_val_predict(
            model,
            inputs,
            labels,
            cv=PredefinedSplit(folds),
            method="decision_function",
            params={"sample_weight": weights},
        )
        wanted = [i for i, row in enumerate(test) if row.role == role]
        scores = model.fit(inputs, labels, weights).decision_function(encode([test[i] for i in wanted]))
        benign = typical_benign(role, [examples[i] for i in own], rate)
        margins[wanted] = scores - threshold_for(held_out[benign], rate)
    return margins


def peer(python: Path, rows: Sequence[Row], cache: Path | None) -> NDArray[np.float64]:
    """The peer at its own threshold, run by the interpreter of the venv that holds it."""
    store = Store((cache or default_cache_dir()) / "peer.sqlite")
    (version,) = _ask_peer(python, [])
    keys = {row.text: cache_key(version, row.text) for row in rows}
    missing = [text for text, key in keys.items() if store.get(key) is None]
    for start in range(0, len(missing), _PEER_BATCH):
        texts = missing[start : start + _PEER_BATCH]
        answers = _ask_peer(python, texts)[1:]
        store.put({keys[text]: {"score": a["score"]} for text, a in zip(texts, answers, strict=True)})
    scores = np.array([(store.get(keys[row.text]) or {})["score"] for row in rows], dtype=np.float64)
    return logit(scores.clip(1e-12, 1 - 1e-12)) - logit(version["threshold"])


def _ask_peer(python: Path, texts: Sequence[str]) -> list[dict[str, Any]]:
    command = [str(python), "-I", str(Path(__file__).with_name("peer_worker.py"))]
    done = subprocess.run(
        command, input="".join(f"{json.dumps(t)}\n" for t in texts), capture_output=True, text=True
    )
    if done.returncode:
        raise InputError(f"{PEER} failed under {python}: {done.stderr.strip().rpartition(chr(10))[2]}")
    return [json.loads(line) for line in done.stdout.splitlines()]
