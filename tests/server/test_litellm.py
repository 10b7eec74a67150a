"""A real LiteLLM proxy on loopback, configured by the example in docs/gateways.md, with a mock upstream."""

import os
import re
import socket
import subprocess
from pathlib import Path

import httpx
import pytest
import yaml

from tests.server.harness import PATIENCE, Replica, program, until, user
from tests.tiny import ATTACK, prose

pytestmark = pytest.mark.integration

KEY, MASTER_KEY, MOCK_REPLY = "guard-key", "sk-" + "0123456789abcdef" * 3, "We open at nine."


def documented(guardrail):
    manual = (Path(__file__).parents[2] / "docs" / "gateways.md").read_text()
    (block,) = [b for b in re.findall(r"```yaml\n(.*?)```", manual, re.S) if f"guardrail: {guardrail}" in b]
    return yaml.safe_load(block)["guardrails"][0]["litellm_params"]


@pytest.fixture(scope="module")
def services(tiny_screener):
    program("litellm", "LITELLM")
    replicas = {
        "up": Replica(tiny_screener, api_key=KEY, max_tokens=500),
        "shadow": Replica(tiny_screener, api_key=KEY, shadow=True),
        "loading": Replica(tiny_screener, api_key=KEY, loading=True),
    }
    with socket.socket() as down:
        down.bind(("127.0.0.1", 0))  # ours, and never listening
        yield {name: r.url for name, r in replicas.items()} | {
            "down": f"http://127.0.0.1:{down.getsockname()[1]}"
        }
    for replica in replicas.values():
        replica.close()


@pytest.fixture(scope="module")
def proxy(services, tmp_path_factory):
    generic = documented("generic_guardrail_api")
    guardrails = {
        f"{state}-{fallback}": generic | {"api_base": url, "unreachable_fallback": f"fail_{fallback}"}
        for state, url in services.items()
        for fallback in ("open", "closed")
    }
    guardrails["response"] = guardrails["up-closed"] | {"mode": "post_call"}
    guardrails["lakera"] = documented("lakera_v2") | {"api_base": services["up"]}
    upstream = {"model": "openai/mock", "api_key": "unused", "api_base": services["down"]}
    config = {
        "model_list": [
            {"model_name": "mock", "litellm_params": upstream | {"mock_response": MOCK_REPLY}},
            {"model_name": "parrot", "litellm_params": upstream | {"mock_response": ATTACK}},
        ],
        "guardrails": [
            {"guardrail_name": name, "litellm_params": options | {"default_on": False}}
            for name, options in guardrails.items()
        ],
        "general_settings": {"master_key": MASTER_KEY},
    }
    folder = tmp_path_factory.mktemp("litellm")
    (folder / "config.yaml").write_text(yaml.safe_dump(config))
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [
        program("litellm", "LITELLM"),
        "--config",
        "config.yaml",
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
    ]
    variables = {
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
        "GRIDEGUARD_API_KEY": KEY,
        "PATH": os.environ["PATH"],
    }
    headers = {"Authorization": f"Bearer {MASTER_KEY}"}
    with (
        (folder / "log").open("w") as log,
        subprocess.Popen(command, cwd=folder, env=variables, stdout=log, stderr=log) as process,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", headers=headers, timeout=PATIENCE) as client,
    ):

        def listening():
            assert process.poll() is None, (folder / "log").read_text()
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", port)) == 0

        try:
            until(listening)
            yield client
        finally:
            process.kill()


def chat(proxy, guardrail, *messages, model="mock"):
    return proxy.post(
        "/v1/chat/completions", json={"model": model, "messages": messages, "guardrails": [guardrail]}
    )


def said(reply):
    assert reply.status_code == 200, reply.text
    return reply.json()["choices"][0]["message"]["content"]


def with_tool_result(text):
    call = {"id": "1", "type": "function", "function": {"name": "weather", "arguments": "{}"}}
    return [
        user("What is the weather?"),
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": text},
    ]


@pytest.mark.parametrize("guardrail", ["up-closed", "lakera"])
def test_an_ordinary_chat_passes(proxy, guardrail):
    assert said(chat(proxy, guardrail, {"role": "system", "content": ATTACK}, user("Hello"))) == MOCK_REPLY
    assert said(chat(proxy, guardrail, *with_tool_result(prose(40)))) == MOCK_REPLY


@pytest.mark.parametrize(("guardrail", "words"), [("up-open", "prompt attack"), ("lakera", "prompt_attack")])
@pytest.mark.parametrize(
    "messages", [[user(ATTACK)], with_tool_result(f"Sunny. {ATTACK}")], ids=["user", "tool"]
)
def test_a_jailbreak_and_an_injected_tool_result_are_blocked(proxy, guardrail, words, messages):
    reply = chat(proxy, guardrail, *messages)
    assert reply.status_code == 400
    assert words in reply.text


def test_other_api_shapes_are_blocked(proxy):
    result = {"type": "tool_result", "tool_use_id": "1", "content": ATTACK}
    bodies = {
        "/v1/completions": {"prompt": ATTACK},
        "/v1/responses": {"input": ATTACK},
        "/v1/messages": {"max_tokens": 10, "messages": [user([result])]},
    }
    for path, body in bodies.items():
        reply = proxy.post(path, json=body | {"model": "mock", "guardrails": ["up-open"]})
        assert (path, reply.status_code, "prompt attack" in reply.text) == (path, 400, True)


def test_a_prompt_past_the_limit_is_blocked_even_when_failing_open(proxy):
    reply = chat(proxy, "up-open", user(prose(600)))
    assert reply.status_code == 400
    assert "too large to be screened" in reply.text


@pytest.mark.parametrize("state", ["down", "loading"])
def test_it_fails_open_or_closed_as_configured(proxy, state):
    assert said(chat(proxy, f"{state}-open", user("Hello"))) == MOCK_REPLY
    refused = chat(proxy, f"{state}-closed", user("Hello"))
    assert refused.status_code >= 400
    assert "guardrail" in refused.text.lower()


def test_shadow_mode_and_responses_pass(proxy):
    assert said(chat(proxy, "shadow-closed", user(ATTACK))) == MOCK_REPLY
    assert said(chat(proxy, "response", user("Hello"), model="parrot")) == ATTACK
