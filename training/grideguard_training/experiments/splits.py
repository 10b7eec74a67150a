"""Five 80/20 splits of labelled prompts, at random or with near-duplicates kept together."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold

from grideguard_training.datasets import Row

FOLDS = 5
_SIMILAR = 0.8  # cosine of TF-IDF vectors

Split = tuple[NDArray, NDArray]


def near_duplicates(rows: Sequence[Row]) -> NDArray:
    """A number for each row, shared by rows that a chain of equal groups or similar texts joins."""
    words = TfidfVectorizer(token_pattern=r"\w+|\S", sublinear_tf=True).fit_transform([r.text for r in rows])
    similar = sparse.vstack([words[i : i + 512] @ words.T > _SIMILAR for i in range(0, len(rows), 512)])
    _, groups = np.unique([row.group or row.text for row in rows], return_inverse=True)
    members = sparse.csr_matrix((np.ones(len(rows)), (np.arange(len(rows)), groups)))
    return sparse.csgraph.connected_components(similar + members @ members.T, directed=False)[1]


def at_random(labels: NDArray, seed: int) -> list[Split]:
    return list(StratifiedKFold(FOLDS, shuffle=True, random_state=seed).split(labels, labels))


def by_group(labels: NDArray, groups: NDArray, seed: int) -> list[Split]:
    """Empty if a class has too few groups to appear in every split."""
    if min(len(set(groups[labels == label])) for label in (False, True)) < FOLDS:
        return []
    splits = list(StratifiedGroupKFold(FOLDS, shuffle=True, random_state=seed).split(labels, labels, groups))
    return splits if all(len(set(labels[side])) == 2 for split in splits for side in split) else []
