"""Options that several commands share."""

import argparse
import os
import re
from collections.abc import Sequence
from pathlib import Path

import grideguard
from grideguard.errors import InputError
from grideguard_training import datasets

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def positive_int(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of at least 1")
    return int(text)


def rate(text: str) -> float:
    """A false-alarm rate, as 0.01 or 1%."""
    try:
        value = float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        value = 0
    if not 0 < value < 0.5:
        raise argparse.ArgumentTypeError(f"{text!r} is not a rate between 0 and 0.5, such as 0.01 or 1%")
    return value


def add_device_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--device", default=os.environ.get("GRIDEGUARD_DEVICE") or "auto", help="auto, cpu, cuda, cuda:1, ..."
    )
    parser.add_argument(
        "--dtype",
        default=os.environ.get("GRIDEGUARD_DTYPE") or "auto",
        help="auto, float32, bfloat16 or float16",
    )


def add_cache_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--cache",
        type=Path,
        help="folder of the feature cache (default: $GRIDEGUARD_CACHE or ~/.cache/grideguard)",
    )


def add_data_options(parser: argparse.ArgumentParser, what: str) -> None:
    parser.add_argument(
        "--data",
        action="extend",
        nargs="+",
        required=True,
        metavar="FILE|NAME",
        help=f"{what}: CSV, TSV, JSON, JSON Lines or Parquet files, or hub data sets",
    )
    parser.add_argument("--text-column", help="if it has none of the usual names")
    parser.add_argument("--label-column", help="if it has none of the usual names")


def load_rows(
    args: argparse.Namespace, labelled: bool = True, sources: Sequence[str] = ()
) -> list[datasets.Row]:
    names = {"text_column": args.text_column, "label_column": args.label_column}
    return [
        row for source in sources or args.data for row in datasets.load(source, labelled=labelled, **names)
    ]


def add_probe_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--probe", default="default", metavar="NAME|FILE", help="default, fast, paper or a file"
    )
    parser.add_argument("--model", metavar="FOLDER", help="a local copy of the probe's model")
    add_device_options(parser)
    add_cache_option(parser)


def load_screener(args: argparse.Namespace) -> "grideguard.Screener":
    return grideguard.Screener.load(args.probe, model=args.model, device=args.device, dtype=args.dtype)


def probe_name(file: Path) -> str:
    return re.sub(r"[^\w.-]", "-", file.stem)


def check_writable(file: Path) -> None:
    """Fail now, rather than after hours of work."""
    if file.is_dir():
        raise InputError(f"{file} is a folder; give the path of a file")
    file.parent.mkdir(parents=True, exist_ok=True)
    if not os.access(file.parent, os.W_OK):
        raise InputError(f"the folder {file.parent} is not writable")
