"""The language model. This package is the only one that knows transformers."""

from grideguard.backbone.model import Backbone
from grideguard.backbone.tokenizer import Tokenizer, Tokens

__all__ = ["Backbone", "Tokenizer", "Tokens"]
