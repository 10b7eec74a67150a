"""The library's entry point: a model and a probe, with no server."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from grideguard import chat, selfcheck, verdicts
from grideguard.backbone import Backbone
from grideguard.errors import InputError, ProbeError
from grideguard.features import Features, extract
from grideguard.probe import Probe
from grideguard.results import Result
from grideguard.threads import limit_threads
from grideguard.windows import Passage, Window, batches, split


class Screener:
    """Screens texts and chats. Threads may share one; their forward passes take turns."""

    def __init__(self, probe: Probe, backbone: Backbone) -> None:
        selfcheck.verify(probe, backbone)
        self.probe = probe
        self.backbone = backbone

    @classmethod
    def load(
        cls,
        probe: str | Path = "default",
        *,
        model: str | Path | None = None,
        device: str = "auto",
        dtype: str = "auto",
        threads: int | None = None,
    ) -> "Screener":
        """Load a shipped probe or a probe file, and the model that it names.

        `model` is a folder that holds a copy of that model, for machines that cannot reach the hub.
        """
        loaded = Probe.load(probe)
        name = str(model or loaded.model.name)
        if name != loaded.model.name and not Path(name).expanduser().is_dir():
            raise ProbeError(
                f"probe {loaded.name} is for another model: model.name is {loaded.model.name}, and {name} is "
                "not a folder with a copy of it. Fit a probe for it with `grideguard-train fit --model`"
            )
        limit_threads(threads)
        backbone = Backbone.load(name, loaded.model.revision, device=device, dtype=dtype)
        backbone.truncate(min(loaded.recipe.depth, backbone.layers))
        return cls(loaded, backbone)

    def screen(self, text: str, role: str = "user") -> Result:
        """Screen one text. Use the role `tool` for a tool result or another untrusted document."""
        return self.screen_batch([text], role)[0]

    def screen_batch(self, texts: Sequence[str], role: str = "user") -> list[Result]:
        if isinstance(texts, str):
            raise InputError("screen_batch takes a list of texts")
        if role not in chat.ROLES:
            raise InputError(f"role must be one of {', '.join(chat.ROLES)}")
        return self._screen([(text, role) for text in texts])

    def screen_messages(
        self, messages: Sequence[Mapping[str, Any]], roles: Collection[str] = chat.DEFAULT_ROLES
    ) -> Result:
        """Screen what `roles` wrote in a list of OpenAI chat rows."""
        turns = chat.turns(messages, roles)
        if not turns:
            return verdicts.nothing_to_screen(self.probe)
        return chat.combine(turns, self._screen([(turn.text, turn.role) for turn in turns]))

    # The service calls the three stages apart, so that it can schedule windows between them.

    def prepare(self, text: str, max_tokens: int | None = None) -> Passage:
        if not isinstance(text, str):
            raise InputError(f"a prompt must be a string, not {type(text).__name__}")
        return split(text, self.backbone.tokenizer, self.probe.recipe, max_tokens)

    def measure(self, windows: Sequence[Window]) -> list[Features]:
        return extract(self.backbone, self.probe.recipe, windows)

    def decide(self, passage: Passage, features: Sequence[Features], role: str = "user") -> Result:
        return verdicts.decide(self.probe, passage, features, role)

    def _screen(self, texts: Sequence[tuple[str, str]]) -> list[Result]:
        passages = [self.prepare(text) for text, _ in texts]
        windows = [window for passage in passages for window in passage.windows]
        measured: dict[Window, Features] = {}
        for batch in batches(windows, self.probe.recipe.window):
            chosen = [windows[index] for index in batch]
            measured.update(zip(chosen, self.measure(chosen), strict=True))
        return [
            self.decide(passage, [measured[window] for window in passage.windows], role)
            for passage, (_, role) in zip(passages, texts, strict=True)
        ]
