from hypothesis import given
from hypothesis import strategies as st

from grideguard.server.backlog import Backlog


def backlog_of(**requests):
    backlog = Backlog(1024)
    for name, lengths in requests.items():
        backlog.add(name, map(range, lengths))
    return backlog


def names(batch):
    return [name for name, _ in batch]


def test_only_similar_lengths_share_a_batch():
    backlog = backlog_of(a=[30], b=[300], c=[34], d=[280])
    assert [names(backlog.take()), names(backlog.take())] == [["a", "c"], ["d", "b"]]


def test_a_short_request_overtakes_any_number_of_long_ones():
    backlog = backlog_of(**{f"long{i}": [1000] * 5 for i in range(20)})
    backlog.take()
    backlog.add("short", [range(30)])
    assert names(backlog.take()) == ["short"]


def test_a_stream_of_short_requests_cannot_starve_a_long_one():
    backlog = backlog_of(long=[1000] * 3)
    served = []
    for turn in range(9):
        backlog.add(turn, [range(600)])
        served += names(backlog.take())
    assert served.count("long") == 3


def test_a_dropped_request_frees_its_tokens():
    backlog = backlog_of(a=[900, 900], b=[950, 950])
    backlog.take()
    backlog.drop("a")
    backlog.drop("a")
    assert backlog.tokens == 1900
    assert names(backlog.take()) == ["b"]


@given(st.lists(st.lists(st.integers(1, 1024), min_size=1, max_size=6), max_size=20), st.integers(1, 4096))
def test_every_window_is_served_once_within_the_budget(requests, budget):
    backlog = Backlog(budget)
    for index, lengths in enumerate(requests):
        backlog.add(index, map(range, lengths))
    served = []
    while backlog.tokens:
        batch = [(index, len(window)) for index, window in backlog.take()]
        assert len(batch) == 1 or len(batch) * max(length for _, length in batch) <= budget
        served += batch
    assert sorted(served) == sorted((i, length) for i, lengths in enumerate(requests) for length in lengths)
