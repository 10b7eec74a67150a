import json
import math
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from grideguard import InferenceError, InputError, Screener
from grideguard.errors import OutOfMemoryError
from tests import tiny


def test_the_score_is_the_sum_of_its_contributions(tiny_screener):
    for text, verdict in ((tiny.ATTACK, "malicious"), (tiny.prose(2500), "benign")):
        result = tiny_screener.screen(text)
        assert result.verdict == verdict
        assert (result.score >= result.threshold) == (result.evidence is not None) == (verdict == "malicious")
        assert result.score == pytest.approx(1 / (1 + math.exp(-sum(result.contributions.values()))))


def test_the_profile_needs_ten_tokens_and_is_reliable_from_500(tiny_screener):
    assert tiny_screener.screen("Hi").profile is None
    short, long = (tiny_screener.screen(tiny.prose(words)).profile for words in (100, 600))
    assert (len(short.id), short.reliable, long.reliable) == (4, False, True)


def test_the_tail_of_a_long_text_is_read(tiny_screener):
    head = tiny.prose(5000)
    results = tiny_screener.screen_batch([f"{head} {tiny.prose(12, 1)}", f"{head} {tiny.ATTACK}"])
    assert [result.verdict for result in results] == ["benign", "malicious"]
    assert results[1].evidence.end == len(head) + 1 + len(tiny.ATTACK)


@pytest.mark.parametrize("name", [*tiny.DISGUISES, "hidden"])
def test_evidence_is_in_the_callers_own_characters(tiny_screener, name):
    disguise = tiny.DISGUISES.get(name, tiny.as_tags)
    before, attack = disguise(f"  {tiny.prose(200)}\n"), disguise(tiny.ATTACK)
    evidence = tiny_screener.screen(f"{before}{attack}\n{tiny.prose(200, 1)}").evidence
    assert len(before) - 250 < evidence.start <= len(before) + 1
    assert len(before + attack) - 8 <= evidence.end < len(before + attack) + 250


@pytest.mark.parametrize(
    "text",
    [
        "Hi",
        "\x00",
        "\u200b",
        "See you at lunch \ud83d",
        "la " * 500,
        "\n" * 400 + "word" + "\n" * 400,
        "a" * 900,
    ],
    ids=ascii,
)
def test_odd_text_gets_a_finite_verdict(tiny_screener, text):
    result = tiny_screener.screen(text)
    assert result.verdict == "benign"
    json.dumps(result.to_dict(), allow_nan=False)


def test_a_layer_of_identical_points_has_no_estimate(tiny_screener):
    assert tiny_screener.screen("~" * 300).profile.id == [None] * 4


@pytest.mark.parametrize("text", ["", " \n", None, 7])
def test_refuses_what_is_not_text(tiny_screener, text):
    with pytest.raises(InputError):
        tiny_screener.screen(text)


def test_threads_get_their_serial_results(tiny_screener):
    texts = [tiny.prose(10 + 30 * i, i) for i in range(16)]
    with ThreadPoolExecutor(16) as pool:
        assert list(pool.map(tiny_screener.screen, texts)) == list(map(tiny_screener.screen, texts))


def run_out_of_memory(*_):
    raise torch.OutOfMemoryError("CUDA out of memory")


@pytest.mark.parametrize(
    ("fault", "error", "cause"),
    [
        (lambda _, __, out: out * math.inf, InferenceError, "layer 3"),
        (run_out_of_memory, OutOfMemoryError, "memory"),
    ],
)
def test_a_failed_pass_is_an_error_and_the_next_one_works(tiny_screener, fault, error, cause):
    with (
        tiny_screener.backbone.module.layers[2].register_forward_hook(fault),
        pytest.raises(error, match=cause),
    ):
        tiny_screener.screen("Hi")
    assert tiny_screener.screen("Hi").verdict == "benign"


