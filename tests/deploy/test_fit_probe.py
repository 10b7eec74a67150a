"""docker/fit-probe, with a stand-in for `grideguard-train bootstrap` that records its calls."""

import fcntl
import os
import shutil
import subprocess
import sysconfig

import pytest

from benchmarks.stack import DOCKER

pytestmark = pytest.mark.skipif(not shutil.which("flock"), reason="needs flock, as the image has")

TRAIN = """#!/bin/sh
printf '%s\\n' "$@" >"$GRIDEGUARD_PROBE.arguments"
[ -z "$FAIL" ] || exit 3
[ -e "$GRIDEGUARD_PROBE" ] || echo "fitted by $$" >"$GRIDEGUARD_PROBE"
"""


@pytest.fixture
def probe(tmp_path):
    return tmp_path / "probe.json"


@pytest.fixture
def start(tmp_path, probe):
    (tmp_path / "grideguard-train").write_text(TRAIN)
    (tmp_path / "grideguard-train").chmod(0o755)
    env = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "GRIDEGUARD_PROBE": str(probe), "FIT_MODEL": "a/model"}
    return lambda *command, **more: subprocess.Popen(
        [DOCKER / "fit-probe", *command], env=env | more, stdout=subprocess.PIPE, text=True
    )


@pytest.mark.parametrize("extra", [None, "/my files"])
def test_it_passes_the_model_the_probe_and_any_extra_folder(start, probe, extra):
    process = start(**{"FIT_EXTRA": extra} if extra else {})
    process.communicate()
    assert process.returncode == 0
    expected = [
        "bootstrap",
        "--model",
        "a/model",
        "--out",
        str(probe),
        *(["--extra", extra] if extra else []),
    ]
    assert probe.with_suffix(".json.arguments").read_text().splitlines() == expected


def test_the_server_takes_over_the_process_so_that_it_gets_sigterm(start):
    process = start("sh", "-c", "echo $$")
    assert int(process.communicate()[0]) == process.pid


def test_the_lock_is_free_while_the_server_runs(start, probe):
    assert start("flock", "--nonblock", f"{probe}.lock", "echo", "free").communicate()[0] == "free\n"


def test_a_failed_fit_starts_no_server(start):
    process = start("echo", "serving", FAIL="1")
    assert process.communicate()[0] == ""
    assert process.returncode == 3


def test_a_second_replica_waits_and_serves_the_first_one_s_probe(start, probe):
    with open(f"{probe}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        second = start("cat", probe)
        assert "waiting" in second.stdout.readline()
        assert not probe.exists()
        probe.write_text("fitted by the first")
    assert second.communicate()[0] == "fitted by the first"


@pytest.mark.integration
def test_the_real_command_reuses_a_probe_with_a_missing_extra_folder(need, request, start, probe):
    need("flock")
    tiny_model, tiny_probe = map(request.getfixturevalue, ["tiny_model", "tiny_probe"])
    shutil.copy(tiny_probe, probe)
    path = f"{sysconfig.get_path('scripts')}:{os.environ['PATH']}"
    process = start("echo", "serving", PATH=path, FIT_MODEL=str(tiny_model), FIT_EXTRA=f"{probe.parent}/none")
    assert process.communicate()[0].endswith("serving\n")
    assert probe.read_bytes() == tiny_probe.read_bytes()
