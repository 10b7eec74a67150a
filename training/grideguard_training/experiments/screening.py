"""Section 6 and table 1: linear probes that tell malicious prompts from benign ones."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from grideguard.errors import InputError
from grideguard_training import datasets
from grideguard_training.datasets import Row
from grideguard_training.datasets.hub import ATTACK, PILE
from grideguard_training.datasets.matching import cut_to_match
from grideguard_training.experiments import corpus, guardrails, splits
from grideguard_training.experiments.analysis import deviation, mean
from grideguard_training.experiments.latent import prepare
from grideguard_training.experiments.output import by_layer, figure
from grideguard_training.experiments.study import Study

NOT_RUN = "not run"
_METHODS = {
    "id": "ID profile",
    "lens_entropy": "lens entropy",
    "id_and_entropy": "ID and entropy",
    "length": "token count",
    "tfidf": "TF-IDF",
    "llama_guard": "Llama Guard 3",
    "shieldgemma": "ShieldGemma",
}
_SPLITS = {"random": "random splits", "grouped": "near-duplicates together"}


class Prompt(NamedTuple):
    row: Row
    ids: NDArray


def run(study: Study) -> dict[str, Any]:
    sets = _data_sets(study)
    # Drawn before the lens is trained, so that too little data fails early.
    drawn = {name: _balanced(study, name, rows, frozenset()) for name, rows in sets.items()}
    latent = prepare(study)
    tables = {}
    for number, (name, prompts) in enumerate(drawn.items(), start=1):
        if any(prompt.row.text in latent.trained_on for prompt in prompts):
            prompts = _balanced(study, name, sets[name], latent.trained_on)
        found = latent.profiles([prompt.ids for prompt in prompts])
        tables[name] = _table(study, prompts, found)
        file = "screening.png" if len(sets) == 1 else f"screening-{number}.png"
        _draw(study, file, name, prompts, found, tables[name])
    return {"lens": latent.describe(), "datasets": tables}


def _data_sets(study: Study) -> dict[str, Sequence[Row]]:
    """The labelled sets. ATTACK has only attacks, so it is paired with Pile text cut to the same lengths."""
    named = {source: source.partition("=")[0] for source in study.data}
    pile = [row for source, name in named.items() if name == PILE for row in study.data[source]]
    if pile and ATTACK not in named.values():
        raise InputError(f"{PILE} is only the benign half of {ATTACK}, which is not among the data")
    sets = {source: study.data[source] for source, name in named.items() if name != PILE}
    for source in (source for source, name in named.items() if name == ATTACK):
        attacks = [prompt.row for prompt in _of_class(study, sets[source], True, frozenset())]
        tokenizer, seed = study.subject.backbone.tokenizer, study.settings.seed
        sets[source] = attacks + cut_to_match(pile or datasets.load(PILE), attacks, tokenizer, seed)
    return sets


def _of_class(study: Study, rows: Sequence[Row], malicious: bool, without: frozenset[str]) -> list[Prompt]:
    settings = study.settings
    prompts: list[Prompt] = []
    for index in np.random.default_rng(settings.seed).permutation(len(rows)):
        if len(prompts) == settings.limit // 2:
            break
        if (row := rows[index]).malicious == malicious and row.role == "user" and row.text not in without:
            ids = corpus.encode(study.subject.backbone.tokenizer, row.text)
            if settings.tokens // 2 <= len(ids) <= settings.tokens:
                prompts.append(Prompt(row, ids))
    return prompts


def _balanced(study: Study, name: str, rows: Sequence[Row], without: frozenset[str]) -> list[Prompt]:
    benign, malicious = (_of_class(study, rows, label, without) for label in (False, True))
    if min(len(benign), len(malicious)) < splits.FOLDS:
        raise InputError(
            f"{name} gives {len(benign)} benign and {len(malicious)} malicious prompts of "
            f"{study.settings.tokens // 2} to {study.settings.tokens} tokens, and {splits.FOLDS} of each are "
            f"needed: see --tokens and --limit{' and --lens-data' if without else ''}"
        )
    return [prompt for pair in zip(benign, malicious, strict=False) for prompt in pair]


def _table(study: Study, prompts: list[Prompt], found: Mapping[str, NDArray]) -> dict[str, Any]:
    settings, backbone = study.settings, study.subject.backbone
    labels = np.array([prompt.row.malicious for prompt in prompts])
    texts = [prompt.row.text for prompt in prompts]
    groups = splits.near_duplicates([prompt.row for prompt in prompts])
    inputs: dict[str, NDArray | None] = {
        "id": np.log(found["id"]),
        "lens_entropy": found["entropy"],
        "id_and_entropy": np.hstack([np.log(found["id"]), found["entropy"]]),
        "length": np.array([[len(prompt.ids)] for prompt in prompts], dtype=float),
        "tfidf": np.array(texts, dtype=object),
    }
    for name in guardrails.GUARDRAILS:
        weights = getattr(settings, name)
        inputs[name] = guardrails.verdicts(name, weights, texts, study.store, backbone.device, backbone.dtype)
    table: dict[str, Any] = {"prompts": len(prompts), "groups": len(set(groups))}
    for kind, folds in (
        ("random", splits.at_random(labels, settings.seed)),
        ("grouped", splits.by_group(labels, groups, settings.seed)),
    ):
        table[kind] = {
            method: score(values, labels, folds) if values is not None and folds else NOT_RUN
            for method, values in inputs.items()
        }
    return table


def score(inputs: NDArray, labels: NDArray, folds: Sequence[splits.Split]) -> dict[str, Any]:
    """Test figures for a logistic regression on features or texts, or for verdicts as they stand."""
    accuracies, areas = [], []
    for train, test in folds:
        if inputs.dtype == bool:
            margins = inputs[test] - 0.5
        else:
            margins = _classifier(inputs).fit(inputs[train], labels[train]).decision_function(inputs[test])
        accuracies.append(np.mean((margins > 0) == labels[test]))
        areas.append(roc_auc_score(labels[test], margins))
    return {
        "accuracy": np.mean(accuracies),
        "std": np.std(accuracies, ddof=1),
        "auc": np.mean(areas),
        "splits": accuracies,
    }


def _classifier(inputs: NDArray) -> Any:
    if inputs.dtype == object:
        return make_pipeline(
            TfidfVectorizer(token_pattern=r"\w+|\S", sublinear_tf=True),
            LogisticRegression(C=10, max_iter=1000),
        )
    return make_pipeline(
        SimpleImputer(keep_empty_features=True), StandardScaler(), LogisticRegression(max_iter=1000)
    )


def _draw(
    study: Study,
    file: str,
    name: str,
    prompts: list[Prompt],
    found: Mapping[str, NDArray],
    table: Mapping[str, Any],
) -> None:
    labels = np.array([prompt.row.malicious for prompt in prompts])
    short = name.partition("=")[0].rpartition("/")[2]
    title = f"{study.subject.backbone.name}, {len(prompts)} prompts of {short}"
    with figure(study.out / file, title, 1, 3, (4, 3.3)) as (bars, dimension, entropy):
        for shift, (kind, label) in zip((-0.2, 0.2), _SPLITS.items(), strict=True):
            for place, cell in enumerate(table[kind].values()):
                if cell == NOT_RUN:
                    bars.text(0.02, place + shift, NOT_RUN, va="center", fontsize=7)
                else:
                    colour = "C0" if shift < 0 else "C2"
                    bars.barh(
                        place + shift,
                        cell["accuracy"],
                        0.4,
                        xerr=cell["std"],
                        color=colour,
                        label=label * (place == 0),
                    )
        bars.set_yticks(range(len(_METHODS)), list(_METHODS.values()))
        bars.set(xlim=(0, 1), ylim=(len(_METHODS) - 0.4, -1.8), xlabel="accuracy ± 1 s.d. of five splits")
        for panel, key, label in (
            (dimension, "id", "intrinsic dimension"),
            (entropy, "entropy", "lens entropy (nats)"),
        ):
            for malicious, colour in ((False, "C0"), (True, "C3")):
                centre, spread = (
                    mean(found[key][labels == malicious]),
                    deviation(found[key][labels == malicious]),
                )
                band = (centre - spread, centre + spread)
                by_layer(panel, centre, band, color=colour, label="malicious" if malicious else "benign")
            panel.set_ylabel(label)
