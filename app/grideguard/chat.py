"""Reading OpenAI chat rows: which texts to screen, and how their results make one."""

import json
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from grideguard.errors import InputError
from grideguard.head import logit_of
from grideguard.results import Evidence, Result

ROLES = ("user", "tool", "system", "assistant")
DEFAULT_ROLES = ("user", "tool")
_ALIASES = {"function": "tool", "ipython": "tool", "developer": "system", "model": "assistant"}
_SEPARATOR = "\n"

# Types of parts. They are tuples because a `type` in plain JSON may not be hashable.
_DOCUMENTS = ("tool_result", "document", "search_result")
_TEXT = ("text", "input_text", "output_text")
_MEDIA = (
    *("image", "image_url", "input_image", "computer_screenshot", "audio", "audio_url", "input_audio"),
    *("video", "video_url", "file", "input_file"),
)
_FILE_KEYS = ("data", "bytes", "blob", "base64", "file_data", "image", "audio")
_BASE64 = re.compile(r"[A-Za-z0-9+/]{128,}={0,2}")
_DATA_URL = re.compile(r"data:[\w/+.-]{0,100};base64,[A-Za-z0-9+/]*={0,2}")


@dataclass(frozen=True)
class Turn:
    """The text of one message. Its parts are read together, because an attack can be split across them."""

    message: int
    role: str
    #: Each text with its index in the content; None where the content is not a list.
    parts: tuple[tuple[int | None, str], ...]

    @property
    def text(self) -> str:
        return _SEPARATOR.join(text for _, text in self.parts)

    def locate(self, evidence: Evidence) -> Evidence:
        """Move offsets into `text` to the part that holds most of them."""
        pieces, offset = [], 0
        for part, text in self.parts:
            start, end = max(evidence.start - offset, 0), min(evidence.end - offset, len(text))
            pieces.append(Evidence(self.message, start, end, part))
            offset += len(text) + len(_SEPARATOR)
        return max(pieces, key=lambda piece: piece.end - piece.start)


def turns(messages: Sequence[Mapping[str, Any]], roles: Collection[str] = DEFAULT_ROLES) -> list[Turn]:
    """The texts that `roles` wrote. An unknown role counts as a user, so that it cannot skip screening."""
    if isinstance(roles, str) or not set(roles) <= set(ROLES):
        raise InputError(f"roles must be a list chosen from {', '.join(ROLES)}")
    if not isinstance(messages, list | tuple):
        raise InputError("messages must be a list")
    found = []
    for index, message in enumerate(messages):
        if not isinstance(message, Mapping) or not isinstance(message.get("role"), str):
            raise InputError(f"messages[{index}] must be an object with a role")
        role = _ALIASES.get(message["role"].lower(), message["role"].lower())
        role = role if role in ROLES else "user"
        by_role: dict[str, list[tuple[int | None, str]]] = {}
        where = f"messages[{index}].content"
        for part, text, from_tool in _texts(message.get("content"), where, role == "tool"):
            by_role.setdefault("tool" if from_tool else role, []).append((part, text))
        found += [Turn(index, author, tuple(parts)) for author, parts in by_role.items() if author in roles]
    return [turn for turn in found if turn.text.strip()]


def _texts(content: Any, where: str, any_json: bool) -> list[tuple[int | None, str, bool]]:
    """Each text with its part's index, and whether it is a tool result or a document.

    With `any_json`, as in a tool's output, an item that is no known part is data for the model to read.
    """
    if content is None:
        return []
    parts: list[tuple[int | None, Any]]
    if isinstance(content, str | Mapping):
        parts, any_json = [(None, content)], True
    elif isinstance(content, list | tuple):
        parts = list(enumerate(content))
    else:
        raise InputError(f"{where} must be a string, a list of parts, an object or null")
    texts = []
    for index, part in parts:
        place = where if index is None else f"{where}[{index}]"
        if isinstance(part, Mapping) and part.get("type") in _DOCUMENTS:
            texts.append((index, _document(part, place), True))
        elif (text := _part(part, place, any_json)) is not None:
            texts.append((index, text, False))
    return texts


def _part(part: Any, where: str, any_json: bool) -> str | None:
    if isinstance(part, str):
        return part
    if not isinstance(part, Mapping) or not isinstance(part.get("text"), str | None):
        if any_json:
            return _json(part)
        raise InputError(f"{where} must be an object whose text, if it has one, is a string")
    kind, text = part.get("type"), part.get("text")
    if kind in _MEDIA or (kind in _TEXT and text is not None) or part.keys() <= {"type", "text"}:
        return text
    return _json(part) if any_json or kind is None else text


def _document(part: Mapping[str, Any], where: str) -> str:
    """All that the model reads of a tool result, a document or a search result."""
    fields = {name: part.get(name) for name in ("title", "context", "source", "text", "content")}
    if isinstance(source := fields["source"], Mapping):
        fields["source"] = source.get("data" if source.get("type") == "text" else "content")
    found = (_texts(value, f"{where}.{name}", any_json=True) for name, value in fields.items())
    return _SEPARATOR.join(text for texts in found for _, text, _ in texts)


def _json(value: Any) -> str:
    return json.dumps(_without_files(value), ensure_ascii=False, default=str)


def _without_files(value: Any, key: Any = None) -> Any:
    if isinstance(value, Mapping):
        return {str(name): _without_files(item, name) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_without_files(item, key) for item in value]
    if isinstance(value, str):
        return "" if _DATA_URL.fullmatch(value) or (key in _FILE_KEYS and _BASE64.fullmatch(value)) else value
    return None if isinstance(value, bytes) else value


def combine(screened: Sequence[Turn], results: Sequence[Result]) -> Result:
    """The result of the turn that is furthest past its own threshold, with the whole chat's token count."""

    def gravity(pair: tuple[Turn, Result]) -> tuple[int, float]:
        result = pair[1]
        if result.score is None:
            return 1, 0.0  # a turn that could not be scored must not pass as benign
        return 2 * (result.verdict == "malicious"), logit_of(result.score) - logit_of(result.threshold)

    turn, deciding = max(zip(screened, results, strict=True), key=gravity)
    return replace(
        deciding,
        tokens=sum(result.tokens for result in results),
        evidence=deciding.evidence and turn.locate(deciding.evidence),
        irregular_tokens=list(
            dict.fromkeys(token for result in results for token in result.irregular_tokens)
        ),
    )
