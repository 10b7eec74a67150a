"""Ways to get under the bare forward pass on the CPU: their speed, and how far they move the ID profile.

pip install onnxruntime onnxscript
python -m benchmarks.floor [WAY ...]
"""

import argparse
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from transformers import AutoModel, AutoTokenizer

from benchmarks.stack.traffic import text_of_length
from benchmarks.timing import Contender, clocked, medians
from grideguard.backbone import Backbone
from grideguard.gride import gride
from grideguard.probe import Probe

#: From token ids [1, n] to every layer's states.
Forward = Callable[[Tensor], Sequence[Tensor]]
BARE = "bare"


class Stack(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        card = Probe.load().model
        self.model: Any = AutoModel.from_pretrained(card.name, revision=card.revision, dtype=torch.float32)
        self.eval().requires_grad_(False)

    def forward(self, ids: Tensor) -> Sequence[Tensor]:
        return self.model(input_ids=ids, use_cache=False, output_hidden_states=True).hidden_states[1:]


def shipped() -> Forward:
    card = Probe.load().model
    backbone = Backbone.load(card.name, card.revision, device="cpu")

    def forward(ids: Tensor) -> list[Tensor]:
        stack: list[Tensor] = []
        backbone.run(ids, lambda _, states: stack.append(states))
        return stack

    return forward


def compiled() -> Forward:
    stack = Stack()
    for block in stack.model.layers:
        block.compile(dynamic=True)
    return stack


def int8() -> Forward:
    return torch.ao.quantization.quantize_dynamic(Stack(), {nn.Linear}, dtype=torch.qint8)


def onnx() -> Forward:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    with tempfile.TemporaryDirectory() as folder:
        file, shapes = Path(folder) / "model.onnx", ({1: torch.export.Dim("n", max=1024)},)
        torch.onnx.export(Stack(), (torch.arange(64)[None],), file, dynamic_shapes=shapes, verbose=False)
        session = onnxruntime.InferenceSession(file, options)
    return lambda ids: [torch.from_numpy(states) for states in session.run(None, {"ids": ids.numpy()})]


WAYS = {way.__name__: way for way in (shipped, compiled, int8, onnx)}


def profile(stack: Sequence[Tensor]) -> Tensor:
    return torch.tensor([found.id if (found := gride(states[0])) else torch.nan for states in stack])


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ways", nargs="*", default=list(WAYS), metavar="WAY", help=", ".join(WAYS))
    parser.add_argument("--tokens", type=int, nargs="+", default=[32, 256, 1024])
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    if unknown := set(args.ways) - set(WAYS):
        parser.error(f"{min(unknown)} is not one of {', '.join(WAYS)}")
    tokenizer: Any = AutoTokenizer.from_pretrained(Probe.load().model.name)
    ids = {n: torch.tensor([tokenizer(text_of_length(tokenizer, n, 0)).input_ids]) for n in args.tokens}
    stock, ways = Stack(), {name: WAYS[name]() for name in args.ways}

    def contenders(tokens: Tensor) -> dict[str, Contender]:
        def timed(forward: Forward) -> Contender:
            return clocked(lambda _: forward(tokens))

        bare = timed(lambda tokens: stock.model(input_ids=tokens, use_cache=False))
        return {BARE: bare} | {name: timed(forward) for name, forward in ways.items()}

    columns = [medians(contenders(tokens), args.rounds, rest=0.15) for tokens in ids.values()]
    longest = ids[max(ids)]
    exact = profile(stock(longest))
    print("| Time ÷ bare forward pass |", *(f"{n:,} tokens |" for n in ids), "Largest change of ID |")
    print("| --- |" + " ---: |" * (len(ids) + 1))
    for name, forward in ways.items():
        change = (profile(forward(longest)) / exact - 1).abs().max()
        print(f"| {name} |", *(f"{times[name] / times[BARE]:.2f} |" for times in columns), f"{change:.3%} |")


if __name__ == "__main__":
    main()
