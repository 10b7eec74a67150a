"""The poster's two tables, from a scan."""

from dataclasses import asdict
from typing import Any

import numpy as np

from grideguard_training.manifold.scan import Scan
from grideguard_training.manifold.slopes import TESTS

RADII = ("small", "large")


def summarise(scan: Scan) -> dict[str, Any]:
    """Rejections, and the dimension quartiles of the points that pass the manifold test."""
    regular = scan.dimension[~scan.rejected[:, 0]]
    quartiles = np.percentile(regular, [25, 50, 75], axis=0).T if len(regular) else np.full((2, 3), np.nan)
    return {
        "points": len(scan.p),
        "settings": asdict(scan.settings),
        "tests": {
            test: {"rejections": scan.rejected[:, i].sum(), "smallest_p": scan.p[:, i].min()}
            for i, test in enumerate(TESTS)
        },
        "dimension_quartiles": dict(zip(RADII, quartiles, strict=True)),
        "sensitivity": scan.sensitivity,
    }


def theorem_2(width: int, dimension: int, context: int) -> dict[str, Any]:
    """Singularities persist into an output of m > 2wd / ℓ tokens, if m fits the context window w."""
    fewest = 2 * context * dimension // width + 1
    return {
        "latent_dimension": width,
        "bounding_dimension": dimension,
        "context_window": context,
        "min_output_tokens": fewest,
        "singularities_persist": "yes" if context >= fewest else "maybe",
    }
