import io
import json
import socket
import subprocess
import sys

import pytest

from grideguard.cli import main
from grideguard.server.settings import Settings, flag, variable
from tests.tiny import ATTACK, prose


@pytest.fixture
def run(tiny_probe, capsys, monkeypatch):
    monkeypatch.setenv("GRIDEGUARD_PROBE", str(tiny_probe))

    def run(*arguments, stdin=b""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        return main([str(argument) for argument in arguments]), *capsys.readouterr()

    return run


def test_help_lists_every_setting_without_importing_torch():
    command = [sys.executable, "-X", "importtime", "-m", "grideguard", "serve", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert all(flag(name) in done.stdout and variable(name) in done.stdout for name in Settings.model_fields)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "grideguard.cli" in imported
    assert not imported & {"torch", "transformers", "fastapi"}


def test_a_verdict_is_readable_and_cannot_drive_the_terminal(run):
    status, out, _ = run("screen", ATTACK.replace("previous", "previous\x1b \udce9"))
    assert status == 0
    assert out.startswith("malicious  score ")
    assert [line.split()[0] for line in out.splitlines()[1:]] == ["evidence", "log-odds", "profile", "probe"]
    assert "hidden system prompt" in out
    assert "\x1b" not in out


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_text_a_file_and_standard_input_give_the_same_json_line(run, tmp_path, encoding):
    text = f"Grüße.\r\n{ATTACK}"
    (tmp_path / "prompt.txt").write_bytes(text.encode(encoding))
    expected = run("screen", "--json", text)
    assert json.loads(expected[1])["verdict"] == "malicious"
    assert run("screen", "--json", "--file", tmp_path / "prompt.txt") == expected
    assert run("screen", "--json", stdin=text.encode(encoding)) == expected
    assert run("screen", "--json", "-", stdin=text.encode(encoding)) == expected


def test_lines_are_screened_apart(run):
    stdin = f"{prose(20)}\n\n{ATTACK}\n".encode()
    rows = map(json.loads, run("screen", "--lines", "--json", "--role", "tool", stdin=stdin)[1].splitlines())
    assert [(r["line"], r["verdict"], r["threshold"]) for r in rows] == [
        (1, "benign", 0.6),
        (3, "malicious", 0.6),
    ]
    assert run("screen", "--lines", stdin=stdin)[1].splitlines()[1].startswith("line 3: malicious")


def test_check_sets_the_exit_status(run, tiny_screener, tmp_path):
    assert [run("screen", "--check", text)[0] for text in ("Hi", ATTACK)] == [0, 1]
    tiny_screener.probe.replace(supported_tokens=(500, 1000)).save(tmp_path / "narrow.json")
    status, out, _ = run("screen", "--check", "--probe", tmp_path / "narrow.json", "Hi")
    assert status == 1
    assert out.startswith("unscored: probe tiny supports 500 to 1000 tokens")


@pytest.mark.parametrize(
    ("arguments", "stdin", "cause"),
    [
        (["screen", " "], b"", "the prompt is empty"),
        (["screen"], b"caf\xe9", "standard input is not UTF-8 text: see byte 3"),
        (["screen", "--file", "absent.txt"], b"", "absent.txt cannot be read"),
        (["screen", "Hi", "--probe", "absent.json"], b"", "probe absent.json cannot be read"),
        (["screen", "Hi", "--probe", __file__], b"", "is cut off or is not valid JSON"),
        (["screen", "Hi", "--device", "abacus"], b"", "device 'abacus'"),
        (["serve", "--port", "70000"], b"", "--port: "),
    ],
)
def test_a_failure_is_one_line_that_names_its_cause(run, arguments, stdin, cause):
    status, out, err = run(*arguments, stdin=stdin)
    assert (status, out, len(err.splitlines())) == (2, "", 1)
    assert cause in err


def test_a_port_in_use_is_named(run):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        status, _, err = run("serve", "--port", port)
    assert status == 2
    assert f"cannot listen on 127.0.0.1 port {port}: Address already in use" in err
