"""The Prometheus export. Drift is exported as sums and counts, which add up across replicas."""

import math
from typing import TYPE_CHECKING, get_args

import numpy as np
from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    Info,
    ProcessCollector,
    Summary,
    disable_created_metrics,
)

from grideguard.reference import Reference
from grideguard.results import Profile, Result, Verdict
from grideguard.server.errors import STATUS

if TYPE_CHECKING:
    from grideguard.screener import Screener

STAGES = ("tokenize", "queue", "model", "probe")
_CLIP = 6.0  # standard deviations; one degenerate prompt must not look like drift
_SECONDS = (0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300)


class Metrics:
    def __init__(self) -> None:
        disable_created_metrics()  # they would double the number of series
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)

        def counter(name: str, text: str, *labels: str) -> Counter:
            return Counter(name, text, labels, "grideguard", registry=registry)

        def gauge(name: str, text: str) -> Gauge:
            return Gauge(name, text, (), "grideguard", registry=registry)

        def histogram(name: str, text: str, buckets: tuple[float, ...], *labels: str) -> Histogram:
            return Histogram(name, text, labels, "grideguard", registry=registry, buckets=buckets)

        def summary(name: str, text: str) -> Summary:
            return Summary(name, text, ["layer"], "grideguard", registry=registry)

        self.tokens = counter("tokens", "Tokens through the model, with the overlap of windows.")
        self.cache_hits = counter("cache_hits", "Texts answered from the cache.")
        self.errors = counter("errors", "Failures by error code.", "code")
        self.requests = counter("requests", "Requests by route and status.", "route", "status")
        self.request_seconds = histogram("request_seconds", "Time to answer a request.", _SECONDS, "route")
        self.stage_seconds = histogram("stage_seconds", "A request's time by stage.", _SECONDS, "stage")
        self.queue_tokens = gauge("queue_tokens", "Tokens waiting for the model.")
        self.queue_capacity = gauge("queue_capacity_tokens", "The most tokens that may wait.")
        self.ready = gauge("ready", "1 while /ready answers 200.")
        self._probe = Info("probe", "The probe and model in use.", (), "grideguard", registry=None)
        self._verdicts = counter("verdicts", "Verdicts given, one a prompt or chat.", "verdict")
        self._score = histogram("score", "Scores given.", (0.01, *(i / 20 for i in range(1, 20)), 0.99, 1))
        self._prompt_tokens = histogram(
            "prompt_tokens", "Screened tokens in a prompt or chat.", tuple(2**i for i in range(3, 16))
        )
        self._layer_summaries = (
            summary("layer_id", "Intrinsic dimension of each newly measured text."),
            summary("layer_deviation", "Standard deviations from the benign log ID at the text's length."),
        )
        # rate() reads a sum that falls as a restart, so the deviation is also split into two that only rise.
        self._layer_counters = (
            counter("layer_deviation_above", "Sum of the positive deviations.", "layer"),
            counter("layer_deviation_below", "Sum of the negative deviations, without their sign.", "layer"),
            counter("layer_reference_id", "Sum of the benign ID at each observed length.", "layer"),
            counter("layer_reference_low", "The same, one standard deviation lower.", "layer"),
            counter("layer_reference_high", "The same, one standard deviation higher.", "layer"),
        )
        # A series that first appears at 1 shows no increase, so all start at 0.
        for verdict in get_args(Verdict):
            self._verdicts.labels(verdict)
        for code in STATUS:
            self.errors.labels(code)
        for stage in STAGES:
            self.stage_seconds.labels(stage)

    def describe(self, screener: "Screener") -> None:
        probe = screener.probe
        self._probe.info(
            {
                "probe": probe.identity,
                "model": probe.model.name,
                "revision": probe.model.revision or "",
                "device": str(screener.backbone.device),
            }
        )
        self.registry.register(self._probe)
        for metric in (*self._layer_summaries, *self._layer_counters):
            for layer in range(1, probe.recipe.depth + 1):
                metric.labels(layer)

    def observe_verdict(self, result: Result) -> None:
        self._verdicts.labels(result.verdict).inc()
        self._prompt_tokens.observe(result.tokens)
        if result.score is not None:
            self._score.observe(result.score)

    def observe_profile(self, profile: Profile, reference: Reference) -> None:
        mean, std = reference.at(profile.tokens)
        deviation = reference.deviation(profile.id, profile.tokens).clip(-_CLIP, _CLIP)
        observed = np.array([profile.id, deviation], dtype=np.float64)
        parts = np.maximum([deviation, -deviation], 0)
        sums = np.vstack([parts, np.exp([mean, mean - std, mean + std])])
        for layer, (values, amounts) in enumerate(zip(observed.T.tolist(), sums.T.tolist(), strict=True), 1):
            if math.isnan(values[0]):  # no estimate
                continue
            for summary, value in zip(self._layer_summaries, values, strict=True):
                summary.labels(layer).observe(value)
            for counter, amount in zip(self._layer_counters, amounts, strict=True):
                counter.labels(layer).inc(amount)
