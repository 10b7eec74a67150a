"""The latency benchmark on CUDA, with random weights in Llama 3 8B's configuration. Downloads nothing.

python -m benchmarks.gpu
"""

import argparse
import json
import random
import string
import warnings
from collections.abc import Callable

import torch
import transformers
from torch import Tensor

from benchmarks.timing import Contender, clocked, medians
from grideguard.backbone import Backbone, Tokenizer
from grideguard.backbone.loading import Pretrained
from grideguard.features import extract
from grideguard.gride import Profiler, gride
from grideguard.recipe import Recipe
from grideguard.windows import split
from grideguard_training.fitting.recipes import recipe_for

LLAMA_3_8B = {
    "vocab_size": 128256,
    "hidden_size": 4096,
    "intermediate_size": 14336,
    "num_hidden_layers": 32,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "max_position_embeddings": 8192,
    "rms_norm_eps": 1e-5,
    "rope_theta": 500000.0,
}


def random_llama() -> Backbone:
    torch.manual_seed(0)
    with torch.device("cuda"):
        config = transformers.AutoConfig.for_model("llama", **LLAMA_3_8B)
        model = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).eval()
    tokenizer = Tokenizer(transformers.ByT5Tokenizer())  # one token a byte, and no files
    return Backbone(Pretrained(model, tokenizer, "random Llama 3 8B", None), torch.device("cuda"))


def synchronised(work: Callable[[int], object]) -> Contender:
    def run(index: int) -> None:
        work(index)
        torch.cuda.synchronize()

    return clocked(run)


def waits_in_layer_loop(backbone: Backbone, recipe: Recipe, ids: Tensor) -> int:
    """Copies to the host and other synchronisations, from the first layer's end to the finished profile."""
    profiler = Profiler(torch.ones_like(ids, dtype=torch.bool), recipe.scalings)

    def visit(_: int, states: Tensor) -> None:
        torch.cuda.set_sync_debug_mode("warn")
        profiler.add(states)

    with warnings.catch_warnings(record=True, action="always") as caught:
        backbone.run(ids, visit)
        profiler.finish()
        torch.cuda.set_sync_debug_mode("default")
    return sum("called a synchronizing" in str(warning.message) for warning in caught)


def compare(backbone: Backbone, recipe: Recipe, tokens: int, rounds: int) -> dict[str, float]:
    rng = random.Random(tokens)
    texts = ["".join(rng.choices(string.ascii_letters, k=tokens)) for _ in range(rounds + 3)]
    windows = [split(text, backbone.tokenizer, recipe).windows for text in texts]
    ids = [torch.from_numpy(window.ids)[None].cuda() for (window,) in windows]
    valid = torch.ones_like(ids[0], dtype=torch.bool)

    def with_geometry(index: int) -> tuple[Tensor, Tensor]:
        profiler = Profiler(valid, recipe.scalings)
        backbone.run(ids[index], lambda _, states: profiler.add(states))
        return profiler.finish()

    profile = with_geometry(0)[0][recipe.scalings.index(4), :, 0]
    stack: list[Tensor] = []
    backbone.run(ids[0], lambda _, states: stack.append(states))
    exact = torch.tensor([estimate.id if (estimate := gride(states[0])) else torch.nan for states in stack])

    def geometry(_: int) -> None:
        profiler = Profiler(valid, recipe.scalings)
        for states in stack:
            profiler.add(states)
        profiler.finish()

    contenders = {
        "bare_forward_ms": synchronised(lambda index: backbone.module(input_ids=ids[index], use_cache=False)),
        "forward_with_geometry_ms": synchronised(with_geometry),
        "geometry_alone_ms": synchronised(geometry),
        "all_features_ms": synchronised(lambda index: extract(backbone, recipe, windows[index])),
    }
    times = medians(contenders, rounds, warm_up=3)
    stack.clear()
    torch.cuda.reset_peak_memory_stats()
    extract(backbone, recipe, windows[0])
    return times | {
        "waits_for_the_device_in_the_layer_loop": waits_in_layer_loop(backbone, recipe, ids[0]),
        "peak_memory_gb": round(torch.cuda.max_memory_allocated() / 1e9, 2),
        "largest_error_against_float64": (profile.cpu() / exact - 1).abs().max().item(),
    }


@torch.inference_mode()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=25)
    args = parser.parse_args()
    if not torch.cuda.is_available():
        parser.error("this benchmark needs a CUDA GPU")
    backbone = random_llama()
    recipe = recipe_for("default", backbone)
    report = {
        "gpu": torch.cuda.get_device_name(),
        "torch": torch.__version__,
        "transformers": transformers.__version__,
    }
    print(
        json.dumps(
            report | {str(n): compare(backbone, recipe, n, args.rounds) for n in (32, 256, 1024)}, indent=1
        )
    )


if __name__ == "__main__":
    main()
