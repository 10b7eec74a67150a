"""Set a probe's thresholds and reference profile from your own unlabelled traffic."""

import argparse
from pathlib import Path

from grideguard_training.commands import options


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_data_options(parser, "unlabelled prompts or chats")
    parser.add_argument(
        "--false-alarms", type=options.rate, default=0.01, metavar="RATE", help="default: 0.01"
    )
    parser.add_argument("--out", type=Path, required=True, metavar="FILE", help="the probe to write")
    options.add_probe_options(parser)


def run(args: argparse.Namespace) -> None:
    from grideguard_training.calibration import calibrate

    options.check_writable(args.out)
    rows = options.load_rows(args, labelled=False)
    name = options.probe_name(args.out)
    probe, notes = calibrate(options.load_screener(args), rows, args.false_alarms, name, args.cache)
    probe.save(args.out)
    print(*notes, f"Wrote {probe.identity} to {args.out}", sep="\n")
