"""Find the tokens whose embeddings fail the manifold or the fiber-bundle test."""

import argparse
from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from grideguard.errors import InputError, ProbeError
from grideguard_training.commands.options import (
    DEFAULT_MODEL,
    add_cache_option,
    add_device_options,
    check_writable,
    positive_int,
)
from grideguard_training.manifold.settings import Settings

if TYPE_CHECKING:
    from grideguard.backbone import Backbone
    from grideguard.probe import Probe


def configure(parser: argparse.ArgumentParser) -> None:
    subject = parser.add_mutually_exclusive_group().add_argument
    subject("--model", metavar="M", help=f"default: the probe's, or {DEFAULT_MODEL}")
    subject("--synthetic", action="store_true", help="test four spaces whose answers are known, not a model")
    add = parser.add_argument
    add("--out", type=Path, default=Path("tokens"), metavar="DIR", help="for results.json and plots (tokens)")
    add(
        "--probe",
        type=Path,
        action="append",
        default=[],
        metavar="FILE",
        help="write the tokens into this probe",
    )
    add("--plot", action="append", default=[], metavar="TEXT", help="plot this token; mind its leading space")
    add("--plot-id", dest="plot", action="append", type=int, metavar="ID", help="plot the token with this id")
    add_device_options(parser)
    add_cache_option(parser)

    add = parser.add_argument_group("the tests", "Default sizes shrink for under 4,096 tokens.").add_argument
    add("--v-min", type=positive_int, metavar="N", help=f"fewest neighbours ({Settings.v_min})")
    add(
        "--v-split",
        type=positive_int,
        metavar="N",
        help=f"where the large radius starts ({Settings.v_split})",
    )
    add("--v-max", type=positive_int, metavar="N", help=f"most neighbours ({Settings.v_max})")
    add("--window", type=positive_int, metavar="N", help=f"slopes in a window ({Settings.window})")
    add("--alpha", type=float, help=f"level of each test over the whole vocabulary ({Settings.alpha})")
    add("--raw-slopes", action="store_true", help="test the slopes, not their logarithms: far less power")


def run(args: argparse.Namespace) -> None:
    import torch

    from grideguard.backbone import Backbone
    from grideguard.backbone.loading import load_pretrained, placement
    from grideguard.probe import Probe
    from grideguard_training.cache import Store, default_cache_dir
    from grideguard_training.manifold.vocabulary import examine_model, examine_spaces

    given = {f.name: value for f in fields(Settings) if (value := getattr(args, f.name)) is not None}
    if args.synthetic and (args.probe or args.plot):
        raise InputError("--probe, --plot and --plot-id need a model, not --synthetic")
    probes = {file: Probe.load(file) for file in args.probe}
    for file in (args.out / "results.json", *probes):
        check_writable(file)
    store = Store((args.cache or default_cache_dir()) / "tokens.sqlite")
    if args.synthetic:
        for name, results in examine_spaces(given, store, args.out).items():
            print(f"{name}: {_counts(results)}{'' if results['as_expected'] else ' (not as expected)'}")
    else:
        cards = [(probe.model.name, probe.model.revision) for probe in probes.values()]
        name, revision = (
            (args.model, dict(cards).get(args.model)) if args.model else [*cards, (DEFAULT_MODEL, None)][0]
        )
        # Rounding the embeddings would move the results, so a GPU does not lower the precision unasked.
        device, dtype = placement(args.device, "float32" if args.dtype == "auto" else args.dtype)
        pretrained = load_pretrained(name, revision, dtype)
        for probe in probes.values():
            _check(probe, Backbone(load_pretrained(name, revision, dtype), torch.device("cpu")))
        results = examine_model(pretrained, device, given, args.plot, store, args.out)
        print(f"{results['points']} tokens: {_counts(results)}")
        irregular = dict(sorted((token["id"], token["text"]) for token in results["rejected"]))
        for file, probe in probes.items():
            probe.replace(irregular_tokens=irregular).save(file)
            print(f"Wrote {len(irregular)} irregular tokens into {file}")
    print(f"Wrote {args.out / 'results.json'}")


def _check(probe: "Probe", backbone: "Backbone") -> None:
    """Refuse a probe of another model. A folder may be a copy of a hub model, so the self-check decides."""
    from grideguard import selfcheck

    if bool(probe.model.revision) == bool(backbone.revision) and probe.model.name != backbone.name:
        raise ProbeError(f"probe {probe.name} is for another model: {probe.model.name}, not {backbone.name}")
    backbone.truncate(min(probe.recipe.depth, backbone.depth))
    selfcheck.verify(probe, backbone)


def _counts(results: Mapping[str, Any]) -> str:
    manifold, small, large = (test["rejections"] for test in results["tests"].values())
    return f"{manifold} fail the manifold test; fiber bundle: {small} at small radius, {large} at large"
