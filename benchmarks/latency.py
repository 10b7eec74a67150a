"""A whole HTTP request against the bare forward pass, the authors' recipe and a peer, on the CPU.

python -m benchmarks.latency [--dadapy PYTHON] [--peer PYTHON]
"""

import argparse
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import httpx
import numpy as np
import torch
from torch import Tensor
from transformers import AutoModelForCausalLM, AutoTokenizer

from benchmarks.stack.replica import replica
from benchmarks.stack.traffic import text_of_length
from benchmarks.timing import Contender, clocked, medians
from benchmarks.workers import Worker
from grideguard.gride import Profiler
from grideguard.probe import Probe

BARE, RECIPE, OURS, THEIRS = "bare forward pass", "authors' recipe", "geometry", "scikit-learn + DADApy"
#: The range scaling to ask DADApy for. It computes every power of two up to twice that: first the same
#: scalings as the default probe, then those of the authors' published profiles.
RANGES = {"scalings 2–8": 4, "scalings 2–256": 128}
RATIOS = [
    ("HTTP, default", BARE),
    ("HTTP, fast", BARE),
    *((f"{RECIPE}, {name}", "HTTP, default") for name in RANGES),
    *((f"{THEIRS}, {name}", OURS) for name in RANGES),
]


class Bench:
    def __init__(self, stack: ExitStack, args: argparse.Namespace) -> None:
        self.probe = Probe.load()
        name, revision = self.probe.model.name, self.probe.model.revision
        self.model: Any = AutoModelForCausalLM.from_pretrained(name, revision=revision, dtype=torch.float32)
        self.tokenizer: Any = AutoTokenizer.from_pretrained(name, revision=revision)
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        self.dadapy = args.dadapy and stack.enter_context(Worker.dadapy(args.dadapy))
        self.peer = args.peer and stack.enter_context(Worker.peer(args.peer))
        self.client = stack.enter_context(httpx.Client(timeout=300, trust_env=False))
        self.urls = {
            p: stack.enter_context(replica(p, self.folder, device="cpu")).url for p in ("default", "fast")
        }

    def ids(self, text: str) -> Tensor:
        return self.tokenizer(text, add_special_tokens=False, return_tensors="pt").input_ids

    def contenders(self, texts: list[str]) -> dict[str, Contender]:
        ids = [self.ids(text) for text in texts]
        # One pass serves both geometries in every round: their cost does not depend on the text.
        states = self.model(ids[0], output_hidden_states=True).hidden_states[1:]
        np.save(self.folder / "fixed.npy", torch.cat(states).numpy())

        def request(url: str) -> Contender:
            return clocked(
                lambda i: self.client.post(f"{url}/screen", json={"prompt": texts[i]}).raise_for_status()
            )

        def geometry(_: int) -> None:
            profiler = Profiler(torch.ones_like(ids[0], dtype=torch.bool), self.probe.recipe.scalings)
            for layer in states:
                profiler.add(layer)
            profiler.finish()

        def theirs(scaling: int) -> Contender:
            question = {"file": str(self.folder / "fixed.npy"), "scaling": scaling}
            return lambda _: self.dadapy.ask(question)["seconds"]

        def recipe(scaling: int) -> Contender:
            causal_lm = clocked(lambda i: self.model(ids[i], output_hidden_states=True))
            return lambda i: causal_lm(i) + theirs(scaling)(i)

        found = {f"HTTP, {name}": request(url) for name, url in self.urls.items()}
        found[BARE] = clocked(lambda i: self.model.base_model(input_ids=ids[i], use_cache=False))
        found[OURS] = clocked(geometry)
        if self.dadapy:
            found |= {f"{THEIRS}, {name}": theirs(scaling) for name, scaling in RANGES.items()}
            found |= {f"{RECIPE}, {name}": recipe(scaling) for name, scaling in RANGES.items()}
        if self.peer:
            found["stackone-defender"] = lambda i: self.peer.ask(texts[i])["seconds"]
        return found


@torch.inference_mode()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dadapy", type=Path, metavar="PYTHON", help="of a venv with dadapy")
    parser.add_argument("--peer", type=Path, metavar="PYTHON", help="of a venv with stackone-defender")
    parser.add_argument("--tokens", type=int, nargs="+", default=[32, 256, 1024])
    parser.add_argument("--rounds", type=int, default=9)
    args = parser.parse_args()
    with ExitStack() as stack:
        bench = Bench(stack, args)
        columns = [
            medians(
                bench.contenders(
                    [text_of_length(bench.tokenizer, n, seed) for seed in range(args.rounds + 1)]
                ),
                args.rounds,
                rest=0.15,
            )
            for n in args.tokens
        ]
    print("| Median |", *(f"{n:,} tokens |" for n in args.tokens))
    print("| --- |" + " ---: |" * len(columns))
    for name in columns[0]:
        print(f"| {name} |", *(f"{column[name]:,.0f} ms |" for column in columns))
    for top, bottom in RATIOS:
        if top in columns[0]:
            print(f"| {top} ÷ {bottom} |", *(f"{column[top] / column[bottom]:.2f} |" for column in columns))


if __name__ == "__main__":
    main()
