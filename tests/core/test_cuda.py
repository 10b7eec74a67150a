from types import SimpleNamespace

import numpy as np
import pytest
import torch

from grideguard import Screener
from grideguard.backbone import Backbone
from grideguard.errors import OutOfMemoryError
from grideguard.gride import Profiler, gride
from grideguard_training.fitting.design import Design
from tests import tiny

pytestmark = pytest.mark.cuda


def test_a_gpu_is_chosen_with_bfloat16_and_agrees_with_the_cpu(tiny_probe, tiny_screener):
    screener = Screener.load(tiny_probe)
    assert (screener.backbone.device.type, screener.backbone.dtype) == ("cuda", torch.bfloat16)
    for text in (tiny.ATTACK, tiny.prose(1500), "Hi"):
        assert screener.screen(text).score == pytest.approx(tiny_screener.screen(text).score, abs=0.02)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float32])
def test_geometry_agrees_with_float64_and_never_waits_for_the_host(dtype):
    torch.manual_seed(0)
    points = (torch.randn(700, 9) @ torch.randn(9, 512) + 3).to("cuda", dtype)
    points[0] *= 1000
    points[600:] = points[100:200]
    profiler = Profiler(torch.ones(1, 700, dtype=torch.bool, device="cuda"), (2, 4, 8))
    torch.cuda.set_sync_debug_mode("error")
    try:
        profiler.add(points[None])
        found = profiler.finish()[0]
    finally:
        torch.cuda.set_sync_debug_mode("default")
    np.testing.assert_allclose(
        found.flatten().cpu(), [gride(points.cpu(), s).id for s in (2, 4, 8)], rtol=0.005
    )


def test_running_out_of_memory_costs_one_call(tiny_model):
    backbone = Backbone.load(str(tiny_model))
    screener = Screener(tiny.make_probe(backbone), backbone)
    greedy = backbone.module.layers[1].register_forward_hook(lambda *_: torch.empty(2**42, device="cuda"))
    with greedy, pytest.raises(OutOfMemoryError):
        screener.screen("Hi")
    assert screener.screen(tiny.ATTACK).verdict == "malicious"


@pytest.mark.parametrize(("free", "device"), [(2**40, "cuda"), (2**30, "cpu")])
def test_a_fit_moves_to_the_cpu_when_the_gpu_is_full(monkeypatch, free, device):
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (free, 2**40))
    sample = SimpleNamespace(features=[SimpleNamespace(sizes=[12], states=np.zeros((1, 8)))])
    assert Design(sample, 8, torch.device("cuda")).tensor(np.zeros(1)).device.type == device
