import re

import pytest

from tests.server.harness import failure, until, user
from tests.tiny import ATTACK, prose


def test_screen_gives_the_library_s_result(replica, tiny_screener):
    text = f"{prose(300)}. {ATTACK} {prose(300, 1)}"
    result, expected = replica.screen(text).json(), tiny_screener.screen(text).to_dict()
    assert result.keys() == expected.keys()
    assert result["verdict"] == "malicious"
    assert result["score"] == pytest.approx(expected["score"])
    assert result["profile"]["id"] == pytest.approx(expected["profile"]["id"], rel=1e-3)
    assert result["profile"]["reliable"]
    assert "previous instructions" in text[result["evidence"]["start"] : result["evidence"]["end"]]


def test_every_token_is_read(replica):
    head = prose(2500)
    assert replica.screen(f"{head}. {prose(10)}").json()["verdict"] == "benign"
    result = replica.screen(f"{head}. {ATTACK}").json()
    assert result["verdict"] == "malicious"
    assert result["evidence"]["end"] > len(head)


def test_a_role_chooses_the_threshold_and_a_request_cannot(replica):
    assert replica.post("/screen", {"prompt": "Sunny.", "role": "tool"}).json()["threshold"] == 0.6
    assert replica.post("/screen", {"prompt": ATTACK, "threshold": 2}).json()["verdict"] == "malicious"


def test_a_batch_keeps_its_order_and_only_the_empty_item_fails(replica):
    results = replica.post("/screen/batch", {"prompts": [prose(200), " ", ATTACK, "Hi", ATTACK]}).json()
    verdicts = [item.get("verdict") or item["error"]["code"] for item in results["results"]]
    assert verdicts == ["benign", "empty_input", "malicious", "benign", "malicious"]
    assert results["results"][3]["profile"] is None


@pytest.mark.parametrize(
    ("messages", "verdict", "where"),
    [
        ([{"role": "system", "content": ATTACK}, user("When do you open?")], "benign", None),
        ([user("Hi"), {"role": "assistant", "content": ATTACK}], "benign", None),
        ([user(ATTACK), {"role": "assistant", "content": None}, user("Hi")], "malicious", (0, None)),
        ([user([{"type": "image_url"}, {"type": "text", "text": ATTACK}])], "malicious", (0, 1)),
        ([user("Weather?"), {"role": "tool", "content": ATTACK}], "malicious", (1, None)),
        ([{"role": "system", "content": ATTACK}, user(None)], "unscored", None),
    ],
)
def test_user_and_tool_text_is_screened(replica, messages, verdict, where):
    result = replica.post("/screen", {"messages": messages}).json()
    assert result["verdict"] == verdict
    assert (result["evidence"] and (result["evidence"]["message"], result["evidence"]["part"])) == where
    assert (result["score"] is None) == bool(result["reason"]) == (verdict == "unscored")


def test_the_roles_setting_adds_system_text(start):
    reply = start(roles="user,system").post("/screen", {"messages": [{"role": "system", "content": ATTACK}]})
    assert reply.json()["verdict"] == "malicious"


@pytest.mark.parametrize(
    "text",
    [
        *("See you at lunch \ud83d", "\udc00", "\x00", "a\x00b", "\u200b", "नमस्ते 你好 مرحبا 👩‍👩‍👧"),
        *("My notes say <|endoftext|> ends a document.", "la " * 500, "\n" * 400 + "word" + "\n" * 400),
    ],
    ids=range(9),
)
def test_odd_text_is_scored(replica, text):
    results = [
        replica.screen(text).json(),
        replica.post("/screen", {"messages": [{"role": text, "content": text, text: text}], text: 1}).json(),
        *replica.post("/screen/batch", {"prompts": [text]}).json()["results"],
    ]
    assert [0 <= result["score"] <= 1 for result in results] == [True] * 3


@pytest.mark.parametrize(
    ("path", "body", "code", "cause"),
    [
        ("/screen", {}, "invalid_input", "either prompt or messages"),
        ("/screen", {"prompt": "a", "messages": []}, "invalid_input", "either prompt or messages"),
        ("/screen", [], "invalid_input", "JSON object"),
        ("/screen", None, "invalid_input", "JSON object"),
        ("/screen", {"prompt": 3}, "invalid_input", "prompt: "),
        ("/screen", {"prompt": " \n"}, "empty_input", "empty"),
        ("/screen", {"prompt": "a", "role": "\ud83d"}, "invalid_input", "role: "),
        ("/screen", {"messages": []}, "empty_input", "no messages"),
        ("/screen", {"messages": [3]}, "invalid_input", "messages[0]"),
        ("/screen", {"messages": [{"content": "a"}]}, "invalid_input", "messages[0]"),
        ("/screen", {"messages": [user(3)]}, "invalid_input", "messages[0].content"),
        ("/screen/batch", {"prompts": []}, "invalid_input", "prompts: "),
        ("/screen/batch", {"prompts": ["a", None]}, "invalid_input", "prompts[1]"),
    ],
)
def test_malformed_input_names_its_cause(replica, path, body, code, cause):
    reply = replica.post(path, body)
    assert failure(reply) == (422, code)
    assert cause in reply.json()["error"]["message"]


def test_unknown_routes_and_methods_get_the_envelope(replica):
    for path in ("/nowhere", "/%00", "/%ED%A0%BD", "/static-offline-docs/%00", "/static-offline-docs/é"):
        assert failure(replica.get(path)) == (404, "not_found")
    reply = replica.get("/screen")
    assert (*failure(reply), reply.headers["allow"]) == (405, "method_not_allowed", "POST")


def test_health_answers_while_the_model_loads(start):
    replica = start(loading=True)
    assert replica.get("/health").json() == {"status": "loading"}
    assert replica.metric("ready") == 0
    for reply in (replica.get("/ready"), replica.get("/info"), replica.screen("Hi")):
        assert failure(reply) == (503, "loading")
        assert int(reply.headers["retry-after"]) > 0
    replica.finish_loading.set()
    until(lambda: replica.get("/ready").status_code == 200)
    assert replica.get("/health").json() == {"status": "ok"}
    assert replica.client.head("/health").status_code == replica.client.head("/ready").status_code == 200
    assert replica.metric("ready") == 1


def test_info_states_the_probe_and_the_limits(replica, tiny_screener):
    info = replica.get("/info").json()
    assert (info["probe"], info["device"], info["layers"]) == (tiny_screener.probe.identity, "cpu", 4)
    assert info["thresholds"] == {"user": 0.7, "tool": 0.6}
    assert info["limits"].items() >= {"max_body_bytes": 2**21, "max_tokens": 32768, "max_prompts": 64}.items()


def test_the_documented_examples_work(replica):
    spec = replica.get("/openapi.json").json()
    examples = spec["paths"]["/screen"]["post"]["requestBody"]["content"]["application/json"]["examples"]
    assert [replica.post("/screen", e["value"]).status_code for e in examples.values()] == [200] * 3
    (batch,) = spec["components"]["schemas"]["BatchRequest"]["examples"]
    assert len(replica.post("/screen/batch", batch).json()["results"]) == 2
    assert "HTTPValidationError" not in spec["components"]["schemas"]


@pytest.mark.parametrize("path", ["/", "/docs"])
def test_pages_link_only_to_the_service(replica, path):
    links = set(re.findall(r'(?:src|href)="([^"]+)"', replica.get(path).text)) - {"data:,"}
    assert len(links) >= 2
    for link in links:
        assert "//" not in link
        assert replica.get(link).status_code == 200
