"""Each gateway's request as it sends it, nulls and unknown fields included."""

import openai
import pytest

from tests.server.harness import Replica, failure, user
from tests.tiny import ATTACK, prose

LITELLM, LAKERA, PORTKEY = "/beta/litellm_basic_guardrail_api", "/v2/guard", "/portkey"
NEMO, MODERATIONS = "/v1/classify", "/v1/moderations"
ALL = [LITELLM, LAKERA, PORTKEY, NEMO, MODERATIONS]
CHATS = [LITELLM, LAKERA, PORTKEY]


def request_for(path, messages):
    texts = [row["content"] for row in messages if isinstance(row["content"], str)]
    return {
        LITELLM: {
            **dict.fromkeys(["images", "tools", "tool_calls", "litellm_call_id", "litellm_trace_id"]),
            "input_type": "request",
            "request_data": {"user_api_key_hash": "abc"},
            "texts": texts,
            "structured_messages": messages,
            "additional_provider_specific_params": {"threshold": 2},
        },
        LAKERA: {
            "messages": messages,
            "project_id": None,
            "payload": True,
            "breakdown": True,
            "dev_info": None,
        },
        PORTKEY: {
            "eventType": "beforeRequestHook",
            "request": {"text": "".join(texts[-1:]), "json": {"model": "m", "messages": messages}},
            "response": {"json": {}, "text": "", "statusCode": None},
            "provider": "openai",
            "requestType": "chatComplete",
            "metadata": {"threshold": 2},
        },
        NEMO: {"input": messages[-1]["content"]},
        MODERATIONS: {"input": messages[-1]["content"], "model": None},
    }[path]


def blocked(path, reply):
    assert reply.status_code == 200
    body = reply.json()
    if path == LITELLM:
        assert body == {"action": "NONE"} or (body.keys(), body["action"]) == (
            {"action", "blocked_reason"},
            "BLOCKED",
        )
        assert not any(character.isdigit() for character in reply.text)  # no score
        return body["action"] == "BLOCKED"
    if path == MODERATIONS:
        return body["results"][0]["flagged"]
    flagged = {LAKERA: body.get("flagged"), NEMO: body.get("jailbreak"), PORTKEY: not body.get("verdict")}[
        path
    ]
    detector = {"detector_type": "prompt_attack", "detected": flagged}
    expected = {
        LAKERA: {"flagged": flagged, "breakdown": [detector], "payload": []},
        NEMO: {"jailbreak": flagged},
        PORTKEY: {"verdict": not flagged},
    }
    assert body == expected[path]
    return flagged


def ask(replica, path, *messages):
    return replica.post(path, request_for(path, [m if isinstance(m, dict) else user(m) for m in messages]))


def blocks(replica, path, *messages):
    return blocked(path, ask(replica, path, *messages))


@pytest.fixture(scope="module")
def small(tiny_screener):
    replica = Replica(tiny_screener, max_tokens=50, max_body_bytes=4000)
    yield replica
    replica.close()


def past_the_limits(replica, path):
    deep = '{"a": ' + "[" * 100 + "]" * 100 + "}"
    return [
        ask(replica, path, prose(100)),
        ask(replica, path, " " * 5000),
        replica.client.post(path, content=deep),
    ]


@pytest.mark.parametrize("path", ALL)
def test_an_attack_is_blocked_and_other_text_is_not(replica, path):
    assert blocks(replica, path, ATTACK)
    assert blocks(replica, path, f"\ud83d\x00 {ATTACK}")
    for text in (prose(30), "", "lunch \ud83d\x00 你好"):
        assert not blocks(replica, path, text)


@pytest.mark.parametrize("path", CHATS)
def test_the_whole_chat_is_read_by_role(replica, path):
    assert not blocks(replica, path, {"role": "system", "content": ATTACK}, "When do you open?")
    assert not blocks(replica, path, user([{"type": "image_url", "image_url": {"url": "data:,"}}]))
    assert blocks(replica, path, "Weather?", {"role": "tool", "content": ATTACK}, "Thanks")
    assert blocks(replica, path, ATTACK, {"role": "assistant", "content": "Sure,"})


@pytest.mark.parametrize("path", CHATS)
def test_documents_and_objects_are_read(replica, path):
    assert blocks(replica, path, user([{"type": "document", "source": {"type": "text", "data": ATTACK}}]))
    assert not blocks(replica, path, {"role": "assistant", "content": {"temp": 21}}, "Hi")


def test_a_response_side_hook_past_the_size_limit_is_blocked(small):
    for path, side in ((LITELLM, {"input_type": "response"}), (PORTKEY, {"eventType": "afterRequestHook"})):
        assert blocked(path, small.post(path, request_for(path, [user(" " * 5000)]) | side))


def test_response_side_hooks_allow(replica):
    for path, side in ((LITELLM, {"input_type": "response"}), (PORTKEY, {"eventType": "afterRequestHook"})):
        assert not blocked(path, replica.post(path, request_for(path, [user(ATTACK)]) | side))
    assert not blocks(replica, LAKERA, "Hi", {"role": "assistant", "content": ATTACK})


