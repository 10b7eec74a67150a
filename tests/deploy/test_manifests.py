"""The deployment files against each other, and against the settings that the service really has."""

import json
import re
from importlib.metadata import version

import pytest
import yaml

from benchmarks.stack import DOCKER
from grideguard.server.settings import Settings, variable

ROOT = DOCKER.parent
KUBERNETES = DOCKER / "kubernetes"


def load(path):
    return yaml.safe_load(path.read_text())


COMPOSE = load(ROOT / "docker-compose.yml")["services"]
POD = load(KUBERNETES / "base/deployment.yaml")["spec"]["template"]["spec"]
FILES = [
    ROOT / "Dockerfile",
    ROOT / "docker-compose.yml",
    DOCKER / "compose.gpu.yml",
    *KUBERNETES.rglob("*.yaml"),
]
TEXT = "\n".join(file.read_text() for file in FILES)


def test_every_variable_is_a_setting():
    known = {variable(name) for name in Settings.model_fields} | {"GRIDEGUARD_CACHE"}
    assert set(re.findall(r"GRIDEGUARD_[A-Z_]+", TEXT)) <= known


def test_image_tags_follow_the_release():
    assert set(re.findall(r"(?:image: grideguard:|newTag: )([\d.]+)", TEXT)) == {version("grideguard")}


@pytest.mark.parametrize("name", COMPOSE)
def test_compose_pins_images_and_publishes_only_on_loopback(name):
    assert re.search(r":v?\d+\.\d+\.\d+$", COMPOSE[name]["image"])
    assert all(port.startswith("127.0.0.1:") for port in COMPOSE[name]["ports"])


def test_what_compose_mounts_exists():
    sources = [volume.split(":")[0] for service in COMPOSE.values() for volume in service["volumes"]]
    folders = [ROOT / source for source in sources if source.startswith(".")]
    assert folders and all(any(folder.iterdir()) for folder in folders)


def test_the_build_context_holds_what_the_dockerfile_copies():
    lines = re.findall(r"^COPY (?!--from)(.+) \S+$", (ROOT / "Dockerfile").read_text(), re.MULTILINE)
    copied = {source for line in lines for source in line.split()}
    assert copied == set(re.findall(r"^!(.+)$", (ROOT / ".dockerignore").read_text(), re.MULTILINE))
    assert all((ROOT / source).exists() for source in copied)


def test_grafana_reaches_prometheus_and_prometheus_the_service():
    (source,) = load(DOCKER / "grafana/provisioning/datasources/prometheus.yml")["datasources"]
    (provider,) = load(DOCKER / "grafana/provisioning/dashboards/grideguard.yml")["providers"]
    config = load(DOCKER / "prometheus/prometheus.yml")
    port = COMPOSE["grideguard"]["environment"]["GRIDEGUARD_PORT"]
    assert source["url"] == "http://prometheus:" + COMPOSE["prometheus"]["ports"][0].rpartition(":")[2]
    assert source["jsonData"]["timeInterval"] == config["global"]["scrape_interval"]
    assert f"./docker/grafana/dashboards:{provider['options']['path']}:ro" in COMPOSE["grafana"]["volumes"]
    assert config["scrape_configs"][0]["static_configs"] == [{"targets": [f"grideguard:{port}"]}]


def test_dashboard_panels_do_not_overlap():
    panels = json.loads((DOCKER / "grafana/dashboards/grideguard.json").read_text())["panels"]
    cells = [
        (box["x"] + x, box["y"] + y)
        for box in (panel["gridPos"] for panel in panels)
        for x in range(box["w"])
        for y in range(box["h"])
    ]
    assert len(cells) == len(set(cells))
    assert len(panels) == len({panel["id"] for panel in panels})


@pytest.mark.parametrize(
    "file", sorted(DOCKER.rglob("kustomization.yaml")), ids=lambda file: file.parent.name
)
def test_a_kustomization_uses_every_manifest_beside_it(file):
    kustomization = load(file)
    patches = [patch["path"] for patch in kustomization.get("patches", []) if "path" in patch]
    used = {file.parent / name for name in kustomization.get("resources", []) + patches}
    assert all(path.exists() for path in used)
    assert set(file.parent.glob("*.yaml")) <= used | {file}


def test_a_pod_drains_for_longer_than_readiness_takes_and_is_not_killed_first():
    (settings,) = load(KUBERNETES / "base/kustomization.yaml")["configMapGenerator"]
    drain = float(dict(literal.split("=") for literal in settings["literals"])["GRIDEGUARD_DRAIN_SECONDS"])
    readiness = POD["containers"][0]["readinessProbe"]
    defaults = Settings.model_construct()
    longest = defaults.body_seconds + defaults.deadline_seconds
    assert drain > readiness["periodSeconds"] * readiness["failureThreshold"]
    assert POD["terminationGracePeriodSeconds"] > drain + longest
    assert int(COMPOSE["grideguard"]["stop_grace_period"].removesuffix("s")) > longest
