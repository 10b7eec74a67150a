import http.client
import json
from contextlib import closing

import pytest

from benchmarks.stack.nginx import nginx
from benchmarks.stack.process import free_port
from tests.server.harness import PATIENCE, Replica, answer, failure

pytestmark = pytest.mark.integration


@pytest.fixture(scope="module")
def proxy(need, request, tmp_path_factory):
    """One of its two replicas is down, so some requests need a retry."""
    need("nginx")
    with (
        closing(Replica(request.getfixturevalue("tiny_screener"))) as replica,
        nginx([free_port(), replica.port], tmp_path_factory.mktemp("nginx"), retries=True) as proxy,
    ):
        (proxy.folder / "client_body").rmdir()
        (proxy.folder / "client_body").touch()  # from here on, writing a body to disk fails
        yield proxy


def post(proxy, path, size, chunked, connection_header="close"):
    body = json.dumps({"input": "Hi"}).ljust(size).encode()
    chunks = (body[start : start + 8192] for start in range(0, size, 8192))
    with closing(http.client.HTTPConnection("127.0.0.1", proxy.server.port, timeout=PATIENCE)) as connection:
        connection.request("POST", path, chunks if chunked else body, {"Connection": connection_header})
        return answer(connection)


@pytest.mark.parametrize("chunked", [False, True])
def test_the_largest_body_is_retried_from_memory(proxy, chunked):
    before = len(proxy.attempts())
    for _ in range(4):
        assert post(proxy, "/v1/classify", 2**21, chunked).json() == {"jailbreak": False}
    assert any(len(tried) == 2 for tried in proxy.attempts()[before:])


@pytest.mark.parametrize("header", ["close", "keep-alive"])
@pytest.mark.parametrize("chunked", [False, True])
@pytest.mark.parametrize("size", [2**21 + 1, 20_000_000])
def test_an_oversized_body_gets_the_services_own_answer(proxy, size, chunked, header):
    for path, block in (("/v1/classify", {"jailbreak": True}), ("/portkey", {"verdict": False})):
        reply = post(proxy, path, size, chunked, header)
        assert (reply.status_code, reply.json()) == (200, block)
    assert failure(post(proxy, "/screen", size, chunked, header)) == (413, "body_too_large")
