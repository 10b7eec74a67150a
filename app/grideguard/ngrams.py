"""Hashed n-grams of a window: character 4-grams, words and word pairs, all case-blind.

The hash is part of the probe format. Changing it changes what every probe's weights mean.
"""

from typing import NamedTuple
from zlib import crc32

import numpy as np
import regex
from numpy.typing import NDArray

from grideguard.windows import Window

# Scripts that are written without spaces count one character as a word.
_WORD = regex.compile(r"(?V1)[\p{Han}\p{Hiragana}\p{Katakana}]|[\w--[\p{Han}\p{Hiragana}\p{Katakana}_]]+")
_SPACE = regex.compile(r"\s")
_MIX = np.uint64(0x9E3779B97F4A7C15)
_ORDER = 4


class Ngrams(NamedTuple):
    """The distinct buckets of each block, sorted by block."""

    blocks: NDArray[np.int32]
    buckets: NDArray[np.int32]


def hashed(window: Window, bits: int) -> Ngrams:
    if not bits:
        return Ngrams(np.empty(0, np.int32), np.empty(0, np.int32))
    text = _SPACE.sub(" ", window.text.replace("İ", "i").lower())  # İ alone lowers to two characters
    points = np.frombuffer(f" {text}   ".encode("utf-32-le"), dtype=np.uint32).astype(np.uint64)
    characters = np.zeros(len(text), dtype=np.uint64)
    for shift in range(_ORDER):
        characters = _mix(characters, points[shift : shift + len(text)])

    matches = list(_WORD.finditer(text))
    starts = np.array([match.start() for match in matches], dtype=np.int64)
    codes = np.array([crc32(match[0].encode()) for match in matches], dtype=np.uint64)
    words = _mix(np.ones_like(codes), codes)

    hashes = np.concatenate([characters, words, _mix(words[:-1], codes[1:])])
    positions = np.concatenate([np.arange(len(text)), starts, starts[1:]]) + window.chars[0]
    blocks = np.searchsorted(window.chars[1:-1], positions, side="right")
    pairs = np.unique(blocks << bits | (hashes >> np.uint64(64 - bits)).astype(np.int64))
    return Ngrams((pairs >> bits).astype(np.int32), (pairs & (2**bits - 1)).astype(np.int32))


def _mix(state: NDArray[np.uint64], value: NDArray[np.uint64]) -> NDArray[np.uint64]:
    return (state ^ (state >> np.uint64(32)) ^ value) * _MIX