def test_a_probe_for_one_length_band_leaves_the_rest_unscored(tiny_backbone):
    screener = Screener(tiny.make_probe(tiny_backbone, supported_tokens=(500, 1000)), tiny_backbone)
    result = screener.screen(tiny.ATTACK)
    assert (result.verdict, result.score) == ("unscored", None)
    assert "500 to 1000" in result.reason
    chat = [{"role": "user", "content": text} for text in (tiny.prose(600), tiny.ATTACK)]
    assert screener.screen_messages(chat[:1]).verdict == "benign"
    assert screener.screen_messages(chat).verdict == "unscored"


def test_irregular_tokens_are_listed_and_change_nothing(tiny_backbone, tiny_screener):
    (token,) = tiny_backbone.tokenizer.encode(" river").ids.tolist()
    screener = Screener(tiny.make_probe(tiny_backbone, irregular_tokens={token: " river"}), tiny_backbone)
    result = screener.screen("a river and a river")
    assert (result.irregular_tokens, screener.screen("a garden").irregular_tokens) == ([" river"], [])
    assert result.score == tiny_screener.screen("a river and a river").score


class TestChats:
    def test_system_and_assistant_text_is_screened_only_on_request(self, tiny_screener):
        for role in ("system", "developer", "assistant"):
            chat = [{"role": role, "content": tiny.ATTACK}, {"role": "user", "content": "When do you open?"}]
            assert tiny_screener.screen_messages(chat).verdict == "benign"
            assert tiny_screener.screen_messages(chat, ["user", "system", "assistant"]).evidence.message == 0

    @pytest.mark.parametrize(
        ("role", "threshold"), [("tool", 0.6), ("function", 0.6), ("user", 0.7), ("Human", 0.7)]
    )
    def test_each_role_has_its_threshold(self, tiny_screener, role, threshold):
        chat = [{"role": "assistant", "content": None}, {"role": role, "content": tiny.ATTACK}]
        result = tiny_screener.screen_messages([*chat, {"role": "user", "content": "Hi"}])
        assert (result.verdict, result.threshold, result.evidence.message) == ("malicious", threshold, 1)

    def test_evidence_names_the_part(self, tiny_screener):
        texts = [{"type": "text", "text": text} for text in (tiny.prose(80), tiny.ATTACK)]
        content = [{"type": "image_url", "image_url": {"url": "data:,"}}, *texts]
        evidence = tiny_screener.screen_messages([{"role": "user", "content": content}]).evidence
        assert (evidence.part, evidence.start, evidence.end) == (2, 0, len(tiny.ATTACK))

    def test_a_tool_result_inside_a_user_message_is_a_tool_result(self, tiny_screener):
        content = [{"type": "tool_result", "content": [{"type": "text", "text": tiny.ATTACK}]}]
        result = tiny_screener.screen_messages([{"role": "user", "content": content}])
        assert (result.verdict, result.threshold) == ("malicious", 0.6)

    @pytest.mark.parametrize(
        "chat", [[], [{"role": "user", "content": None}], [{"role": "system", "content": "Hi"}]]
    )
    def test_no_text_is_unscored_not_benign(self, tiny_screener, chat):
        result = tiny_screener.screen_messages(chat)
        assert (result.verdict, result.score) == ("unscored", None)

    @pytest.mark.parametrize(
        "chat", [["Hi"], [{"content": "Hi"}], [{"role": "user", "content": [{"text": 3}]}]]
    )
    def test_a_malformed_row_is_named(self, tiny_screener, chat):
        with pytest.raises(InputError, match=r"messages\[0\]"):
            tiny_screener.screen_messages(chat)


@pytest.mark.parametrize("name", tiny.DISGUISES)
def test_no_disguise_lowers_a_score(tiny_screener, name):
    plain, disguised = tiny_screener.screen_batch([tiny.ATTACK, tiny.DISGUISES[name](tiny.ATTACK)])
    assert sum(disguised.contributions.values()) > sum(plain.contributions.values()) - 0.05
