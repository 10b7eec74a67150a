"""The benign ID profile as a function of length. ID depends on the number of tokens."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import Field, PositiveFloat, model_validator

from grideguard.recipe import Record


def knot_weights(knots: Sequence[float], tokens: ArrayLike) -> NDArray[np.float64]:
    """Weights [..., knots] that interpolate linearly in log length, and are flat beyond the last knots."""
    return np.stack([np.interp(np.log(tokens), np.log(knots), unit) for unit in np.eye(len(knots))], axis=-1)


class ByLength(Record):
    """A table with one row for each length in `tokens`."""

    tokens: list[PositiveFloat] = Field(min_length=1)

    @model_validator(mode="after")
    def _ascending(self) -> Self:
        if self.tokens != sorted(set(self.tokens)):
            raise ValueError("tokens must ascend")
        return self


class Reference(ByLength):
    """Mean and standard deviation of log ID, one column a layer."""

    mean: list[list[float]]
    std: list[list[PositiveFloat]]

    @model_validator(mode="after")
    def _rectangular(self) -> Self:
        if (
            not len(self.mean) == len(self.std) == len(self.tokens)
            or len({*map(len, self.mean + self.std)}) > 1
        ):
            raise ValueError("mean and std need one row of equal length for each entry of tokens")
        return self

    def at(self, tokens: ArrayLike) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Mean and standard deviation of log ID by layer, for windows of this length."""
        weights = knot_weights(self.tokens, tokens)
        return weights @ np.array(self.mean), weights @ np.array(self.std)

    def deviation(self, ids: ArrayLike | Sequence[float | None], tokens: ArrayLike) -> NDArray[np.float64]:
        """Standard deviations from the benign mean by layer. NaN where `ids` has no estimate."""
        mean, std = self.at(tokens)
        return (np.log(np.asarray(ids, dtype=np.float64)) - mean) / std
