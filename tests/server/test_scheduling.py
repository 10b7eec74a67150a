import gc
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from grideguard.errors import OutOfMemoryError
from grideguard.server.cache import ResultCache
from tests.server.harness import answer, failure, until, user
from tests.tiny import ATTACK, prose


def test_short_prompts_share_a_batch_and_wait_for_one_window_of_a_long_one(start):
    replica = start()
    requests = [replica.hold(prose(3000)), *(replica.enqueue(prose(20, seed)) for seed in range(5))]
    replica.model.gate.set()
    assert [answer(request).status_code for request in requests] == [200] * 6
    assert [len(batch) for batch in replica.model.passes] == [1, 5, 1, 1, 1]


def test_sixteen_clients_get_their_serial_results(start, tiny_screener):
    replica = start()
    texts = [prose(12 + 7 * (i % 8) ** 2, i) + f". {ATTACK}" * (i % 3 == 0) for i in range(32)]
    with ThreadPoolExecutor(16) as clients:
        results = [reply.json() for reply in clients.map(replica.screen, texts)]
    for text, result in zip(texts, results, strict=True):
        alone = tiny_screener.screen(text)
        assert (result["verdict"], result["tokens"]) == (alone.verdict, alone.tokens)
        assert result["score"] == pytest.approx(alone.score, abs=1e-4)
        assert result["profile"]["id"] == pytest.approx(alone.profile.id, rel=1e-2)


def test_a_full_queue_refuses_while_health_answers(start):
    replica = start(queue_tokens=200)
    accepted = [replica.hold(), replica.enqueue(prose(150))]
    refused = replica.screen(prose(150, 1))  # the model is still held, so neither of these waited for it
    assert replica.get("/health").status_code == replica.get("/ready").status_code == 200
    assert failure(refused) == (503, "overloaded")
    assert int(refused.headers["retry-after"]) >= 1
    assert 150 <= replica.metric("queue_tokens") <= replica.metric("queue_capacity_tokens") == 200
    assert replica.metric("errors_total", code="overloaded") == 1
    replica.model.gate.set()
    assert [answer(request).status_code for request in accepted] == [200, 200]


def test_a_full_queue_refuses_without_tokenising_and_still_answers_from_the_cache(start):
    replica = start(queue_tokens=100)
    replica.screen(ATTACK)
    replica.hold()
    replica.enqueue(prose(150))
    replica.model.prepare = None
    assert failure(replica.screen(prose(50))) == (503, "overloaded")
    assert replica.screen(ATTACK).json()["verdict"] == "malicious"


def test_a_busy_service_still_tells_a_text_that_it_is_past_the_limit(start):
    replica = start(queue_tokens=2000, max_tokens=1000)
    replica.hold()
    replica.enqueue(prose(150))
    assert failure(replica.screen(prose(20_000))) == (413, "too_many_tokens")


def test_requests_in_progress_are_bounded(start):
    replica = start(max_requests=1)
    held = replica.hold()
    assert failure(replica.screen("Hi")) == (503, "overloaded")
    replica.model.gate.set()
    assert answer(held).status_code == replica.screen("Hi").status_code == 200


def test_an_idle_service_admits_a_request_larger_than_its_queue(start):
    assert start(queue_tokens=10, batch_tokens=10).screen(prose(1500)).json()["verdict"] == "benign"


def test_the_defaults_let_the_largest_request_finish_behind_a_full_queue(replica):
    settings = replica.service.settings
    with_overlap = settings.max_tokens * 1024 / (1024 - 128)
    assert with_overlap < settings.queue_tokens
    assert (with_overlap + settings.queue_tokens) / 400 < settings.deadline_seconds


def test_work_past_its_deadline_is_dropped(start):
    replica = start(deadline_seconds=0.5)
    assert failure(answer(replica.hold(prose(3000)))) == (504, "deadline_exceeded")
    until(lambda: replica.queued() == 0)
    replica.model.gate.set()
    until(lambda: replica.metric("tokens_total"))
    assert len(replica.model.passes) == 1


def test_the_work_of_fifty_clients_that_left_is_dropped(start):
    replica = start(queue_tokens=10**6)
    held = replica.hold()
    for request in [replica.enqueue(prose(1100, seed)) for seed in range(50)]:
        request.close()
    until(lambda: replica.queued() == 0 and replica.service.in_progress == 1)
    replica.model.gate.set()
    assert answer(held).status_code == replica.screen("Hi").status_code == 200
    assert len(replica.model.passes) == 2
    assert replica.metric("errors_total", code="client_left") == 50


def raise_on(marker, error):
    def before(windows):
        if any(marker in window.text for window in windows):
            raise error

    return before


@pytest.mark.parametrize(
    ("error", "expected"),
    [(OutOfMemoryError("full"), (503, "out_of_memory")), (RuntimeError("bug"), (500, "inference_failed"))],
)
def test_a_failure_costs_one_request_and_not_its_batch_mates(start, error, expected):
    replica = start()
    replica.model.before = raise_on("poison", error)
    replica.hold()
    first, poisoned, last = (replica.enqueue(text) for text in ("a river", "poison", "a garden"))
    replica.model.gate.set()
    assert failure(answer(poisoned)) == expected
    assert answer(first).status_code == answer(last).status_code == 200
    assert len(replica.model.passes[1]) == 3
    assert replica.metric("errors_total", code=expected[1]) == 1
    for _ in range(5):  # no caller can turn health red, and a failure is never cached
        assert failure(replica.screen("poison")) == expected
        assert replica.get("/health").status_code == 200


