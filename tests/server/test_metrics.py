import subprocess

import numpy as np
import pytest

from grideguard.reference import Reference
from grideguard.results import Profile
from grideguard.server.metrics import STAGES, Metrics
from tests.server.harness import program
from tests.tiny import ATTACK, prose


def test_series_that_alerts_use_start_at_zero(start):
    replica = start()
    assert [replica.metric("verdicts_total", verdict=v) for v in ("malicious", "benign", "unscored")] == [
        0
    ] * 3
    assert replica.metric("errors_total", code="overloaded") == 0
    assert replica.metric("layer_deviation_below_total", layer="4") == 0


def test_traffic_is_counted_and_cache_hits_are_not_observed_again(start, tiny_screener):
    replica, probe = start(), tiny_screener.probe
    results = [replica.screen(text).json() for text in (prose(50), ATTACK, "Hi", prose(50))]
    metric = replica.metric
    for layer in range(1, 5):
        assert metric("layer_id_count", layer=str(layer)) == 2
        total = sum(result["profile"]["id"][layer - 1] for result in results[:2])
        assert metric("layer_id_sum", layer=str(layer)) == pytest.approx(total)
    assert (metric("verdicts_total", verdict="benign"), metric("verdicts_total", verdict="malicious")) == (
        3,
        1,
    )
    assert metric("score_sum") == pytest.approx(sum(result["score"] for result in results))
    assert metric("tokens_total") == sum(result["tokens"] for result in results[:3])
    assert metric("prompt_tokens_sum") == sum(result["tokens"] for result in results)
    assert metric("cache_hits_total") == 1
    assert [metric("stage_seconds_count", stage=stage) for stage in STAGES] == [4, 3, 3, 3]
    assert metric("requests_total", route="/screen", status="200") == 4
    assert metric("request_seconds_count", route="/screen") == 4
    assert metric("probe_info", probe=probe.identity, model=probe.model.name, revision="", device="cpu") == 1
    assert replica.metrics()["process_resident_memory_bytes",] > 0


def test_deviation_is_from_the_reference_at_the_prompt_s_length():
    reference = Reference(tokens=[10, 1000], mean=[[1.0] * 4, [3.0] * 4], std=[[0.1] * 4] * 2)
    metrics = Metrics()
    for tokens, mean in ((10, 1), (100, 2)):  # on the reference, 2 below it, far above it, and no estimate
        ids = [*np.exp([mean, mean - 0.2, mean + 5]).tolist(), None]
        metrics.observe_profile(Profile(ids, ids, tokens, False), reference)

    def by_layer(name):
        read = metrics.registry.get_sample_value
        return pytest.approx([read(f"grideguard_layer_{name}", {"layer": n}) or 0 for n in "1234"], abs=1e-9)

    assert by_layer("deviation_count") == [2, 2, 2, 0]
    assert by_layer("deviation_sum") == [0, -4, 12, 0]
    assert by_layer("deviation_above_total") == [0, 0, 12, 0]
    assert by_layer("deviation_below_total") == [0, 4, 0, 0]
    for name, shift in (("id", 0), ("low", -0.1), ("high", 0.1)):
        assert by_layer(f"reference_{name}_total") == [np.exp([1 + shift, 2 + shift]).sum()] * 3 + [0]


def test_unknown_paths_add_no_series(replica):
    replica.get("/unknown")
    replica.get("/metrics")
    before = replica.metrics()
    for index in range(100):
        replica.get(f"/unknown/{index}")
    after = replica.metrics()
    assert after.keys() == before.keys()
    other = ("grideguard_requests_total", ("route", "other"), ("status", "404"))
    assert after[other] == before[other] + 100


@pytest.mark.integration
def test_promtool_accepts_the_export(replica):
    replica.screen(prose(50))
    command = [program("promtool", "PROMTOOL"), "check", "metrics"]
    check = subprocess.run(command, input=replica.get("/metrics").text, capture_output=True, text=True)
    assert (check.returncode, check.stdout + check.stderr) == (0, "")
