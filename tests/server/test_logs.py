import json
import logging
import uuid

import pytest

from grideguard.server.logs import JsonFormatter
from tests.server.harness import failure, user
from tests.tiny import ATTACK

MARKER = "zq7marker"


@pytest.fixture
def lines(caplog):
    caplog.set_level(logging.DEBUG, "grideguard")
    return lambda: [json.loads(JsonFormatter().format(record)) for record in caplog.records]


def test_a_request_s_line_has_its_id_verdict_score_and_timings(start, lines):
    reply = start().screen(ATTACK)
    (line,) = [line for line in lines() if line.get("request_id") == reply.headers["x-request-id"]]
    assert (line["route"], line["status"], line["verdict"]) == ("/screen", 200, "malicious")
    assert line["score"] == reply.json()["score"]
    assert line.keys() >= {"time", "tokenize_ms", "queue_ms", "model_ms", "probe_ms", "total_ms"}


def test_a_gateway_s_ids_and_the_action_are_logged(start, lines):
    ours, theirs = str(uuid.uuid4()), str(uuid.uuid4())
    body = {"texts": [ATTACK], "litellm_call_id": theirs}
    start(shadow=True).post("/beta/litellm_basic_guardrail_api", body, headers={"x-request-id": ours})
    (line,) = [line for line in lines() if line.get("request_id") == ours]
    assert (line["litellm_call_id"], line["action"]) == (theirs, "would_block")


def test_no_prompt_or_key_reaches_a_log_a_metric_or_a_reply(start, lines):
    replica = start(api_key=f"key-{MARKER}", max_tokens=100, max_body_bytes=5000)
    replica.client.headers.update(
        {"x-api-key": f"key-{MARKER}", "x-request-id": MARKER, "user-agent": MARKER}
    )

    def explode(*arguments):
        raise ValueError(MARKER)

    replies = [
        replica.screen(f"{MARKER} {ATTACK}"),
        replica.screen(MARKER, headers={"x-api-key": MARKER}),
        replica.screen(MARKER * 100),
        replica.screen(MARKER * 1000),
        replica.screen({MARKER: MARKER}),
        replica.post("/screen", {"prompt": "a", "role": MARKER}),
        replica.post("/screen", {"messages": [user({MARKER: MARKER})]}),
        replica.post("/v1/moderations", {"input": {MARKER: MARKER}, "model": MARKER}),
        replica.post("/beta/litellm_basic_guardrail_api", {"texts": [MARKER], "litellm_call_id": MARKER}),
        replica.client.post("/screen", content=f'{{"prompt": {MARKER}'),
        replica.get(f"/{MARKER}?key={MARKER}"),
        replica.get("/info"),
    ]
    replica.model.prepare = explode
    replies.append(replica.screen(f"{MARKER} one"))
    assert failure(replies[-1]) == (500, "internal_error")
    del replica.model.prepare
    replica.model.before = explode
    replies += [replica.screen(f"{MARKER} two"), replica.get("/metrics")]
    assert {reply.status_code for reply in replies} == {200, 400, 401, 404, 413, 422, 500}
    assert {"internal_error", "inference_failed"} <= {line["event"] for line in lines()}
    assert MARKER not in str([lines(), [(reply.text, reply.headers.raw) for reply in replies]])
