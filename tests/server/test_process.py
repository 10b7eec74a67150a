"""Start-up and shutdown, with real signals where it takes a process."""

import json
import os
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager

import httpx
import pytest

from tests.server.harness import PATIENCE, answer, failure, until
from tests.tiny import prose


@contextmanager
def running(*arguments, **variables):
    """The process, and its URL from the first line of its log."""
    with subprocess.Popen(
        [sys.executable, *arguments, "--port", "0"],
        env=os.environ | variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            first = json.loads(process.stderr.readline())
            assert (first["event"], first["host"]) == ("listening", "127.0.0.1")
            yield process, f"http://127.0.0.1:{first['port']}"
        finally:
            process.kill()


def refuses_connections(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) != 0


def test_the_printed_curl_works_and_sigterm_exits_with_0(tiny_probe):
    key = {"GRIDEGUARD_API_KEY": "s3cret"}
    with running("-m", "grideguard", "serve", "--probe", str(tiny_probe), **key) as (process, url):
        assert url in process.stdout.readline()
        curl = subprocess.check_output(process.stdout.readline(), shell=True, env=os.environ | key)
        assert json.loads(curl)["verdict"] == "malicious"
        process.terminate()
        log = process.stderr.read()
        assert process.wait(PATIENCE) == 0
    assert [json.loads(line)["event"] for line in log.splitlines()] == [
        "ready",
        "request",
        "draining",
        "stopped",
    ]
    assert "s3cret" not in log


def with_loader(statement):
    return (
        "import sys, time; from grideguard import cli, errors; from grideguard.server import settings\n"
        f"def load(self): {statement}\n"
        "settings.ModelSettings.load = load; sys.exit(cli.main())"
    )


def test_health_answers_and_sigterm_works_while_the_model_loads():
    with running("-c", with_loader("time.sleep(600)"), "serve") as (process, url):
        assert httpx.get(f"{url}/health", timeout=PATIENCE).json() == {"status": "loading"}
        process.terminate()
        assert process.wait(PATIENCE) == 0


def test_an_unexpected_failure_to_load_is_one_line():
    with running("-c", with_loader("raise OSError('disk on fire')"), "serve") as (process, _):
        assert (
            process.stderr.read()
            == "grideguard: error: the model could not be loaded: OSError: disk on fire\n"
        )
        assert process.wait(PATIENCE) == 2


def test_a_damaged_probe_stops_start_up(tiny_probe, tmp_path):
    (tmp_path / "cut.json").write_bytes(tiny_probe.read_bytes()[:1000])
    with running("-m", "grideguard", "serve", "--probe", str(tmp_path / "cut.json")) as (process, _):
        (line,) = process.stderr.read().splitlines()
        assert "cut.json is cut off" in line
        assert process.wait(PATIENCE) == 2


def test_a_wrong_model_or_a_failed_self_check_is_never_ready(start, tiny_screener, tmp_path):
    probe = tiny_screener.probe
    swapped = [
        check.model_copy(update={"text": prose(20) * (n + 1)}) for n, check in enumerate(probe.self_check)
    ]
    faults = {
        "model.vocabulary": probe.replace(model=probe.model.model_copy(update={"vocabulary": 7})),
        "failed its self-check": probe.replace(self_check=swapped),
    }
    for cause, faulty in faults.items():
        faulty.save(tmp_path / "faulty.json")
        replica = start(None, loading=True, probe=str(tmp_path / "faulty.json"), device="cpu")
        assert cause in str(replica.service.scheduler.loaded.exception(PATIENCE))
        assert failure(replica.get("/ready")) == failure(replica.screen("Hi")) == (503, "unhealthy")


def test_sigterm_stops_accepting_and_finishes_what_was_accepted(start):
    replica = start()
    accepted = [replica.hold(prose(1500)), replica.enqueue("Hi")]
    replica.server.handle_exit(signal.SIGTERM, None)
    until(lambda: refuses_connections(replica.port))
    replica.model.gate.set()
    assert [answer(request).json()["verdict"] for request in accepted] == ["benign"] * 2
    until(lambda: not replica.thread.is_alive())


def test_a_draining_replica_is_not_ready_but_still_serves(start):
    replica = start(drain_seconds=600)
    assert "connection" not in replica.screen("Hi").headers
    replica.server.handle_exit(signal.SIGTERM, None)
    assert failure(replica.get("/ready")) == (503, "draining")
    assert (replica.get("/health").status_code, replica.metric("ready")) == (200, 0)
    reply = replica.screen("Still there?")
    assert (reply.status_code, reply.headers["connection"]) == (200, "close")


@pytest.mark.parametrize(("seconds", "sig"), [(0.2, signal.SIGTERM), (600, signal.SIGINT)])
def test_draining_ends_in_time_or_on_ctrl_c(start, seconds, sig):
    replica = start(drain_seconds=seconds)
    replica.server.handle_exit(sig, None)
    until(lambda: not replica.thread.is_alive())
    assert refuses_connections(replica.port)
