"""The three kinds of probe, scaled to any model. The settings were chosen on training folds."""

from grideguard.backbone import Backbone
from grideguard.recipe import Recipe
from grideguard_training.fitting.mixing import Blend
from grideguard_training.fitting.signals import Plan

PAPER_TOKENS = (500, 1000)

SIGNALS = {
    "user": {
        "states": Plan(None, states=0.01, splices=False, noise=0.02),
        "ngrams": Plan(None, ngrams=3e-5, splices=False),
        "phrase": Plan(2, states=0.03, ngrams=1e-5),
        "passage": Plan(8, states=0.03, ngrams=1e-5),
    },
    "tool": {
        "clause": Plan(1, states=0.03, ngrams=1e-5, caution=4.0),
        "phrase": Plan(2, states=0.009, ngrams=3e-5),
    },
}

BLENDS = {
    "user": (
        Blend(("profile", "states", "ngrams", "phrase", "passage"), spliced=False),
        Blend(("phrase", "passage"), spliced=True, share=1.2),
    ),
    "tool": (Blend(("profile", "clause", "phrase")),),
}

#: Depth, and the layers whose states are read, in thirtieths of the model.
_LAYERS = {"default": (30, (10, 14, 18, 22)), "fast": (10, (4, 6, 8, 10))}
_WIDE = 2048  # wider models read every second of those layers, or their features outgrow the memory


def recipe_for(kind: str, backbone: Backbone) -> Recipe:
    window = min(1024, backbone.context or 1024)
    if kind == "paper":
        return Recipe(depth=backbone.layers, window=window, overlap=window // 8)

    def scaled(layer: int) -> int:
        return max(1, round(layer * backbone.layers / 30))

    depth, layers = _LAYERS[kind]
    return Recipe(
        depth=scaled(depth),
        scalings=(2, 4, 8),
        state_layers=tuple(sorted(set(map(scaled, layers[1::2] if backbone.width > _WIDE else layers)))),
        ngram_bits=18,
        normalise=True,
        window=window,
        overlap=window // 8,
    )
