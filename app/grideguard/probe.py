"""The probe file: versioned JSON that names its model and holds everything needed to score with it."""

import hashlib
import json
from functools import cached_property
from importlib import resources
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, ValidationError, model_validator

from grideguard.errors import ProbeError
from grideguard.files import write_atomically
from grideguard.head import Head
from grideguard.recipe import Recipe, Record
from grideguard.reference import Reference

FORMAT = 1
SHIPPED = ("default", "fast", "paper")


class ModelCard(Record):
    name: str
    revision: str | None
    layers: int
    width: int
    vocabulary: int


class SelfCheck(Record):
    text: str = Field(min_length=1)
    #: The expected score under each head, as log-odds, which do not saturate.
    logits: dict[str, float]


class Probe(Record):
    format: Literal[1] = 1
    name: str = Field(pattern=r"^[\w.-]+$")
    model: ModelCard
    #: The precision that the self-check was computed in.
    dtype: str
    recipe: Recipe
    #: The shortest and longest text that gets a verdict; None for any length.
    supported_tokens: tuple[int, int] | None = None
    #: `user` always, and `tool` if tool results have weights or a threshold of their own.
    heads: dict[Literal["user", "tool"], Head]
    #: Benign log ID at range scaling 4, which drift is measured against.
    reference: Reference
    #: Token id to text, for tokens whose embedding fails the manifold or fiber-bundle test.
    irregular_tokens: dict[int, str] = Field(default_factory=dict)
    self_check: list[SelfCheck] = Field(min_length=2)
    provenance: dict[str, Any] = Field(default_factory=dict)
    metrics: dict[str, Any] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _shapes_agree(self) -> Self:
        recipe = self.recipe
        if "user" not in self.heads:
            raise ValueError("heads.user is missing")
        if any(check.logits.keys() != self.heads.keys() for check in self.self_check):
            raise ValueError("self_check needs one logit for each head")
        profile = len(recipe.scalings) * recipe.depth
        states = len(recipe.state_layers) * self.model.width
        expected: list[tuple[str, Any, int]] = [("reference.mean", self.reference.mean[0], recipe.depth)]
        for role, head in self.heads.items():
            expected.append((f"heads.{role}.profile.weights", head.profile.weights, profile))
            expected.append((f"heads.{role}.profile.centre", head.profile.centre.mean[0], profile))
            for name, signal in head.signals.items():
                expected.append((f"heads.{role}.signals.{name}.states", signal.states, states))
                expected.append((f"heads.{role}.signals.{name}.ngrams", signal.ngrams, 2**recipe.ngram_bits))
        for field, values, size in expected:
            if values is not None and len(values) != size:
                raise ValueError(f"{field} has {len(values)} values where the recipe and model give {size}")
        return self

    @classmethod
    def load(cls, probe: str | Path = "default") -> "Probe":
        """Read a shipped probe by name, or a file."""
        shipped = probe in SHIPPED
        file = resources.files("grideguard_models") / f"{probe}.json" if shipped else Path(probe).expanduser()
        try:
            data = json.loads(file.read_bytes())
        except OSError as error:
            raise ProbeError(
                f"probe {probe} cannot be read: {error.strerror}. Give a file, or one of {', '.join(SHIPPED)}"
            ) from error
        except (ValueError, RecursionError) as error:
            raise ProbeError(f"probe {probe} is cut off or is not valid JSON: {error}") from error
        version = data.get("format") if isinstance(data, dict) else None
        if version != FORMAT:
            raise ProbeError(f"probe {probe} has format {version!r}, and this release reads format {FORMAT}")
        try:
            return cls.model_validate(data)
        except ValidationError as error:
            faults = [
                ": ".join(filter(None, [".".join(map(str, e["loc"])), e["msg"]])) for e in error.errors()
            ]
            raise ProbeError(f"probe {probe} is damaged: {'; '.join(faults[:3])}") from error

    def save(self, path: str | Path) -> None:
        write_atomically(Path(path), self.model_dump_json(indent=1) + "\n")

    def replace(self, **changes: Any) -> "Probe":
        """A validated copy, with an identity of its own."""
        return Probe(**{name: getattr(self, name) for name in Probe.model_fields} | changes)

    def head(self, role: str) -> Head:
        return self.heads.get("tool" if role == "tool" else "user", self.heads["user"])

    @cached_property
    def identity(self) -> str:
        """The name and a hash of the content, such as `default@3fa1c2`."""
        return f"{self.name}@{hashlib.sha256(self.model_dump_json().encode()).hexdigest()[:6]}"
