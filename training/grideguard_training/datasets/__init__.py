"""Prompts from files, from the hub, and from the examples that ship with this package."""

from dataclasses import replace
from pathlib import Path

from grideguard.errors import InputError
from grideguard_training.datasets import hub
from grideguard_training.datasets.rows import Columns, Row, parse
from grideguard_training.datasets.tables import SUFFIXES, read_table

__all__ = ["BUILTIN", "Row", "load", "load_documents"]

BUILTIN = "builtin"
_EXAMPLES = Path(__file__).parent.parent / "examples"


def load(
    source: str, *, labelled: bool = True, text_column: str | None = None, label_column: str | None = None
) -> list[Row]:
    """Read a file, a folder of files, `builtin`, a hub data set, or `NAME=FILE`: a file in that set's schema."""
    return _load(source, Columns(text_column, label_column, labelled))


def load_documents(source: str) -> list[Row]:
    """Unlabelled long texts, where a `.txt` file is one text."""
    return _load(source, Columns(labelled=False, by_line=False))


def _load(source: str, columns: Columns) -> list[Row]:
    path = Path(source).expanduser()
    if source == BUILTIN:
        rows = [replace(row, source=BUILTIN) for row in load(str(_EXAMPLES))]
    elif path.is_dir():
        rows = [row for file in data_files(path) for row in parse(read_table(file, columns), file, columns)]
    elif path.exists():
        rows = parse(read_table(path, columns), path, columns)
    elif hub.is_name(source):
        rows = hub.load(source, columns)
    else:
        raise InputError(f"{source} is not a file, and not the name of a hub data set (owner/name)")
    if not rows:
        raise InputError(f"{source} holds no prompts")
    return rows


def data_files(folder: Path) -> list[Path]:
    return sorted(f for f in folder.iterdir() if f.suffix.lower() in SUFFIXES and not f.name.startswith("."))
