"""Fit a probe for any model from public hub data sets, unless it exists already."""

import argparse
from pathlib import Path

from grideguard.errors import InputError, ProbeError
from grideguard_training import datasets
from grideguard_training.commands import fit, options


def configure(parser: argparse.ArgumentParser) -> None:
    fit.add_fitting_options(parser)
    parser.add_argument(
        "--extra",
        action="extend",
        nargs="+",
        default=[],
        metavar="FILE|FOLDER",
        help="your own labelled prompts",
    )
    parser.add_argument(
        "--limit",
        type=options.positive_int,
        default=1500,
        help="rows of each label from each set (default: 1500)",
    )
    parser.add_argument(
        "--local", action="append", default=[], metavar="NAME=FILE", help="read this hub data set from a file"
    )


def run(args: argparse.Namespace) -> None:
    from grideguard.probe import Probe
    from grideguard_training.datasets.public import public_rows

    if args.out.is_file():
        probe = Probe.load(args.out)
        if probe.model.name not in (args.model, str(Path(args.model).expanduser().resolve())):
            raise ProbeError(
                f"{args.out} is for {probe.model.name}, not {args.model}. Remove it, or change --out"
            )
        print(f"Reusing {probe.identity} from {args.out}. Remove that file to fit again.")
        fit.print_metrics(probe)
        return
    options.check_writable(args.out)
    own = [row for source in args.extra if not _unused_folder(Path(source)) for row in datasets.load(source)]
    if any("=" not in entry for entry in args.local):
        raise InputError("--local takes NAME=FILE")
    backbone = fit.load_backbone(args)
    local = dict(entry.split("=", 1) for entry in args.local)
    rows, documents = public_rows(backbone.tokenizer, args.limit, args.seed, local)
    fit.export(backbone, rows + datasets.load(datasets.BUILTIN) + own, documents, args)


def _unused_folder(path: Path) -> bool:
    """Containers always name the folder for the user's files, whether or not any are there."""
    unused = not datasets.data_files(path) if path.is_dir() else not (path.exists() or path.suffix)
    if unused := unused and (path.is_absolute() or path.exists()):
        print(f"No files of your own in {path}.")
    return unused
