"""Rerun an experiment of "The Intrinsic Dimension of Prompts" on any model."""

import argparse
from dataclasses import fields
from pathlib import Path
from typing import Any

from grideguard.errors import InputError
from grideguard_training.commands.options import (
    DEFAULT_MODEL,
    add_cache_option,
    add_device_options,
    positive_int,
)
from grideguard_training.experiments.settings import EXPERIMENTS, PRESETS, Settings


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("experiment", choices=EXPERIMENTS)
    add("--out", type=Path, required=True, metavar="DIR", help="where results.json and the figures go")
    add(
        "--preset", choices=PRESETS, default="small", help="paper: its models, data and sizes; flags override"
    )
    add("--model", dest="models", action="append", metavar="M", help=f"may repeat (default: {DEFAULT_MODEL})")
    add(
        "--data", action="append", metavar="FILE|NAME", help="may repeat (default: the paper's, from the hub)"
    )
    add("--limit", type=positive_int, metavar="N", help="most documents; for screening, prompts a data set")
    add(
        "--tokens",
        type=positive_int,
        metavar="N",
        help="document length (1024); screening keeps N/2 to N (1000)",
    )
    add("--seed", type=int, help="default: 0")
    add("--prompt", type=int, metavar="ROW", help="the row, from 0, that single-prompt figures show")
    add_cache_option(parser)
    add_device_options(parser)

    add = parser.add_argument_group("shuffle and dataset-level").add_argument
    add("--permutations", type=positive_int, metavar="N", help="full shuffles of each of six prompts (2)")
    add("--windows", type=positive_int, metavar="N", help="20-token sequences from each document (8)")

    add = parser.add_argument_group("lens and screening").add_argument
    add("--lens", metavar="train|hub|DIR", help="train a lens (default), or load a published one")
    add("--lens-data", metavar="FILE|NAME", help="text to train on (default: rows set aside from --data)")
    add("--lens-steps", type=positive_int, metavar="N", help="training steps (100)")
    add("--positions", type=positive_int, metavar="N", help="sampled for each prompt and training step (64)")
    add("--llama-guard", metavar="M", help="Llama Guard 3 weights (default: the 8B model, if downloaded)")
    add("--shieldgemma", metavar="M", help="ShieldGemma weights (default: the 9B model, if downloaded)")


def resolve(args: argparse.Namespace) -> Settings:
    """The preset's settings, under those that were given as flags."""
    given = {f.name: value for f in fields(Settings) if (value := getattr(args, f.name)) is not None}
    chosen: dict[str, Any] = {"models": (DEFAULT_MODEL,)} | PRESETS[args.preset][args.experiment]
    if "data" in given:
        chosen.pop("prompt", None)  # a preset's row number means nothing in other data
    chosen |= {name: tuple(dict.fromkeys(v)) if isinstance(v, list) else v for name, v in given.items()}
    settings = Settings(**chosen)
    if not 0 <= settings.seed < 2**32:
        raise InputError(f"--seed must be from 0 to {2**32 - 1}, not {settings.seed}")
    return settings


def run(args: argparse.Namespace) -> None:
    from grideguard_training.cache import Store, default_cache_dir
    from grideguard_training.experiments.runner import reproduce

    settings = resolve(args)
    try:
        args.out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"--out {args.out} cannot be made a folder: {error.strerror}") from error
    store = Store((args.cache or default_cache_dir()) / "experiments.sqlite")
    reproduce(args.experiment, settings, args.out, store, args.device, args.dtype)
    print(f"Wrote {args.out / 'results.json'}")
