"""Reading CSV, TSV, JSON, JSON Lines, Parquet and plain text into records."""

import csv
import io
import json
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from grideguard.errors import InputError
from grideguard_training.datasets.rows import Columns, Located, is_blank, simplify

SUFFIXES = (".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".parquet", ".txt")
_TITLE_ROWS = 30
_JSON_GAP = re.compile(r"[\s\ufeff\x1a]*")


def read_table(path: Path, columns: Columns) -> list[Located]:
    raw, suffix = path.read_bytes(), path.suffix.lower()
    try:
        if raw.startswith(b"PAR1") or suffix == ".parquet":
            return _parquet(raw)
        if raw.startswith((b"PK\x03\x04", b"\x1f\x8b", b"\xd0\xcf\x11\xe0")):
            raise InputError("this is a workbook or an archive. Unpack it, or save it as CSV")
        text = raw.decode(json.detect_encoding(raw))
        if suffix == ".txt" and not columns.labelled:
            pieces = text.splitlines() if columns.by_line else [text]
            return [(f"line {n}", {columns.text_names[0]: piece}) for n, piece in enumerate(pieces, 1)]
        if suffix in (".json", ".jsonl", ".ndjson") or (suffix not in SUFFIXES and text.lstrip()[:1] in "[{"):
            return list(_json(text, columns))
        return list(_delimited(text, columns))
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: the file is not UTF-8. Save it again as UTF-8") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _parquet(raw: bytes) -> list[Located]:
    import pyarrow
    import pyarrow.parquet

    try:
        records = pyarrow.parquet.ParquetFile(pyarrow.BufferReader(raw)).read().to_pylist()
    except (pyarrow.ArrowException, OSError) as error:
        raise InputError(f"not a readable Parquet file: {error}") from None
    return [(f"row {n}", record) for n, record in enumerate(records, 1)]


def _json(text: str, columns: Columns) -> Iterator[Located]:
    """One value or many, however they are spread over lines."""
    decoder, position, line = json.JSONDecoder(strict=False), 0, 1
    counted = 0
    while (gap := _JSON_GAP.match(text, position)) and gap.end() < len(text):
        first = position == 0
        line += text.count("\n", counted, gap.end())
        counted = gap.end()
        try:
            value, position = decoder.raw_decode(text, gap.end())
        except json.JSONDecodeError as error:
            raise InputError(f"line {error.lineno} is not valid JSON: {error.msg}") from None
        except RecursionError:
            raise InputError(f"line {line} is nested too deeply") from None
        records = _records(value, columns, alone=bool(first and _JSON_GAP.fullmatch(text, position)))
        for n, record in enumerate(records, 1):
            where = f"row {n}" if len(records) > 1 else f"line {line}"
            if not isinstance(record, dict | str | None):
                raise InputError(f"{where} is not an object")
            yield where, record if isinstance(record, dict) else {columns.text_names[0]: record}


def _records(value: Any, columns: Columns, alone: bool) -> list[Any]:
    if not isinstance(value, dict):
        return value if isinstance(value, list) else [value]
    text = next((cell for name, cell in value.items() if simplify(name) in columns.text_names), None)
    if text is None:  # perhaps a wrapper, such as {"data": [...]}
        lists = [cell for cell in value.values() if isinstance(cell, list) and cell]
        return lists[0] if alone and len(lists) == 1 and isinstance(lists[0][0], dict | str) else [value]
    if isinstance(text, dict) and all(isinstance(cell, dict) for cell in value.values()):  # pandas' default
        return [{name: cell.get(index) for name, cell in value.items()} for index in text]
    if isinstance(text, list) and text and all(isinstance(item, str) for item in text):  # one list a column
        if any(not isinstance(cell, list) or len(cell) != len(text) for cell in value.values()):
            raise InputError("its columns are lists of different lengths")
        return [dict(zip(value, row, strict=True)) for row in zip(*value.values(), strict=True)]
    return [value]


def _delimited(text: str, columns: Columns) -> Iterator[Located]:
    csv.field_size_limit(2**31 - 1)
    text = text.rstrip("\x1a")
    delimiter, skipped, header = _find_header(text, columns)
    if any(header.count(name) > 1 for name in (*columns.text_names, *columns.label_names)):
        raise InputError("the header names its text or label column twice")
    reader = _reader(text, delimiter, strict=True)
    line = 1
    try:
        for index, cells in enumerate(reader):
            if index > skipped and list(map(simplify, cells)) != header:
                if not all(map(is_blank, cells[len(header) :])):
                    raise InputError(
                        f"line {line} has {len(cells)} cells under {len(header)} headings. "
                        f"Put text that holds {delimiter!r} in double quotes"
                    )
                yield f"line {line}", dict(zip(header, cells + [""] * len(header), strict=False))
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"the row that starts on line {line} has a stray or unclosed quote: {error}"
        ) from None


def _reader(text: str, delimiter: str, strict: bool = False) -> Any:
    return csv.reader(
        io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True, strict=strict
    )


def _find_header(text: str, columns: Columns) -> tuple[str, int, list[str]]:
    """The delimiter, the rows above the header, and the header: the first row that names the most columns."""
    candidates = [
        (delimiter, index, [simplify(cell) for cell in cells])
        for delimiter in ",\t;|"
        for index, cells in enumerate(islice(_reader(text[:200_000], delimiter), _TITLE_ROWS))
        if any(cells)
    ]
    if not candidates:
        raise InputError("the file is empty")

    def fit(candidate: tuple[str, int, list[str]]) -> tuple[int, int, int]:
        _, index, names = candidate
        wanted = (columns.text_names, columns.label_names)
        return sum(not set(names).isdisjoint(known) for known in wanted), -index, len(names)

    best = max(candidates, key=fit)
    if set(best[2]).isdisjoint(columns.text_names):
        found = ", ".join(repr(name[:30]) for name in best[2])
        raise InputError(
            f"no text column among {found}. Start the file with a header that has "
            f"{columns.text_names[0]!r}, or name the column with --text-column"
        )
    return best
