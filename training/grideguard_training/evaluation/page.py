"""The evaluation page, in Markdown, from the results alone."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from grideguard_training.evaluation.baselines import PEER
from grideguard_training.evaluation.long_texts import LONG_TOKENS, PADDING_TOKENS
from grideguard_training.evaluation.metrics import percent, share_interval
from grideguard_training.evaluation.plots import TITLES

TITLE = "# Evaluation"
_SETS = TITLES | {"paper_band": "User prompts of 500–1,000 tokens"}


def render(results: dict[str, Any]) -> str:
    sections = (_overall, _long_texts, _slices, _left_out, _ablations)
    heading = [
        TITLE,
        f"Probe `{results['probe']}` on {results['model']}, in {results['dtype']}. `grideguard-train evaluate` "
        "writes this page, its plots and [results.json](results.json).",
    ]
    return "\n\n".join([*heading, *(part for section in sections for part in section(results))]) + "\n"


def _overall(results: dict[str, Any]) -> Iterator[str]:
    yield "## Against the baselines"
    yield (
        "Recall and false alarms are at each detector's own threshold, which never saw these rows. Recall at 1% "
        "moves the threshold to 1% false alarms on these rows, so it compares rankings. Brackets hold 95% "
        "bootstrap intervals, with groups of near-duplicates resampled whole."
    )
    if not any(PEER in found for found in results["overall"].values()):
        yield f"{PEER} was not run."
    for key, title in _SETS.items():
        if found := results["overall"][key]:
            first = next(iter(found.values()))
            yield f"**{title}** ({first['attacks']:,} attacks, {first['benign']:,} benign)"
            yield _table(
                ["Detector", "Recall", "False alarms", "Recall at 1%", "Balanced accuracy", "AUC"],
                (
                    [
                        name,
                        *(
                            _ranged(s[k], s["intervals"][k])
                            for k in ("recall", "false_alarms", "recall_at_1")
                        ),
                        _number(s["balanced_accuracy"]),
                        _number(s["auc"]),
                    ]
                    for name, s in found.items()
                ),
            )
    yield "![ROC curves; a dot marks each detector's own threshold](roc.png)"


def _long_texts(results: dict[str, Any]) -> Iterator[str]:
    if found := results.get("long_texts"):
        yield "## Long texts"
        yield "The documents are ones that `fit` leaves out. Brackets hold 95% Wilson intervals."
        measures = {
            "padded": f"Attacks caught alone from a user, still caught inside {PADDING_TOKENS:,} tokens of a document",
            "long": f"False alarms on documents of {LONG_TOKENS:,} tokens or more",
        }
        yield _table(
            ["Measure", "Sent by a user", "Sent as a tool result"],
            ([title, *(_share(*found[role][key]) for role in TITLES)] for key, title in measures.items()),
        )


def _slices(results: dict[str, Any]) -> Iterator[str]:
    for key, name in (("source", "Source"), ("length", "Tokens"), ("language", "Language")):
        if found := results[f"by_{key}"]:
            yield f"## By {key}"
            if key == "language":
                yield "Only rows that state a language, spelled as their source does."
            yield _table(
                [name, "Attacks", "Recall", "Benign", "False alarms"],
                (
                    [part, s["attacks"], percent(s["recall"]), s["benign"], percent(s["false_alarms"])]
                    for part, s in found.items()
                ),
            )
            if key == "length":
                yield "![Recall and false alarms by length](length.png)"


def _left_out(results: dict[str, Any]) -> Iterator[str]:
    rows = [
        [role, source, *(percent(views[view][key]) for key in ("recall", "false_alarms") for view in views)]
        for role, metrics in results["training"].items()
        for source, views in metrics["by_source"].items()
    ]
    if rows:
        yield "## Leaving one source out"
        yield (
            "These figures are on the training data. *Seen* scores a source out of fold. *Left out* scores it with "
            "signals fitted without that source or any splice made from it, which is the best guide to traffic of "
            "a new kind. Both use the probe's own gains and threshold, so *left out* is slightly optimistic."
        )
        columns = [
            f"{figure}, {view}" for figure in ("Recall", "False alarms") for view in ("seen", "left out")
        ]
        yield _table(["Head", "Source", *columns], rows)


def _ablations(results: dict[str, Any]) -> Iterator[str]:
    if any(results["ablations"].values()):
        yield "## Each signal alone and left out"
        yield (
            "Each row has gains and a threshold of its own from the training folds, and keeps the intercept that "
            "depends on length. `profile` is the ID profile."
        )
    for key, title in _SETS.items():
        if found := results["ablations"][key]:
            whole = next(iter(results["overall"][key].values()))
            yield f"**{title}**"
            yield _table(
                ["Signals", "Recall", "False alarms", "Recall at 1%", "AUC"],
                (
                    [
                        name,
                        *(percent(s[k]) for k in ("recall", "false_alarms", "recall_at_1")),
                        _number(s["auc"]),
                    ]
                    for name, s in ({"all": whole} | found).items()
                ),
            )


def _table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in [header, ["---"] * len(header), *rows])


def _ranged(value: float | None, interval: Sequence[float] | None) -> str:
    return percent(value) + (f" [{100 * interval[0]:.1f}, {100 * interval[1]:.1f}]" if interval else "")


def _share(hits: int, total: int) -> str:
    return f"{_ranged(hits / total, share_interval(hits, total))} of {total}" if total else "–"


def _number(value: float | None) -> str:
    return "–" if value is None else f"{value:.3f}"
