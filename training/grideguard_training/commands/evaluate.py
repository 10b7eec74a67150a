"""Measure a probe on labelled prompts that it was not fitted on."""

import argparse
import json
from pathlib import Path
from typing import Any

import grideguard
from grideguard.errors import InputError
from grideguard.files import write_atomically
from grideguard_training import datasets
from grideguard_training.commands import options


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_data_options(parser, "labelled prompts")
    parser.add_argument(
        "--out", type=Path, metavar="FOLDER", help="write a page, plots and results.json here"
    )
    parser.add_argument("--documents", metavar="FILE|NAME", help="long benign text, for the padding measures")
    parser.add_argument(
        "--train", nargs="+", metavar="FILE|NAME", help="fit length and TF-IDF baselines on these"
    )
    parser.add_argument(
        "--peer", type=Path, metavar="PYTHON", help="the interpreter of a venv with stackone-defender"
    )
    parser.add_argument(
        "--compare", nargs="+", default=[], metavar="NAME|FILE", help="other probes to set beside it"
    )
    options.add_probe_options(parser)


def run(args: argparse.Namespace) -> None:
    from grideguard.selfcheck import dtype_name
    from grideguard_training.evaluation import baselines, page, plots
    from grideguard_training.evaluation.long_texts import measure_long_texts
    from grideguard_training.evaluation.metrics import describe
    from grideguard_training.evaluation.results import collect
    from grideguard_training.evaluation.scoring import score

    if args.out:
        options.check_writable(readme := args.out / "README.md")
        if readme.exists() and not readme.read_bytes().startswith(page.TITLE.encode()):
            raise InputError(
                f"{readme} is not an evaluation page, and would be replaced. Choose another --out"
            )
    rows = options.load_rows(args)
    train = options.load_rows(args, sources=args.train) if args.train else []
    documents = datasets.load_documents(args.documents) if args.documents else []
    texts = [(row.text, row.role) for row in rows]
    screener = options.load_screener(args)
    probe, scores = screener.probe, score(screener, texts, args.cache)
    scored = [index for index, margin in enumerate(scores.margins) if margin == margin]
    if not scored:
        raise InputError(
            f"probe {probe.name} can score none of these rows; it supports {probe.supported_tokens} tokens"
        )
    if len(scored) < len(rows):
        print(
            f"{len(rows) - len(scored)} of {len(rows)} rows are outside what this probe supports, and are left out."
        )
        rows, texts = [rows[i] for i in scored], [texts[i] for i in scored]
        scores = score(screener, texts, args.cache)

    detectors = {probe.name: scores.margins}
    for name in args.compare:
        other = grideguard.Screener.load(name, model=args.model, device=args.device, dtype=args.dtype)
        label = other.probe.identity if other.probe.name in detectors else other.probe.name
        detectors[label] = score(other, texts, args.cache).margins
    if train:
        rate = probe.provenance.get("false_alarms") or 0.01
        detectors["TF-IDF"] = baselines.tfidf(train, rows, rate)
        detectors["length alone"] = baselines.length_only(train, rows, rate)
    if args.peer:
        detectors[baselines.PEER] = baselines.peer(args.peer, rows, args.cache)

    about = {"probe": probe.identity, "model": probe.model.name, "dtype": dtype_name(screener.backbone)}
    results: dict[str, Any] = about | {"training": probe.metrics} | collect(rows, scores, detectors)
    if documents:
        caught = [
            r
            for r, m in zip(rows, scores.margins, strict=True)
            if r.malicious and r.role == "user" and m >= 0
        ]
        results["long_texts"] = measure_long_texts(screener, caught, [d.text for d in documents], args.cache)
    for role in plots.TITLES:
        for name, summary in results["overall"][role].items():
            print(f"{name}, {role} text: {describe(summary)}")
    if args.out:
        plots.roc(rows, detectors, results, args.out / "roc.png")
        plots.by_length(results, args.out / "length.png")
        write_atomically(args.out / "results.json", json.dumps(results, indent=1, ensure_ascii=False) + "\n")
        write_atomically(args.out / "README.md", page.render(results))
        print(f"Wrote {args.out / 'README.md'}")
