"""Fit a probe on labelled prompts and write it as JSON."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from grideguard.errors import InputError
from grideguard_training import datasets
from grideguard_training.commands import options

if TYPE_CHECKING:
    from grideguard.backbone import Backbone
    from grideguard.probe import Probe
    from grideguard_training.datasets import Row


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_data_options(parser, "labelled prompts (`builtin` adds the packaged examples)")
    parser.add_argument("--documents", metavar="FILE|NAME", help="long benign text to splice attacks into")
    add_fitting_options(parser)


def add_fitting_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, required=True, metavar="FILE", help="the probe to write")
    parser.add_argument("--model", default=options.DEFAULT_MODEL, help="a causal LM's hub name or folder")
    parser.add_argument("--revision", help="of a hub model (default: the cached one, else the newest)")
    parser.add_argument("--recipe", choices=["default", "fast", "paper"], default="default")
    parser.add_argument(
        "--false-alarms", type=options.rate, default=0.01, metavar="RATE", help="default: 0.01"
    )
    parser.add_argument(
        "--splices", type=float, default=0.15, help="texts to splice into, per row (default: 0.15)"
    )
    parser.add_argument("--seed", type=int, default=0)
    options.add_device_options(parser)
    options.add_cache_option(parser)


def run(args: argparse.Namespace) -> None:
    options.check_writable(args.out)
    rows = options.load_rows(args)
    documents = datasets.load_documents(args.documents) if args.documents else []
    export(load_backbone(args), rows, documents, args)


def load_backbone(args: argparse.Namespace) -> "Backbone":
    from grideguard.backbone import Backbone
    from grideguard.threads import limit_threads

    limit_threads()
    return Backbone.load(args.model, args.revision, device=args.device, dtype=args.dtype)


def export(
    backbone: "Backbone", rows: Sequence["Row"], documents: Sequence["Row"], args: argparse.Namespace
) -> None:
    from grideguard import selfcheck
    from grideguard_training.fitting.fit import Options, fit

    if not 0 <= args.splices <= 10:
        raise InputError("--splices must be between 0 and 10")
    name = options.probe_name(args.out)
    settings = Options(args.recipe, name, args.false_alarms, args.splices, args.seed, args.cache)
    probe = fit(backbone, rows, [document.text for document in documents], settings)
    selfcheck.verify(probe, backbone)
    probe.save(args.out)
    print(f"Wrote {probe.identity} for {probe.model.name} to {args.out}")
    print_metrics(probe)


def print_metrics(probe: "Probe") -> None:
    from grideguard_training.evaluation.metrics import describe

    for role in probe.heads:
        if role in probe.metrics:
            print(f"Held-out folds, {role} text: {describe(probe.metrics[role]['out_of_fold'])}")
