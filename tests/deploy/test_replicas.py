import signal

import pytest

from benchmarks.replicas import TOLERANCE, compare_drift, rolling_restart
from tests import tiny

pytestmark = pytest.mark.integration

PROMPTS = [tiny.prose(20 + 3 * seed, seed) for seed in range(120)]


@pytest.fixture(scope="module")
def probe(need, request):
    need("nginx", "prometheus")
    return str(request.getfixturevalue("tiny_probe"))


def test_a_rolling_restart_behind_the_shipped_nginx_loses_nothing(probe, tmp_path):
    restart = rolling_restart(probe, PROMPTS, tmp_path, retries=True)
    assert set(restart.outcomes) == {"ok"}
    assert restart.retried > 0
    assert restart.exit_codes == [0, 0]


def test_draining_alone_loses_nothing_when_routing_follows_readiness(probe, tmp_path):
    restart = rolling_restart(probe, PROMPTS, tmp_path, retries=False)
    assert set(restart.outcomes) == {"ok"}
    assert restart.retried == 0
    assert restart.exit_codes == [0, 0]


def test_the_same_load_notices_replicas_that_do_not_drain(probe, tmp_path):
    restart = rolling_restart(probe, PROMPTS, tmp_path, retries=False, stop=signal.SIGKILL)
    assert restart.outcomes["HTTP 502"] > 0


def test_drift_over_two_replicas_is_that_of_one(probe, tmp_path):
    found = compare_drift(probe, PROMPTS, tmp_path)
    assert sum(found.shares) == len(PROMPTS)
    assert 0 < min(found.shares) < 100  # too few to be judged alone
    assert found.drift["single"] > 10 * TOLERANCE
    assert found.drift["pair"] == pytest.approx(found.drift["single"], abs=TOLERANCE)
    assert found.difference < TOLERANCE
