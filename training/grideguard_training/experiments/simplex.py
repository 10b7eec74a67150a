"""The toy model of section 5: next-token probabilities drawn uniformly from a simplex."""

import numpy as np
from numpy.typing import NDArray
from scipy import special, stats

_SIZES = 2 ** np.arange(1, 11)


def expected_entropy(size: NDArray) -> NDArray:
    """Equation 9: ψ(D + 1) − ψ(2) for a simplex of D outcomes."""
    return special.digamma(size + 1) - special.digamma(2)


def simulate(seed: int, draws: int = 2000) -> dict[str, NDArray]:
    rng = np.random.default_rng(seed)
    entropies = np.array([stats.entropy(rng.dirichlet(np.ones(size), draws), axis=1) for size in _SIZES])
    return {
        "size": _SIZES,
        "sampled": entropies.mean(1),
        "stderr": stats.sem(entropies, axis=1),
        "equation_9": expected_entropy(_SIZES),
        "equation_11": np.log(_SIZES) + np.euler_gamma - 1,
    }
