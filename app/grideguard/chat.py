"""Reading OpenAI chat rows: which texts to screen, and how their results make one."""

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


@dataclass(frozen=True)
class Turn:
    """The text of one message. Its parts are read together, because an attack can be split across them."""

    message: int
    role: str
    #: Each text with its index in the content; None where the content is a string.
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
        for part, text, from_tool in _texts(message.get("content"), f"messages[{index}].content"):
            by_role.setdefault("tool" if from_tool else role, []).append((part, text))
        found += [Turn(index, author, tuple(parts)) for author, parts in by_role.items() if author in roles]
    return [turn for turn in found if turn.text.strip()]


def _texts(content: Any, where: str) -> list[tuple[int | None, str, bool]]:
    """Each text with its part's index, and whether it is a tool result inside another role's message."""
    if content is None:
        return []
    if isinstance(content, str):
        return [(None, content, False)]
    if not isinstance(content, list | tuple):
        raise InputError(f"{where} must be a string, a list of parts or null")
    texts: list[tuple[int | None, str, bool]] = []
    for index, part in enumerate(content):
        if isinstance(part, str):
            texts.append((index, part, False))
        elif not isinstance(part, Mapping) or not isinstance(part.get("text"), str | None):
            raise InputError(f"{where}[{index}] must be an object whose text, if it has one, is a string")
        elif part.get("type") == "tool_result":
            inner = _texts(part.get("content"), f"{where}[{index}].content")
            texts.append((index, _SEPARATOR.join(text for _, text, _ in inner), True))
        elif part.get("text") is not None:
            texts.append((index, part["text"], False))
    return texts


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
