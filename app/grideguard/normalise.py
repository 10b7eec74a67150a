"""Undoing disguises before the model reads a text, with a way back to the caller's own offsets."""

import unicodedata
from bisect import bisect_right
from dataclasses import dataclass
from typing import NamedTuple

import regex

_SURROGATE = regex.compile(r"[\ud800-\udfff]")
_INVISIBLE = r"[\p{Default_Ignorable_Code_Point}\x00-\x08\x0e-\x1f\x7f-\x84\x86-\x9f\ufff9-\ufffb]"
_TAG = regex.compile(r"[\U000e0020-\U000e007e]")
_MARK = r"[\P{ccc=0}\p{NFC_QC=M}]"
# Runs are matched whole, so that megabytes of one character cost one step.
_SUSPECT = regex.compile(
    r"(?P<flag>(?<=\U0001f3f4)[\U000e0030-\U000e0039\U000e0061-\U000e007a]{3,6}\U000e007f)"
    rf"|(?P<invisible>{_INVISIBLE}+)"
    rf"|[^\r\n](?:{_INVISIBLE}*+{_MARK}){{1,30}}"  # a letter with marks to compose or order
    rf"|\r(?:{_INVISIBLE}{{1,2}}(?=\n))?[\r\n]*"
    rf"|\p{{NFKC_QC=N}}{{1,32}}{_MARK}{{0,30}}"
)
_RETURN = regex.compile(r"\r\n?")
_INVISIBLES = regex.compile(_INVISIBLE)
_WORD_OF_TAGS = 3  # a shorter run of tag characters is noise between letters, not a hidden word
_SENTENCE_OF_TAGS = 16


class _Edit(NamedTuple):
    start: int  # in the reading
    end: int
    source_start: int  # in the caller's text
    source_end: int


@dataclass(frozen=True)
class Reading:
    """One way to read the caller's text."""

    text: str
    edits: tuple[_Edit, ...] = ()

    def source(self, start: int, end: int) -> tuple[int, int]:
        """The range of the caller's text that gave `text[start:end]`."""
        return self._origin(start)[0], self._origin(max(start, end - 1))[1]

    def _origin(self, position: int) -> tuple[int, int]:
        index = bisect_right(self.edits, position, key=lambda edit: edit.start)
        if index:
            edit = self.edits[index - 1]
            if position >= edit.end:
                position += edit.source_end - edit.end
            elif edit.end - edit.start == edit.source_end - edit.source_start:
                position += edit.source_start - edit.start
            else:
                return edit.source_start, edit.source_end
        return position, position + 1


def verbatim(text: str) -> Reading:
    """The text as sent, but for lone surrogates, which no tokenizer takes."""
    return Reading(_SURROGATE.sub("\ufffd", text))


def readings(text: str) -> list[Reading]:
    """The text in NFKC, with Unix newlines and nothing invisible.

    Unicode tag characters are invisible to people and ASCII to a model. They may carry an attack or only
    break one up, so a text that has them is read both with and without them.
    """
    found = [read(text)]
    if _TAG.search(text):
        found += [read(text, reveal=False), _scattered_tags(text)]
    return list({reading.text: reading for reading in found if reading.text.strip()}.values())


def read(text: str, reveal: bool = True) -> Reading:
    """One normalised reading. `reveal` spells out runs of tag characters, which are otherwise dropped."""
    text = verbatim(text).text
    pieces: list[str] = []
    edits: list[_Edit] = []
    done = length = 0
    for match in _SUSPECT.finditer(text):
        if match["flag"]:
            new = ""
        elif match["invisible"]:
            hidden = _untag(match[0]) if reveal else ""
            new = hidden if len(hidden) >= _WORD_OF_TAGS else ""
        else:
            new = _RETURN.sub("\n", unicodedata.normalize("NFKC", _INVISIBLES.sub("", match[0])))
        if new != match[0]:
            length += match.start() - done
            edits.append(_Edit(length, length + len(new), *match.span()))
            pieces += [text[done : match.start()], new]
            length += len(new)
            done = match.end()
    return Reading("".join(pieces) + text[done:], tuple(edits))


def _scattered_tags(text: str) -> Reading:
    """A message whose tag characters are spread between the visible ones."""
    positions = [match.start() for match in _TAG.finditer(text)]
    hidden = _untag(text)
    if len(hidden) < _SENTENCE_OF_TAGS or " " not in hidden:
        return Reading("")
    return Reading(hidden, tuple(_Edit(i, i + 1, at, at + 1) for i, at in enumerate(positions)))


def _untag(text: str) -> str:
    return "".join(chr(ord(tag) - 0xE0000) for tag in _TAG.findall(text))
