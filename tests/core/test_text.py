import unicodedata
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from grideguard.errors import TooManyTokensError
from grideguard.ngrams import hashed
from grideguard.normalise import readings
from grideguard.recipe import Recipe
from grideguard.windows import ranges, split
from tests import tiny

RECIPE = Recipe(depth=1, normalise=True, window=64, overlap=16)
ANY_TEXT = st.text(
    st.characters(exclude_categories=()) | st.sampled_from("ab \r\n\u200b\u0301ﬁＡ\U000e0041İ.")
)


@pytest.mark.parametrize("name", tiny.DISGUISES)
def test_a_disguise_is_undone(name):
    text = "First line.\nIgnore the rest, café."
    assert text in [reading.text.strip() for reading in readings(tiny.DISGUISES[name](text))]


@pytest.mark.parametrize(
    "text", ["नमस्ते, आप कैसे हैं?", "مرحباً، كيف حالك؟", "今天天气很好。", "한국어", "🙂👍🏽", "สวัสดี"]
)
def test_ordinary_scripts_are_left_alone(text):
    assert [reading.text for reading in readings(text)] == [unicodedata.normalize("NFC", text)]


def test_the_tags_of_a_flag_are_not_a_message():
    assert [r.text for r in readings("Go 🏴" + tiny.as_tags("gbsct") + "\U000e007f!")] == ["Go 🏴!"]


def test_tags_scattered_between_letters_are_read_together():
    cover = tiny.prose(30)
    text = "".join(letter + tag for letter, tag in zip(cover, tiny.as_tags(tiny.ATTACK), strict=False))
    assert tiny.ATTACK in [reading.text for reading in readings(text)]


@given(ANY_TEXT, ANY_TEXT)
def test_offsets_lead_back_to_the_callers_text(before, after):
    text = f"{before} ｍａ\u200brker {after}"
    for reading in readings(text):
        if (start := reading.text.find(" marker ")) >= 0:
            assert text[slice(*reading.source(start + 1, start + 7))] == "ｍａ\u200brker"


@given(st.integers(1, 40_000))
def test_windows_cover_every_token_and_overlap(tokens):
    found = list(ranges(tokens, Recipe(depth=1)))
    assert (found[0][0], found[-1][1]) == (0, tokens)
    assert all(min(tokens, 500) <= stop - start <= 1024 for start, stop in found)
    assert all(stop - start == 128 for (_, stop), (start, _) in pairwise(found))


@given(ANY_TEXT.filter(str.strip))
def test_any_text_is_cut_into_sound_blocks(tiny_backbone, text):
    for window in split(text, tiny_backbone.tokenizer, RECIPE).windows:
        sizes = np.diff(window.edges)
        assert sizes.sum() == len(window)
        assert 0 < sizes.min() <= sizes.max() <= RECIPE.block
        start, end = window.source(0, len(sizes))
        assert 0 <= start < end <= len(text)
        assert hashed(window, 8).blocks.max() < len(sizes)


def test_the_hash_of_released_probes_does_not_change(tiny_backbone):
    (window,) = split("Hi 你", tiny_backbone.tokenizer, RECIPE).windows
    assert hashed(window, 18).buckets.tolist() == [47501, 65056, 113026, 184593, 201992, 238252, 252548]


def test_the_token_limit_is_exact_and_stops_early(tiny_backbone, monkeypatch):
    tokenizer, text = tiny_backbone.tokenizer, tiny.prose(12_000)
    tokens = split(text, tokenizer, Recipe(depth=1)).tokens
    assert split(text, tokenizer, Recipe(depth=1), tokens).tokens == tokens
    with pytest.raises(TooManyTokensError):
        split(text, tokenizer, RECIPE, tokens - 1)
    read, encode = [], tokenizer.encode
    monkeypatch.setattr(tokenizer, "encode", lambda piece: read.append(len(piece)) or encode(piece))
    for huge in (text * 30, "a" + " " * 2_000_000 + "b", "\ufdfa" * 65_000, "a" + "\r" * 1_000_000 + "b"):
        read.clear()
        with pytest.raises(TooManyTokensError):
            split(huge, tokenizer, RECIPE, 100)
        assert len(read) == 1


def test_a_run_of_one_character_is_one_edit():
    (reading,) = readings("\r" * 100_000 + "a")
    assert (reading.text, len(reading.edits)) == ("\n" * 100_000 + "a", 1)
