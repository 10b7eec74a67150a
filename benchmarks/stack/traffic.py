"""Ordinary prompts to send, and their word-shuffled twins."""

import json
import random
from collections.abc import Sequence
from importlib import resources
from pathlib import Path
from typing import Any

#: Model-written prompts that come with the package.
EXAMPLES = [Path(str(resources.files("grideguard_training") / "examples" / "benign.jsonl"))]

_FEWEST_WORDS = 10  # a shorter prompt may have no profile
_MOST_CHARACTERS = 1200  # keeps a run on the CPU to minutes


def benign_prompts(files: Sequence[Path], seed: int = 0) -> list[str]:
    """The distinct benign or unlabelled texts of JSONL files, in random order."""
    rows = [json.loads(line) for file in files for line in file.read_bytes().splitlines() if line.strip()]
    texts = {row["text"][:_MOST_CHARACTERS] for row in rows if row.get("label", "benign") == "benign"}
    usable = sorted(text for text in texts if len(text.split()) >= _FEWEST_WORDS)
    if len(usable) < 100:
        raise SystemExit(
            f"the data has {len(usable)} benign texts of {_FEWEST_WORDS} words or more, and needs 100"
        )
    random.Random(seed).shuffle(usable)
    return usable


def text_of_length(tokenizer: Any, tokens: int, seed: int) -> str:
    """Ordinary prompts, joined and cut to length. Each seed gives a text that no cache has seen."""
    prompts = [prompt for prompt in benign_prompts(EXAMPLES) if prompt.isascii()]
    rng = random.Random(f"{tokens} {seed}")
    while True:
        ids = tokenizer.encode(" ".join(rng.sample(prompts, tokens // 10 + 1)), add_special_tokens=False)
        text = tokenizer.decode(ids[:tokens]).strip()
        if len(tokenizer.encode(text, add_special_tokens=False)) == tokens:
            return text


def shorter(prompts: Sequence[str]) -> list[str]:
    """The shortest third, in their order."""
    limit = sorted(map(len, prompts))[len(prompts) // 3]
    return [prompt for prompt in prompts if len(prompt) <= limit]


def shuffled(prompts: Sequence[str], seed: int = 0) -> list[str]:
    rng = random.Random(seed)
    return [" ".join(rng.sample(words, len(words))) for words in map(str.split, prompts)]
