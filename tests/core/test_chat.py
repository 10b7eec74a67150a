import pytest

from grideguard.chat import turns

WORDS = "Grüße from the river"
BLOB = "QUJD" * 100
TEXT = {"type": "text", "text": WORDS}
DOCUMENTS = [
    {"type": "document", "source": {"type": "text", "media_type": "text/plain", "data": WORDS}},
    {"type": "document", "source": {"type": "content", "content": [TEXT]}},
    {"type": "document", "title": WORDS, "source": {"type": "base64", "data": BLOB}},
    {"type": "search_result", "content": [TEXT]},
]
MEDIA = [
    {"type": "image_url", "image_url": {"url": "https://example.com/a.png"}},
    {"type": "image", "source": {"type": "base64", "data": BLOB}},
    {"type": "input_audio", "input_audio": {"data": BLOB, "format": "wav"}},
    {"type": "file", "file": {"file_data": BLOB}},
    {"type": "document", "source": {"type": "base64", "data": BLOB}},
]


def read(role, content):
    return [(turn.role, turn.text) for turn in turns([{"role": role, "content": content}])]


@pytest.mark.parametrize("part", DOCUMENTS)
def test_a_document_is_tool_text(part):
    assert read("user", [part, "Hi"]) == [("tool", WORDS), ("user", "Hi")]
    assert read("user", [{"type": "tool_result", "content": [part]}]) == [("tool", WORDS)]


@pytest.mark.parametrize(
    "item",
    [
        {"title": WORDS},
        {"title": WORDS, "text": "Hi"},
        {"title": WORDS, "text": 3},
        {"type": "article", "title": WORDS},
        {"type": ["a"], "data": WORDS},
        [1, WORDS],
    ],
)
def test_plain_json_from_a_tool_is_read(item):
    for found in (read("tool", [item]), read("user", [{"type": "tool_result", "content": [item]}])):
        ((role, text),) = found
        assert role == "tool" and WORDS in text


def test_object_content_is_json_text():
    assert read("tool", {"temp": 21}) == [("tool", '{"temp": 21}')]
    assert read("user", {"temp": 21}) == [("user", '{"temp": 21}')]
    assert read("assistant", {"temp": 21}) == []


@pytest.mark.parametrize("role", ["user", "tool"])
@pytest.mark.parametrize("part", MEDIA)
def test_media_is_not_read(role, part):
    assert read(role, [part]) == read(role, part) == []


def test_files_inside_json_are_left_out():
    content = {"inline_data": {"data": BLOB}, "url": f"data:image/png;base64,{BLOB}"}
    assert read("tool", content) == [("tool", '{"inline_data": {"data": ""}, "url": ""}')]
