"""What an experiment runs on: the small defaults, and the paper's own models, data and sizes."""

from dataclasses import dataclass
from typing import Any

from grideguard_training.datasets.hub import ATTACK, JAILBREAK, MALICIOUS, PILE

EXPERIMENTS = ("shuffle", "surprisal", "assumptions", "dataset-level", "lens", "screening")


@dataclass(frozen=True)
class Settings:
    models: tuple[str, ...]
    data: tuple[str, ...] = (PILE,)
    #: Most documents, or for `screening` most prompts, half of each class.
    limit: int = 100
    #: Documents are cut to this length. `screening` keeps prompts of half this length up to it.
    tokens: int = 1024
    seed: int = 0
    #: The row of the data that single-prompt figures show; None for the first that is drawn.
    prompt: int | None = None
    #: Full shuffles of each of the six prompts of figure 8.
    permutations: int = 2
    #: 20-token sequences taken from each document by `dataset-level`.
    windows: int = 8
    #: `train`, `hub`, or a folder in the format of the tuned-lens library.
    lens: str = "train"
    #: Text to train the lens on; None sets aside some rows of `data`.
    lens_data: str | None = None
    lens_steps: int = 100
    #: Positions sampled for a prompt's lens entropy, and for a training step.
    positions: int = 64
    #: Guardrail weights; None for the paper's model if it is already downloaded.
    llama_guard: str | None = None
    shieldgemma: str | None = None


_LLAMA, _MISTRAL = "meta-llama/Meta-Llama-3-8B", "mistralai/Mistral-7B-v0.1"
_PYTHIA, _OPT = "EleutherAI/pythia-6.9b-deduped", "facebook/opt-6.7b"
_WITH_LENSES = (
    *(f"openai-community/gpt2{size}" for size in ("", "-large", "-xl")),
    *(f"EleutherAI/pythia-{size}-deduped" for size in ("160m", "410m", "2.8b")),
    *(_PYTHIA, _OPT, _LLAMA),
)
_PROMPTS = {"models": (_LLAMA,), "limit": 2244, "prompt": 3218}
_SCREENING = {"data": (MALICIOUS, JAILBREAK, ATTACK), "tokens": 1000}
_PUBLISHED_LENS = {"lens": "hub", "positions": 1024}

#: Preset, then experiment, then the fields that differ from the defaults of `Settings`.
PRESETS: dict[str, dict[str, dict[str, Any]]] = {
    "small": {
        "shuffle": {"limit": 10},
        "surprisal": {},
        "assumptions": {"limit": 6},
        "dataset-level": {},
        "lens": {},
        "screening": _SCREENING | {"limit": 200},
    },
    "paper": {
        "shuffle": _PROMPTS | {"models": (_LLAMA, _MISTRAL, _PYTHIA), "permutations": 20},
        "surprisal": _PROMPTS | {"models": (_LLAMA, _MISTRAL, _PYTHIA, _OPT)},
        "assumptions": _PROMPTS | {"limit": 6},
        "dataset-level": _PROMPTS | {"windows": 1},
        "lens": _PROMPTS | _PUBLISHED_LENS | {"models": _WITH_LENSES},
        "screening": _SCREENING | _PUBLISHED_LENS | {"models": (_LLAMA,), "limit": 6000},
    },
}
