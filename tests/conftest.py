import pytest
import torch
from hypothesis import settings

from grideguard import Screener
from grideguard.backbone import Backbone
from tests import tiny

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda") and not torch.cuda.is_available():
        pytest.skip("no CUDA GPU")


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    """A folder with a four-layer random Llama."""
    return tiny.save_model(tmp_path_factory.mktemp("llama"))


@pytest.fixture(scope="session")
def tiny_backbone(tiny_model):
    return Backbone.load(str(tiny_model), device="cpu")


@pytest.fixture(scope="session")
def tiny_probe(tiny_backbone, tmp_path_factory):
    """A probe file for `tiny_model` that flags `tiny.ATTACK`."""
    path = tmp_path_factory.mktemp("probe") / "tiny.json"
    tiny.make_probe(tiny_backbone).save(path)
    return path


@pytest.fixture(scope="session")
def tiny_screener(tiny_probe):
    return Screener.load(tiny_probe, device="cpu")


@pytest.fixture(scope="session")
def screener():
    """The shipped default probe on the real model."""
    return Screener.load(device="cpu")
