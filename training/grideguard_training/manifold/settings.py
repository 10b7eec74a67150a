"""The parameters of Algorithm 1. The poster gives none; the defaults were chosen on `synthetic`'s spaces."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from grideguard.errors import InputError


@dataclass(frozen=True)
class Settings:
    #: A ball's volume is the number of other points in it. Volumes under `v_split` are the small radius.
    v_min: int = 8
    v_split: int = 512
    v_max: int = 2048
    #: Slopes in each of the two adjacent windows.
    window: int = 256
    #: The chance of any false rejection by one test, over all points and windows.
    alpha: float = 1e-3
    #: Compare the slopes themselves, as the poster writes it, in place of their logarithms.
    raw_slopes: bool = False

    def __post_init__(self) -> None:
        if not 0 < self.alpha < 1:
            raise InputError(f"alpha must be between 0 and 1, not {self.alpha}")
        if self.v_min < 1 or self.window < 2:
            raise InputError("no test would run: v_min must be at least 1, and a t-test's window at least 2")
        if not self.v_min + self.window < self.v_split <= self.v_max - self.window:
            raise InputError(
                f"no test would run at one radius or both: with a window of {self.window}, v_split "
                f"({self.v_split}) must be over v_min + window ({self.v_min + self.window}) and at most "
                f"v_max − window ({self.v_max - self.window})"
            )

    @classmethod
    def for_points(cls, points: int, **given: Any) -> "Settings":
        """What is `given`, over defaults that are halved until they span at most half of the points."""
        sizes = {name: getattr(cls, name) for name in ("v_min", "v_split", "v_max", "window")}
        while sizes["v_max"] > max(points // 2, 32):
            sizes = {name: max(1, size // 2) for name, size in sizes.items()}
        settings = cls(**sizes | given)
        if settings.v_max >= points:
            raise InputError(f"no test would run: v_max is {settings.v_max}, with {points} distinct points")
        return settings

    def variations(self) -> list[tuple[dict[str, Any], "Settings"]]:
        """Nearby settings, one change at a time, that need no more neighbours than these do."""
        options: dict[str, list[Any]] = {
            "window": [self.window // 16, self.window // 8, self.window // 4, self.window // 2],
            "v_min": [1, 8 * self.v_min],
            "v_split": [2 * self.v_split],
            "v_max": [self.v_max // 2],
            "alpha": [0.05, 1e-3, 1e-6],
            "raw_slopes": [not self.raw_slopes],
        }
        found = []
        for name, values in options.items():
            for value in values:
                with suppress(InputError):
                    found.append(({name: value}, replace(self, **{name: value})))
        return [(change, settings) for change, settings in found if settings != self]
