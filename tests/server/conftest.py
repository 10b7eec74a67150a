import os

import pytest

from grideguard import Screener
from tests.server.harness import Replica


@pytest.fixture(scope="package", autouse=True)
def _no_settings_from_outside():
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("GRIDEGUARD_")]:
            patch.delenv(name)
        yield


@pytest.fixture
def start(tiny_screener):
    """Starts replicas with settings and metrics of their own."""
    replicas = []

    def start(screener=tiny_screener, **settings):
        replicas.append(Replica(screener, **settings))
        return replicas[-1]

    yield start
    for replica in replicas:
        replica.close()


@pytest.fixture(scope="package")
def replica(tiny_screener):
    """One replica with the default settings, for tests that leave it as they found it."""
    replica = Replica(tiny_screener)
    yield replica
    replica.close()


@pytest.fixture(scope="package")
def narrow_screener(tiny_screener):
    """Like the `paper` probe, it scores only some lengths."""
    return Screener(tiny_screener.probe.replace(supported_tokens=(500, 1000)), tiny_screener.backbone)
