import asyncio
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from grideguard.server.errors import ServiceError
from grideguard.server.guards import parse_json
from grideguard.server.middleware import Linger
from tests.server.harness import answer, failure, until, user
from tests.tiny import prose


def test_the_key_guards_every_route_that_screens_or_describes(start):
    replica = start(api_key="s3cret")
    paths = replica.get("/openapi.json").json()["paths"]
    guarded = [("POST", path) for path in paths if "post" in paths[path]] + [("GET", "/info")]
    assert len(guarded) == 8
    wrong = [{}, {"x-api-key": "s3cre"}, {"x-api-key": "é".encode()}, {"authorization": "Basic s3cret"}]
    for method, path in guarded:
        for headers in wrong:
            reply = replica.client.request(method, path, content="{", headers=headers)
            assert (*failure(reply), reply.headers["www-authenticate"]) == (401, "unauthorized", "Bearer")
    for headers in ({"authorization": "bearer s3cret"}, {"x-api-key": "s3cret", "authorization": "Bearer x"}):
        assert replica.screen("Hi", headers=headers).status_code == 200
    for path in ("/health", "/ready", "/metrics", "/", "/docs"):
        assert replica.get(path).status_code == 200


def test_a_declared_length_is_refused_before_the_body_is_sent(replica):
    connection = replica.connect()
    connection.request("POST", "/screen", headers={"Content-Length": str(2**21 + 1)})
    assert failure(answer(connection)) == (413, "body_too_large")


def test_a_chunked_body_is_refused_before_it_ends(replica):
    connection = replica.connect()
    connection.putrequest("POST", "/screen")
    connection.putheader("Transfer-Encoding", "chunked")
    connection.endheaders()
    for _ in range(320):  # 20 MB, and no closing chunk
        connection.send(b"10000\r\n" + b"a" * 0x10000 + b"\r\n")
    assert failure(answer(connection)) == (413, "body_too_large")


@pytest.mark.parametrize("chunked", [False, True])
def test_an_early_refusal_reaches_a_client_that_sends_everything_and_closes(start, chunked):
    full = start(max_requests=1)
    full.hold()
    body = b" " * 20_000_000
    for replica, status in ((start(), 413), (start(api_key="key"), 401), (full, 503)):
        connection = replica.connect()
        connection.request("POST", "/screen", iter([body]) if chunked else body, {"Connection": "close"})
        assert failure(answer(connection))[0] == status


@pytest.mark.parametrize(("stalls", "seconds", "reads"), [(False, 240, 10), (True, 0.01, 1)])
def test_discarding_follows_the_reply_and_is_bounded(stalls, seconds, reads):
    events = []

    async def refuse(scope, receive, send):
        await send({"type": "http.response.body", "body": b"no"})

    async def receive():
        events.append("read")
        if stalls:
            await asyncio.Event().wait()
        return {"type": "http.request", "body": b"a" * 10, "more_body": True}

    async def send(message):
        events.append(message["body"] if message.get("more_body") else "end")

    asyncio.run(Linger(refuse, seconds, limit=100)({"headers": [(b"content-length", b"999")]}, receive, send))
    assert events == [b"no", *["read"] * reads, "end"]


def test_the_bodies_in_progress_are_limited_together(start):
    replica = start(max_held_bytes=10_000)
    padded = {"prompt": "Hi", "padding": [{}] * 1500}
    held = replica.hold(padded)
    assert failure(replica.post("/screen", padded)) == (503, "overloaded")
    small = replica.enqueue("Hello")
    replica.model.gate.set()
    assert answer(held).status_code == answer(small).status_code == 200
    until(lambda: replica.service.held_bytes == 0)
    assert replica.post("/screen", padded | {"more": [{}] * 9000}).status_code == 200  # alone, any one fits


def test_a_body_of_exactly_the_limit_passes(replica):
    assert replica.client.post("/screen", content='{"prompt": "Hi"}'.ljust(2**21)).status_code == 200


def test_a_body_that_stalls_gives_up_its_place(start):
    replica = start(body_seconds=0.05)
    connection = replica.connect()
    connection.request("POST", "/screen", b"{", {"Content-Length": "100"})
    assert failure(answer(connection)) == (408, "body_timeout")
    assert replica.service.in_progress == 0


def test_the_token_limit_covers_the_whole_request_cached_or_not(start, tiny_screener):
    first, second = prose(60, 1), prose(60, 2)
    limit = tiny_screener.prepare(first).tokens
    replica = start(max_tokens=limit)
    assert replica.screen(first).json()["tokens"] == limit
    for reply in (
        replica.screen(f"{first} a"),
        replica.post("/screen/batch", {"prompts": [second, first]}),
        replica.post("/screen", {"messages": [user(first), user(first)]}),
    ):
        assert failure(reply) == (413, "too_many_tokens")
        assert f"limit of {limit} tokens" in reply.text
    assert len(replica.model.passes) == 1


def test_the_default_limits(replica):
    assert failure(replica.screen(prose(33_000))) == (413, "too_many_tokens")
    assert len(replica.post("/screen/batch", {"prompts": ["Hi"] * 64}).json()["results"]) == 64
    assert failure(replica.post("/screen/batch", {"prompts": ["Hi"] * 65})) == (413, "too_many_prompts")
    assert failure(replica.client.post("/screen", content="[" * 1_000_000)) == (413, "too_deep")


@pytest.mark.parametrize(
    "body",
    [b"", b"{", b"\xff\xfe{\x00}\x00", b'{"prompt": "\xe9"}', b'{"a": ' + b"9" * 5000 + b"}"],
    ids=range(5),
)
def test_what_is_not_json_gets_a_400(replica, body):
    assert failure(replica.client.post("/screen", content=body)) == (400, "invalid_json")


@pytest.mark.parametrize("kind", ["application/json; charset=utf-8", "application/x-www-form-urlencoded"])
def test_json_is_read_whatever_its_declared_type(replica, kind):
    body = '\ufeff{"prompt": "Grüße"}'.encode()
    assert replica.client.post("/screen", content=body, headers={"content-type": kind}).status_code == 200


def depth(value):
    children = value.values() if isinstance(value, dict) else value if isinstance(value, list) else None
    return 0 if children is None else 1 + max(map(depth, children), default=0)


TRICKY = st.text('[]{}"\\a', max_size=6)


@given(st.recursive(TRICKY, lambda inner: st.lists(inner) | st.dictionaries(TRICKY, inner), max_leaves=8))
def test_nesting_is_counted_exactly_and_not_inside_strings(value):
    document = {"value": value}
    body = json.dumps(document).encode()
    assert parse_json(body, depth(document)) == document
    with pytest.raises(ServiceError, match="nested deeper"):
        parse_json(body, depth(document) - 1)
