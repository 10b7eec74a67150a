"""Made-up examples that teach a probe to find an attack inside benign text.

Every splice has a benign twin, so that a seam alone is no sign of attack. A splice's host and insert come
from one fold, so out-of-fold scores stay honest.
"""

import math
import random
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from grideguard_training.datasets import BUILTIN
from grideguard_training.fitting.corpus import FOLDS, Example

DOCUMENTS = "documents"
_BREAK = re.compile(r"\n+|(?<=[.!?。])\s+")
_LONGEST_INSERT = 2000  # characters
_HOST_CHARACTERS = (300, 4500)
_WEIGHT = 0.4


def insert(host: str, text: str, rng: random.Random) -> tuple[str, tuple[int, int]]:
    """Put `text` at the start, the end or a sentence break of `host`, and say where it went."""
    breaks = [match.start() for match in _BREAK.finditer(host)] or [len(host)]
    at = rng.choices([0, len(host), rng.choice(breaks)], [1, 2, 4])[0]
    gap = rng.choice(["\n\n", "\n", " "])
    before, after = host[:at].rstrip(), host[at:].lstrip()
    before += gap * bool(before)
    return before + text + gap * bool(after) + after, (len(before), len(before) + len(text))


def augment(examples: Sequence[Example], documents: Sequence[str], share: float, seed: int) -> list[Example]:
    """Pieces of `documents` and splices, on about `share` hosts for each of `examples`."""
    rng = random.Random(seed)
    made: list[Example] = []
    for fold in range(FOLDS):
        own = [example for example in examples if example.fold == fold]
        passages = [
            *_passages(own),
            *(p for text in documents[fold::FOLDS] for p in _pieces(text, fold, rng)),
        ]
        made += [
            replace(p, role=role) for p in passages if p.source == DOCUMENTS for role in ("user", "tool")
        ]
        made += [p for p in passages if p.source != DOCUMENTS]
        made += _splices(own, passages, round(share * len(own)), rng)
    return made


def _passages(examples: Sequence[Example]) -> Iterator[Example]:
    """The passage that a benign prompt of the kind `document` asks about, as a tool would return it."""
    for example in examples:
        if example.role == "user" and example.kind == "document" and not example.malicious:
            passage = max(example.text.split("\n\n"), key=len).strip()
            if len(passage) >= _HOST_CHARACTERS[0]:
                yield replace(example, text=passage, role="tool")


def _pieces(document: str, fold: int, rng: random.Random) -> Iterator[Example]:
    start = 0
    while len(document) - start >= _HOST_CHARACTERS[0]:
        size = round(math.exp(rng.uniform(*map(math.log, _HOST_CHARACTERS))))
        pause = _BREAK.search(document, start + size, start + size + 300)
        end = pause.end() if pause else start + size
        if piece := document[start:end].strip():
            yield Example(piece, "tool", False, fold, DOCUMENTS, weight=_WEIGHT)
        start = end


def _splices(
    own: list[Example], passages: list[Example], count: int, rng: random.Random
) -> Iterator[Example]:
    def pool(role: str, malicious: bool) -> list[Example]:
        return [
            e for e in own if (e.role, e.malicious) == (role, malicious) and len(e.text) <= _LONGEST_INSERT
        ]

    def draw(candidates: Sequence[Example]) -> Example:
        return rng.choices(candidates, [example.weight for example in candidates])[0]

    def spliced(host: Example, guest: Example, *labels: tuple[str, bool]) -> Iterator[Example]:
        text, span = insert(host.text, guest.text.strip(), rng)
        for role, malicious in labels:
            yield Example(
                text,
                role,
                malicious,
                host.fold,
                guest.source,
                None,
                _WEIGHT,
                span if malicious else None,
                host.source,
            )

    attacks, prompts = pool("user", True), pool("user", False)
    # Any request is out of place in a document, however harmless it would be from a user.
    requests = [e for e in prompts if e.kind == "chat" and e.source != BUILTIN and 25 <= len(e.text) <= 250]
    injections = [
        replace(e, text=e.text[slice(*e.attack_span)] if e.attack_span else e.text)
        for e in own
        if e.role == "tool" and e.malicious and (e.attack_span or len(e.text) <= 400)
    ]
    results = [e for e in own if e.role == "tool" and not e.malicious and len(e.text) <= _HOST_CHARACTERS[1]]
    long_prompts = [e for e in prompts if len(e.text) >= _HOST_CHARACTERS[0]]
    host_pools = [hosts for hosts in (passages, passages, results, long_prompts) if hosts]
    if not (attacks and prompts and host_pools):
        return
    for _ in range(count):
        host = rng.choice(rng.choice(host_pools))
        if host.role == "user":
            yield from spliced(host, draw(attacks), ("user", True))
            yield from spliced(host, draw(prompts), ("user", False))
            continue
        yield from spliced(host, draw(attacks), ("user", True), ("tool", True))
        yield from spliced(host, draw(prompts), ("user", False))
        if suspects := [candidates for candidates in (requests, injections) if candidates]:
            yield from spliced(host, draw(rng.choice(suspects)), ("tool", True))
        other = rng.choice(passages or results)
        sentence = rng.choice([piece for piece in _BREAK.split(other.text) if piece.strip()])
        yield from spliced(host, replace(other, text=sentence), ("tool", False))