def test_a_failure_of_the_probe_costs_one_request(start):
    replica = start()
    replica.model.decide = lambda *arguments: 1 / 0
    assert failure(replica.screen("Hi")) == (500, "inference_failed")
    del replica.model.decide
    assert replica.screen("Hi").status_code == 200


def test_a_layer_that_emits_inf_is_a_counted_error(start, tiny_screener):
    replica = start()
    with tiny_screener.backbone.module.layers[1].register_forward_hook(lambda *call: call[2] + torch.inf):
        assert failure(replica.screen(prose(20))) == (500, "inference_failed")
    assert replica.metric("errors_total", code="inference_failed") == 1
    assert replica.metric("verdicts_total", verdict="benign") == 0


def test_a_model_that_always_raises_turns_health_red_until_it_recovers(start):
    replica = start()
    replica.model.before = raise_on("", RuntimeError())
    assert failure(replica.screen("Hi")) == (500, "inference_failed")
    until(lambda: replica.get("/health").status_code == 503)
    assert failure(replica.get("/ready")) == failure(replica.screen("Hi")) == (503, "unhealthy")
    assert replica.metric("ready") == 0
    replica.model.before = lambda windows: None
    until(lambda: replica.get("/health").status_code == 200)
    assert replica.screen("Hi").status_code == 200


def test_a_model_that_hangs_turns_health_red(start):
    replica = start(stall_seconds=0.05)
    replica.hold()
    until(lambda: replica.get("/health").status_code == 503)
    assert failure(replica.get("/ready")) == failure(replica.screen("Hi")) == (503, "unhealthy")


@pytest.mark.parametrize(("threads", "quota", "expected"), [(3, None, 3), (None, 2, 2)])
def test_the_model_thread_follows_the_setting_or_the_quota(
    start, tiny_probe, monkeypatch, threads, quota, expected
):
    monkeypatch.setattr("grideguard.threads.cpu_quota", lambda: quota)
    original, seen = torch.get_num_threads(), []
    torch.set_num_threads(64)
    try:
        replica = start(None, probe=str(tiny_probe), device="cpu", threads=threads)
        backbone = replica.service.screener().backbone
        backbone.module.register_forward_pre_hook(lambda *call: seen.append(torch.get_num_threads()))
        replica.screen("Hi")
    finally:
        torch.set_num_threads(original)
    assert seen == [expected]


def test_a_resent_chat_costs_only_its_new_turn(start):
    replica = start()
    history = [user(prose(40)), {"role": "tool", "content": ATTACK}]
    first = replica.post("/screen", {"messages": history}).json()
    replica.model.passes.clear()
    second = replica.post("/screen", {"messages": [user("a"), *history]}).json()
    assert replica.model.passes == [[1]]
    assert replica.metric("cache_hits_total") == 2
    assert second["evidence"] == first["evidence"] | {"message": 2}
    assert replica.screen(ATTACK).json()["threshold"] != first["threshold"]  # another role, another entry


def test_turns_that_were_finished_before_the_client_left_are_kept(start):
    replica = start()
    history = [user(prose(20)), user(prose(400))]
    replica.hold({"messages": history}).close()
    until(lambda: replica.queued() == 0)
    replica.model.gate.set()
    until(lambda: replica.metric("layer_id_count", layer="4"))
    assert replica.post("/screen", {"messages": history}).status_code == 200
    assert replica.metric("cache_hits_total") == 1


@pytest.mark.parametrize(("entries", "kept"), [(2, [True, False, True]), (0, [False] * 3)])
def test_the_cache_forgets_the_least_recently_used(entries, kept):
    cache = ResultCache(entries)
    keys = [cache.key("user", text) for text in ("a", "\ud83d", "\ud83e")]
    for key in keys:
        cache.get(keys[0])
        cache.put(key, "result")
    assert [cache.get(key) is not None for key in keys] == kept


@pytest.fixture
def no_cycle_collection():
    gc.disable()
    yield
    gc.enable()


@pytest.mark.usefixtures("no_cycle_collection")
def test_no_text_outlives_its_request_whether_answered_refused_or_left(start, tiny_screener):
    replica, passages = start(max_tokens=200, queue_tokens=300), []

    def prepare(*arguments):
        passages.append(weakref.ref(passage := tiny_screener.prepare(*arguments)))
        return passage

    replica.model.prepare = prepare
    held, leaving = replica.hold(f"marker {ATTACK}"), replica.enqueue(prose(150))
    assert failure(replica.screen("x" * 190)) == (503, "overloaded")
    assert replica.post("/screen/batch", {"prompts": ["y" * 150, "z" * 150]}).status_code == 413
    leaving.close()
    until(lambda: replica.queued() == 0)
    replica.model.gate.set()
    assert answer(held).json()["verdict"] == "malicious"
    assert len(passages) == 4
    until(lambda: not any(passage() for passage in passages))
    (cached,) = replica.service._cache._results.items()
    assert "marker" not in repr(cached)
