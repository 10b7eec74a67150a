"""The shipped probe's metrics through a real Prometheus: the drift alert, and every query that reads them."""

import json
import re
import subprocess

import numpy as np
import pytest
import yaml

from benchmarks import drift
from benchmarks.stack import DOCKER, traffic
from benchmarks.stack.drift_plot import plot
from benchmarks.stack.prometheus import hastened

pytestmark = [pytest.mark.integration, pytest.mark.real_model]

ORDINARY, SHORTER, SHUFFLED, _ = drift.PHASES
DASHBOARD = json.loads((DOCKER / "grafana/dashboards/grideguard.json").read_text())
TARGETS = {
    f"{panel['id']} {panel['title']} {target['refId']}": target
    for panel in DASHBOARD["panels"]
    for target in panel.get("targets", [])
} | {annotation["name"]: annotation for annotation in DASHBOARD["annotations"]["list"]}


@pytest.fixture(scope="module")
def recording(need, tmp_path_factory):
    need("prometheus", "promtool")
    return drift.record(
        "default", traffic.benign_prompts(traffic.EXAMPLES), tmp_path_factory.mktemp("service")
    )


@pytest.fixture(scope="module")
def history(recording, tmp_path_factory):
    with drift.monitored(recording, tmp_path_factory.mktemp("prometheus")) as history:
        yield history


def test_promtool_accepts_the_metrics(recording):
    for page in (recording.pages[0], recording.pages[-1]):
        done = subprocess.run(["promtool", "check", "metrics"], input=page, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr


def test_the_rules_and_the_autoscaler_read_only_exported_metrics(recording):
    files = ["prometheus/rules.yml", "kubernetes/base/autoscaler.yaml", "kubernetes/prometheus-adapter.yaml"]
    text = "".join((DOCKER / file).read_text() for file in files)
    exported = set(re.findall(r"^grideguard_\w+", recording.pages[-1], re.MULTILINE))
    assert set(re.findall(r"(?<!:)\bgrideguard_\w+", text)) <= exported


@pytest.mark.parametrize("phase", [ORDINARY, SHORTER], ids=lambda phase: phase.name)
def test_ordinary_traffic_is_judged_and_leaves_the_alert_quiet(history, phase):
    assert history.series("job:grideguard_drift:max15m")[phase.end - 1] < history.threshold()
    assert not (history.alert("pending") | history.alert("firing"))[phase.minutes].any()


def test_the_shorter_traffic_is_shorter(recording):
    assert recording.tokens[SHORTER.minutes].mean() < 0.6 * recording.tokens[ORDINARY.minutes].mean()


def test_shuffled_words_fire_the_alert_until_they_stop(recording, history):
    assert history.alert("firing")[SHUFFLED.end - 1], drift.table(recording, history)
    assert drift.as_expected(history), drift.table(recording, history)


def test_every_rule_evaluates_and_every_recording_rule_has_data(history):
    loaded = [rule for group in history.prometheus.api("rules")["groups"] for rule in group["rules"]]
    shipped = yaml.safe_load((DOCKER / "prometheus/rules.yml").read_text())["groups"]
    assert len(loaded) == sum(len(group["rules"]) for group in shipped)
    assert [rule["name"] for rule in loaded if rule["health"] != "ok"] == []
    assert [
        rule["name"] for rule in loaded if rule["type"] == "recording" and not history.rows(rule["name"])
    ] == []


@pytest.mark.parametrize("name", TARGETS)
def test_every_dashboard_query_has_data(history, name):
    query = TARGETS[name]["expr"].replace("$job", "grideguard").replace("$__rate_interval", "2m")
    query = query.removesuffix(" or vector(0)")  # which always has data
    if TARGETS[name].get("instant"):
        now = history.time(SHUFFLED.end - 1)
        values = list(history.prometheus.query(hastened(query, drift.SPEED), time=now).values())
    else:
        values = [values for _, values in history.rows(query)]
    assert np.isfinite(values).any()


def test_the_dashboard_finds_its_job(history):
    (variable,) = [v for v in DASHBOARD["templating"]["list"] if v["type"] == "query"]
    selector, label = re.fullmatch(r"label_values\((.+), (\w+)\)", variable["query"]).groups()
    assert history.prometheus.api(f"label/{label}/values", **{"match[]": selector}) == ["grideguard"]


def test_the_plot_is_drawn(history, tmp_path):
    plot(history, drift.PHASES, tmp_path / "drift.png")
    assert (tmp_path / "drift.png").read_bytes().startswith(b"\x89PNG")
