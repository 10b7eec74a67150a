"""What Prometheus made of a replay, as arrays with one value a minute."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from benchmarks.stack.prometheus import Prometheus, hastened


class Phase(NamedTuple):
    name: str
    start: int
    end: int

    @property
    def minutes(self) -> slice:
        return slice(self.start, self.end)


@dataclass(frozen=True)
class History:
    prometheus: Prometheus
    #: When the replay began, in Unix time.
    start: float
    minutes: int
    speed: float

    def time(self, minute: int) -> float:
        """A moment by which the page saved after this minute, from 0, has been scraped."""
        return round(self.start + (minute + 1.9) * 60 / self.speed, 3)

    def rows(self, query: str) -> list[tuple[dict[str, Any], NDArray[np.float64]]]:
        """The labels and values of each series. NaN where it is absent."""
        start, end, step = self.time(0), self.time(self.minutes - 1), 60 / self.speed
        answer = self.prometheus.api(
            "query_range", query=hastened(query, self.speed), start=start, end=end + step / 2, step=step
        )
        rows = []
        for row in answer["result"]:
            values = np.full(self.minutes, np.nan)
            for time, value in row["values"]:
                values[round((time - start) / step)] = float(value)
            rows.append((row["metric"], values))
        return rows

    def series(self, query: str) -> NDArray[np.float64]:
        rows = self.rows(query)
        return rows[0][1] if rows else np.full(self.minutes, np.nan)

    def by_layer(self, query: str) -> NDArray[np.float64]:
        """[layers, minutes]"""
        return np.stack([values for _, values in sorted(self.rows(query), key=lambda r: int(r[0]["layer"]))])

    def threshold(self) -> float:
        """The drift figure above which the loaded alert may fire."""
        rules = [rule for group in self.prometheus.api("rules")["groups"] for rule in group["rules"]]
        (query,) = [rule["query"] for rule in rules if rule["name"] == "GrideguardDrift"]
        return float(query.partition(" > ")[2].split()[0])

    def alert(self, state: str) -> NDArray[np.bool_]:
        return self.series(f'ALERTS{{alertname="GrideguardDrift",alertstate="{state}"}}') == 1