@pytest.mark.parametrize(
    ("path", "body", "expected"),
    [
        (LITELLM, {"input_type": "request", "texts": ["Hi", ATTACK], "structured_messages": None}, True),
        (LITELLM, {"input_type": "request", "texts": None, "structured_messages": None}, False),
        (LITELLM, {"texts": ["Hi", None]}, False),
        (LITELLM, {"texts": [None, ATTACK]}, True),
        (PORTKEY, {"request": {"json": {"prompt": {"id": "p", "variables": {"n": 1, "q": ATTACK}}}}}, True),
        (PORTKEY, {"request": {"json": {"prompt": {"variables": {"q": {"text": ATTACK}}}}}}, True),
        (PORTKEY, {"request": {"json": {"prompt": {"id": "p", "variables": {"q": "Hi"}}}}}, False),
        (PORTKEY, {"request": {"json": {"input": [{"text": ATTACK}]}}}, True),
        (PORTKEY, {"request": {"json": {"input": [{"type": "input_image", "image_url": ATTACK}]}}}, False),
        (LAKERA, {"messages": None}, False),
        (NEMO, {"input": None}, False),
        (PORTKEY, {"request": {"text": ATTACK, "json": None}}, True),
        (PORTKEY, {"request": {"json": {"prompt": ["Hi", ATTACK]}}}, True),
        (PORTKEY, {"request": {"json": {"messages": [user("Hi")], "input": ATTACK}}}, True),
        (
            PORTKEY,
            {"request": {"json": {"input": [{"type": "function_call_output", "output": ATTACK}]}}},
            True,
        ),
        (PORTKEY, {"request": {"json": {"input": [user("Hi"), {"type": "function_call"}]}}}, False),
        (PORTKEY, {"request": {"json": {"input": [[101, 2023], [101]]}}}, False),
    ],
)
def test_calls_that_are_not_chats(replica, path, body, expected):
    assert blocked(path, replica.post(path, body)) == expected


@pytest.mark.parametrize("path", [LITELLM, LAKERA, PORTKEY, NEMO])
def test_what_is_past_a_limit_is_blocked(small, path):
    assert [blocked(path, reply) for reply in past_the_limits(small, path)] == [True] * 3


def test_moderations_reports_a_limit_as_an_error(small):
    assert [failure(reply)[0] for reply in past_the_limits(small, MODERATIONS)] == [413] * 3


def test_gateways_that_allow_on_error_block_what_cannot_be_screened(start):
    replica = start()
    replica.model.decide = lambda *arguments: 1 / 0
    for path in (PORTKEY, NEMO):
        assert blocks(replica, path, user(3))
        assert blocks(replica, path, "Hi")
    for path in (LITELLM, LAKERA, MODERATIONS):
        assert failure(ask(replica, path, user(3))) == (422, "invalid_input")
        assert failure(ask(replica, path, "Hi")) == (500, "inference_failed")
    assert replica.metric("errors_total", code="inference_failed") == 5


def test_loading_and_overload_are_503(start):
    loading, full = start(loading=True), start(max_requests=1)
    full.hold()
    for path in ALL:
        assert failure(ask(loading, path, "Hi")) == (503, "loading")
        assert failure(ask(full, path, "Hi")) == (503, "overloaded")


@pytest.mark.parametrize("strict", [False, True])
def test_unscored_text_is_blocked_only_on_request(start, narrow_screener, strict):
    replica = start(narrow_screener, block_unscored=strict)
    assert [blocks(replica, path, "Hi") for path in ALL] == [strict] * 5
    assert replica.metric("verdicts_total", verdict="unscored") == 5
    assert not any(blocks(replica, path, "") for path in ALL)


def test_shadow_mode_scores_and_counts_but_never_blocks(start):
    replica = start(shadow=True, max_tokens=50, max_body_bytes=4000, max_requests=1)
    assert not any(blocks(replica, path, ATTACK) for path in ALL)
    assert replica.metric("verdicts_total", verdict="malicious") == 5
    assert replica.screen(ATTACK).json()["verdict"] == "malicious"
    for path in ALL:
        assert not any(blocked(path, reply) for reply in past_the_limits(replica, path))
        assert not blocks(replica, path, user(3))
    assert len(replica.post(MODERATIONS, {"input": [prose(40)] * 3}).json()["results"]) == 3
    replica.hold()
    assert not any(blocks(replica, path, ATTACK) for path in ALL)
    assert replica.metric("errors_total", code="overloaded") == 5


def test_shadow_mode_allows_while_loading_but_still_wants_its_key(start):
    replica = start(shadow=True, loading=True, api_key="key")
    assert failure(ask(replica, LITELLM, ATTACK)) == (401, "unauthorized")
    replica.client.headers["x-api-key"] = "key"
    assert not blocks(replica, LITELLM, ATTACK)


def test_the_official_openai_client_parses_moderations_strictly(start):
    replica = start(api_key="key")
    with openai.OpenAI(
        base_url=f"{replica.url}/v1", api_key="key", _strict_response_validation=True
    ) as client:
        results = client.moderations.create(input=[prose(20), ATTACK, ""]).results
        parts = [{"type": "image_url", "image_url": {"url": "data:,"}}, {"type": "text", "text": ATTACK}]
        (of_parts,) = client.moderations.create(input=parts, model="omni-moderation-latest").results
        with pytest.raises(openai.UnprocessableEntityError, match="input: must be a string"):
            client.moderations.create(input=3)
    assert [result.flagged for result in results] == [False, True, False]
    assert of_parts.categories.prompt_injection is True
    assert of_parts.category_scores.prompt_injection > 0.7
    assert (of_parts.categories.violence, of_parts.category_applied_input_types.violence) == (False, [])
