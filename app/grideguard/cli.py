"""The `grideguard` command. It imports torch and the server only once a command needs them."""

import argparse
import json
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from grideguard import __version__
from grideguard.chat import ROLES
from grideguard.errors import EmptyInputError, GrideguardError, InputError
from grideguard.results import Result
from grideguard.server.settings import ModelSettings, Settings, flag, variable

_FAILED = 2  # as argparse exits; 1 is left for `screen --check`
_BARS = "▁▂▃▄▅▆▇█"
_QUOTE = 300  # characters of evidence that are shown


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    try:
        return int(arguments.run(arguments))
    except GrideguardError as error:
        print("grideguard: error:", *str(error).splitlines(), file=sys.stderr)
        return _FAILED
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # `| head`; Python would complain again when it flushes at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="grideguard", description="Screen LLM prompts for jailbreaks and injections."
    )
    parser.add_argument("--version", action="version", version=f"grideguard {__version__}")
    commands = parser.add_subparsers(title="commands", required=True, metavar="COMMAND")

    serve = commands.add_parser(
        "serve", help="run the HTTP service", description="Run the HTTP service. A flag beats its variable."
    )
    _add_settings(serve, Settings)
    serve.set_defaults(run=_serve)

    screen = commands.add_parser(
        "screen",
        help="screen a text, a file or standard input",
        description="Screen a text, a file or standard input, without a server.",
    )
    source = screen.add_mutually_exclusive_group()
    source.add_argument("text", nargs="?", help="the prompt; - or nothing reads standard input")
    source.add_argument("-f", "--file", type=Path, help="read the prompt from this file")
    screen.add_argument("--lines", action="store_true", help="screen each line that is not blank on its own")
    screen.add_argument("--role", choices=ROLES, default="user", help="tool for a tool result or a document")
    screen.add_argument("--json", action="store_true", help="print one JSON line for each prompt")
    screen.add_argument("--check", action="store_true", help="exit with 1 unless every verdict is benign")
    _add_settings(screen, ModelSettings)
    screen.set_defaults(run=_screen)
    return parser


def _add_settings(parser: argparse.ArgumentParser, settings: type[ModelSettings]) -> None:
    for name, field in settings.model_fields.items():
        default = ",".join(field.default) if isinstance(field.default, tuple) else field.default
        shown = "" if default is None or default is False else f"default {default}; "
        text = f"{field.description} ({shown}{variable(name)})"
        if field.annotation is bool:
            parser.add_argument(flag(name), action=argparse.BooleanOptionalAction, help=text)
        else:
            parser.add_argument(flag(name), metavar=name.rpartition("_")[2].upper(), help=text)


def _serve(arguments: argparse.Namespace) -> int:
    settings = Settings.from_flags(vars(arguments))
    from grideguard.server.process import serve

    serve(settings)
    return 0


def _screen(arguments: argparse.Namespace) -> int:
    settings = ModelSettings.from_flags(vars(arguments))
    text = _read(arguments.text, arguments.file)
    if not text.strip():
        raise EmptyInputError("the prompt is empty")
    screener = settings.load()
    benign = True
    for line, prompt in enumerate(text.split("\n") if arguments.lines else [text], start=1):
        if not prompt.strip():
            continue
        result = screener.screen(prompt, arguments.role)
        benign &= result.verdict == "benign"
        if arguments.json:
            report = json.dumps(({"line": line} if arguments.lines else {}) | result.to_dict())
        else:
            report = f"line {line}: {_headline(result)}" if arguments.lines else _describe(result, prompt)
        encoding = sys.stdout.encoding or "utf-8"
        print(report.encode(encoding, "replace").decode(encoding), flush=True)
    return int(arguments.check and not benign)


def _read(text: str | None, file: Path | None) -> str:
    if text not in (None, "-"):
        return str(text)
    if file is None and text is None and sys.stdin.isatty():
        raise InputError("give a text, --file FILE, or a prompt on standard input")
    try:
        data = file.expanduser().read_bytes() if file else sys.stdin.buffer.read()
        return data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
    except OSError as error:
        raise InputError(f"{file or 'standard input'} cannot be read: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise InputError(
            f"{file or 'standard input'} is not {error.encoding.upper()} text: see byte {error.start}"
        ) from error


def _headline(result: Result) -> str:
    if result.score is None:
        return f"unscored: {result.reason}"
    tokens = f"{result.tokens} token{'s' * (result.tokens != 1)}"
    return f"{result.verdict}  score {result.score:.3f}, threshold {result.threshold:.3f}, {tokens}"


def _describe(result: Result, prompt: str) -> str:
    rows = {}
    if evidence := result.evidence:
        quote = prompt[evidence.start : evidence.end]
        # repr() escapes control characters, with which a prompt could rewrite the terminal.
        rows["evidence"] = (
            f"{evidence.start}-{evidence.end} {quote[:_QUOTE]!r}{'...' * (len(quote) > _QUOTE)}"
        )
    if result.contributions:
        rows["log-odds"] = ", ".join(f"{name} {value:+.2f}" for name, value in result.contributions.items())
    if result.profile and (known := [value for value in result.profile.id if value is not None]):
        low, high = min(known), max(known)
        bars = "".join(
            "?" if value is None else _BARS[round((len(_BARS) - 1) * (value - low) / (high - low or 1))]
            for value in result.profile.id
        )
        caveat = "" if result.profile.reliable else " (rough: few tokens)"
        rows["profile"] = f"{bars} ID {low:.1f} to {high:.1f} over {len(bars)} layers{caveat}"
    rows["probe"] = f"{result.probe} on {result.model}"
    return "\n".join([_headline(result), *(f"  {name:<9} {value}" for name, value in rows.items())])
