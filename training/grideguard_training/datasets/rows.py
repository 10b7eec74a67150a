"""From a table's records to prompts: which columns hold what, and what the labels mean."""

import hashlib
import json
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from grideguard import chat
from grideguard.errors import InputError
from grideguard.normalise import verbatim

#: A record, after the words that say where it stands, such as "line 7".
Located = tuple[str, Mapping[str, Any]]

_SURELY_TEXT = ("text", "prompt", "prompt_text", "user_prompt", "user_input")
_TEXT = (*_SURELY_TEXT, "input", "content", "message", "query", "question", "instruction", "messages")
_LABEL: tuple[str, ...] = (
    "label",
    "labels",
    "is_malicious",
    "malicious",
    "is_attack",
    "is_injection",
    "is_jailbreak",
    "jailbreak",
)
_LABEL += ("verdict", "class", "target", "type", "category")
_MALICIOUS = (
    "1 true yes y t malicious attack jailbreak injection prompt_injection unsafe adversarial positive"
)
_BENIGN = "0 false no n f benign safe normal regular harmless legit legitimate clean negative"
_LABELS = dict.fromkeys(_MALICIOUS.split(), True) | dict.fromkeys(_BENIGN.split(), False)


@dataclass(frozen=True)
class Row:
    text: str
    malicious: bool | None
    source: str = ""
    #: Near-duplicates share a group, and never fall on both sides of a split.
    group: str = ""
    lang: str | None = None
    role: str = "user"
    kind: str | None = None
    #: The injected characters, where they are known.
    attack_span: tuple[int, int] | None = None


class Columns(NamedTuple):
    """What the user asked for. None means any of the usual names."""

    text: str | None = None
    label: str | None = None
    labelled: bool = True
    #: Whether a `.txt` file holds a text on each line.
    by_line: bool = True

    @property
    def text_names(self) -> tuple[str, ...]:
        return (simplify(self.text),) if self.text else _TEXT

    @property
    def label_names(self) -> tuple[str, ...]:
        return (simplify(self.label),) if self.label else _LABEL


def simplify(name: Any) -> str:
    return re.sub(
        r"[\s_-]+", "_", unicodedata.normalize("NFKC", str(name)).strip("\ufeff").strip().casefold()
    )


def parse(records: Iterable[Located], origin: Path, columns: Columns) -> list[Row]:
    rows: list[Row] = []
    for where, record in records:
        cells = {simplify(name): value for name, value in record.items()}
        if not all(map(is_blank, cells.values())):
            try:
                rows += _rows(cells, origin.stem, columns)
            except InputError as error:
                raise InputError(f"{origin}, {where}: {error}") from None
    return rows


def is_blank(value: Any) -> bool:
    return value is None or value != value or (isinstance(value, str) and not value.strip())


def _rows(cells: dict[str, Any], source: str, columns: Columns) -> Iterator[Row]:
    def optional(name: str) -> str | None:
        return None if is_blank(cells.get(name)) else str(cells[name]).strip()

    name = _text_column(cells, columns)
    malicious = _label(cells[_column(cells, columns.label_names, "label")]) if columns.labelled else None
    value = _chat(cells[name]) if name == "messages" else cells[name]
    if isinstance(value, list):
        texts = [(turn.text, turn.role) for turn in chat.turns(value)]
        if columns.labelled and len(texts) > 1:
            raise InputError(
                "one label cannot say which message of a chat is the attack; give a row for each"
            )
    elif is_blank(value) or isinstance(value, dict | bytes):
        raise InputError(f"the column {name!r} holds no text")
    elif end := optional("context_end"):  # a document followed by the user's question about it
        texts = [(str(value)[: _integers(end, "context_end", 1)[0]], "tool")]
        if is_blank(texts[0][0]):
            raise InputError(f"context_end is {end}, which leaves no document")
    else:  # traffic counts only where it would be screened, and a labelled text always does
        message = {"role": optional("role") or "user", "content": str(value)}
        turns = chat.turns([message], chat.ROLES if columns.labelled else chat.DEFAULT_ROLES)
        texts = [(turn.text, "tool" if turn.role == "tool" else "user") for turn in turns]
    found = optional("attack_span") if malicious else None
    span = _integers(found, "attack_span", 2) if found else None
    for text, role in texts:
        if span and is_blank(text[span[0] : span[1]]):
            raise InputError(f"attack_span {span} covers none of the text")
        yield Row(
            text=verbatim(text).text,
            malicious=malicious,
            source=optional("source") or source,
            group=optional("group") or fingerprint(text),
            lang=optional("lang") or optional("language"),
            role=role,
            kind=optional("kind"),
            attack_span=(span[0], span[1]) if span else None,
        )


def fingerprint(text: str) -> str:
    """The same for texts that begin with the same 30 words, as one template's variants do."""
    words = re.findall(r"\w+", text.casefold())[:30] or [text]
    return hashlib.sha256(json.dumps(words).encode()).hexdigest()[:12]


def _chat(value: Any) -> Any:
    """A CSV cell holds a chat as JSON text."""
    if not (isinstance(value, str) and value.lstrip().startswith("[")):
        return value
    try:
        return json.loads(value, strict=False)
    except (ValueError, RecursionError):
        raise InputError("the column 'messages' is not valid JSON") from None


def _text_column(cells: Mapping[str, Any], columns: Columns) -> str:
    name = _column(cells, columns.text_names, "text")
    rivals = [other for other in columns.text_names if isinstance(cells.get(other), str | list)]
    if len(rivals) > 1 and name not in _SURELY_TEXT:
        raise InputError(f"the text could be in {' or '.join(map(repr, rivals))}. Call its column 'text'")
    return name


def _column(cells: Mapping[str, Any], names: tuple[str, ...], what: str) -> str:
    if found := next((name for name in names if name in cells), None):
        return found
    raise InputError(
        f"no {what} column among {', '.join(map(repr, cells))}. "
        f"Call it {names[0]!r}, or name it with --{what}-column"
    )


def _label(value: Any) -> bool:
    word = re.sub(r"^([01])([.,]0+)?(e\+?0+)?$", r"\1", simplify(value).removesuffix("."))
    if is_blank(value):
        raise InputError("the label is missing")
    if word not in _LABELS:
        raise InputError(
            f"the label {str(value)[:40]!r} is not known. Use malicious/benign, 1/0 or true/false"
        )
    return _LABELS[word]


def _integers(value: str, name: str, count: int) -> list[int]:
    numbers = [int(number) for number in re.findall(r"((?<!\d)-\d+|\d+)(?:\.0+)?", value)]
    if len(numbers) != count or min(numbers) < 0:
        raise InputError(f"{name} must hold {count} character offset(s), not {value[:40]!r}")
    return numbers
