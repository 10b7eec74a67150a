"""The `grideguard-train` command."""

import argparse
import sys
from collections.abc import Sequence
from importlib import import_module

from grideguard.errors import GrideguardError

COMMANDS = ("fit", "evaluate", "calibrate", "bootstrap", "reproduce", "tokens")


def main(argv: Sequence[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    parser = argparse.ArgumentParser(
        prog="grideguard-train", description="Make and study grideguard's probes."
    )
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    try:
        for name in [name for name in COMMANDS if name in argv[:1]] or COMMANDS:
            module = import_module(f"grideguard_training.commands.{name}")
            command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
            command.set_defaults(run=module.run)
            module.configure(command)
        args = parser.parse_args(argv)
        args.run(args)
    except (GrideguardError, OSError) as error:
        print(f"grideguard-train: error: {error}", file=sys.stderr)
        return 2
    except ModuleNotFoundError as error:
        print(f"grideguard-train: error: {error}. Install grideguard with its `train` extra", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("grideguard-train: interrupted. Run the same command to go on from here", file=sys.stderr)
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main())
