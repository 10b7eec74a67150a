import re
import subprocess
from pathlib import Path

import pytest
import yaml

from benchmarks.stack import DOCKER
from benchmarks.stack.prometheus import hastened
from grideguard.server.app import create_app
from grideguard.server.errors import STATUS
from grideguard.server.service import Service
from grideguard.server.settings import Settings

CASES = sorted((Path(__file__).parent / "rules").glob("*.yml"))
TEXT = (DOCKER / "prometheus/rules.yml").read_text()
RULES = yaml.safe_load(TEXT)
ALERTS = {rule["alert"] for group in RULES["groups"] for rule in group["rules"] if "alert" in rule}


def promtool(*arguments):
    return subprocess.run(
        ["promtool", *arguments], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )


@pytest.mark.integration
def test_promtool_accepts_the_configuration(need):
    need("promtool")
    done = promtool("check", "config", DOCKER / "prometheus/prometheus.yml")
    assert done.returncode == 0, done.stdout


@pytest.mark.integration
@pytest.mark.parametrize("file", CASES, ids=lambda file: file.stem)
def test_promtool_cases(need, file):
    need("promtool")
    done = promtool("test", "rules", file)
    assert done.returncode == 0, done.stdout


def test_every_alert_has_a_case_where_it_fires_and_one_where_it_does_not():
    tests = [test for file in CASES for test in yaml.safe_load(file.read_text())["tests"]]
    seen = {(c["alertname"], "exp_alerts" in c) for test in tests for c in test.get("alert_rule_test", [])}
    assert seen == {(alert, fires) for alert in ALERTS for fires in (True, False)}


def test_every_alert_is_documented():
    manual = (DOCKER.parent / "docs/monitoring.md").read_text()
    assert set(re.findall(r"Grideguard[A-Z]\w+", manual)) == ALERTS


def test_the_rules_name_real_error_codes():
    codes = {code for match in re.findall(r'code=~?"(.+?)"', TEXT) for code in match.split("|")}
    assert codes and codes <= STATUS.keys()


def test_latency_covers_every_screening_route_and_no_other():
    (pattern,) = re.findall(r'route=~"(.+?)"', TEXT)
    paths = create_app(Service(Settings())).openapi()["paths"]
    matched = {path for path in paths if re.fullmatch(pattern, path)}
    assert matched == {path for path, methods in paths.items() if "post" in methods}
    assert pattern in (DOCKER / "grafana/dashboards/grideguard.json").read_text()


def test_the_kubernetes_copy_is_current():
    copy = yaml.safe_load((DOCKER / "kubernetes/monitoring/rules.yaml").read_text())
    assert copy["spec"] == RULES, "run docker/kubernetes/monitoring/copy-rules"


def test_hastening_shortens_durations_and_leaves_names():
    assert (
        hastened("a:mean15m[1d] offset 1h\nfor: 5m", 60) == "a:mean15m[1440000ms] offset 60000ms\nfor: 5000ms"
    )
