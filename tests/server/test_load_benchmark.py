import re

import pytest

from benchmarks import load


@pytest.mark.integration
def test_every_scenario_runs_and_no_request_is_lost(tiny_probe):
    with load.service(["--probe", str(tiny_probe), "--device", "cpu"]) as target:
        tables = {
            name: dict(scenario(target, 0.2 if name == "memory" else 0.02))
            for name, scenario in load.SCENARIOS.items()
        }
    assert tables["overload"]["Lost, or any other reply"] == tables["overload"]["`/health` not 200"] == "0"
    assert tables["memory"]["Statuses"] == "380 × 200, 20 × 422"
    # A leak raises every late step, which one step's long prompt does not.
    medians = [int(mb) for mb in re.findall(r"median (\d+) MB", " ".join(tables["memory"].values()))]
    assert min(medians[-2:]) - max(medians[:4]) < 20, medians
    assert len(tables["length"]) == len(tables["clients"]) == 4
