"""How text becomes features. A probe carries its recipe, and the feature cache is keyed by it."""

from typing import Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

PROFILE_SCALING = 4  # the range scaling of the profile that is reported
PROFILE_TOKENS = 10  # a shorter window has no profile


class Record(BaseModel):
    """A frozen part of a probe file, which refuses unknown fields and non-finite numbers."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, arbitrary_types_allowed=True)


class Recipe(Record):
    #: Layers that are run, from the first.
    depth: int = Field(ge=1)
    scalings: tuple[int, ...] = (PROFILE_SCALING,)
    #: Layers, from 1, whose token states are pooled.
    state_layers: tuple[int, ...] = ()
    #: N-grams are hashed into 2**ngram_bits buckets; 0 turns them off.
    ngram_bits: int = Field(default=0, ge=0, le=24)
    normalise: bool = False
    window: int = Field(default=1024, ge=16, le=1024)
    overlap: int = Field(default=128, ge=0)
    #: Most tokens in a block, the unit that spans are made of.
    block: int = Field(default=12, ge=4)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if PROFILE_SCALING not in self.scalings or any(s < 2 or s % 2 for s in self.scalings):
            raise ValueError(f"scalings must be even, and include {PROFILE_SCALING}")
        if list(self.state_layers) != sorted(set(self.state_layers) & set(range(1, self.depth + 1))):
            raise ValueError("state_layers must ascend from 1 to depth")
        if 2 * self.overlap > self.window:
            raise ValueError("overlap must be at most half the window")
        return self
