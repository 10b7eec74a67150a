"""Plain-text tokenisation with character offsets."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class Tokens(NamedTuple):
    ids: NDArray[np.int64]  # [n]
    offsets: NDArray[np.int64]  # [n, 2] character ranges


class Tokenizer:
    """Adds no special token, reads special-token strings as text, and never truncates.

    It is set up once and never changed afterwards, which makes it safe to share between threads.
    """

    def __init__(self, pretrained: Any) -> None:
        self.pretrained = pretrained
        self._fast = getattr(pretrained, "backend_tokenizer", None)
        if self._fast is not None:
            self._fast.no_truncation()
            self._fast.no_padding()
            self._fast.encode_special_tokens = True

    def encode(self, text: str) -> Tokens:
        if self._fast is not None:
            (encoding,) = self._fast.encode_batch([text], add_special_tokens=False)  # releases the GIL
            offsets = np.array(encoding.offsets, dtype=np.int64).reshape(-1, 2)
            return Tokens(np.array(encoding.ids, dtype=np.int64), offsets)
        # A Python tokenizer has no offsets, so the text is shared out by the lengths of its pieces.
        pieces = self.pretrained.tokenize(text, split_special_tokens=True)
        edges = np.cumsum([0, *map(len, pieces)], dtype=np.int64)
        edges = edges * len(text) // max(edges[-1], 1)
        ids = np.array(self.pretrained.convert_tokens_to_ids(pieces), dtype=np.int64)
        return Tokens(ids, np.stack([edges[:-1], edges[1:]], axis=1))

    def decode(self, ids: Sequence[int]) -> str:
        return str(self.pretrained.decode(list(ids)))
