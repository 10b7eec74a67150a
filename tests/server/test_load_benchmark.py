import pytest

from benchmarks import load


@pytest.mark.integration
def test_every_scenario_runs_and_no_request_is_lost(tiny_probe):
    with load.service(["--probe", str(tiny_probe), "--device", "cpu"]) as target:
        tables = {name: dict(scenario(target, 0.02)) for name, scenario in load.SCENARIOS.items()}
    assert tables["overload"]["Lost, or any other reply"] == tables["overload"]["`/health` not 200"] == "0"
    assert tables["memory"]["Statuses"] == "38 × 200, 2 × 422"
    assert len(tables["length"]) == len(tables["clients"]) == 4
