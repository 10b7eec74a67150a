"""One replica's state, and the screening call that every route goes through."""

import asyncio
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from grideguard import chat
from grideguard.errors import TooManyTokensError
from grideguard.results import Result
from grideguard.server.cache import ResultCache
from grideguard.server.errors import ServiceError
from grideguard.server.logs import Trace
from grideguard.server.metrics import Metrics
from grideguard.server.scheduler import Job, Scheduler, Text
from grideguard.server.settings import Settings

if TYPE_CHECKING:
    from grideguard.screener import Screener

T = TypeVar("T")

_SMALL_BODY = 32_768  # bytes
_CHARACTERS_A_TOKEN = 5


class Service:
    def __init__(self, settings: Settings, load: Callable[[], "Screener"] | None = None) -> None:
        self.settings = settings
        self.metrics = Metrics()
        self.scheduler = Scheduler(settings, self.metrics, load or settings.load)
        self.draining = False
        self.in_progress = 0
        self.held_bytes = 0
        self._cache = ResultCache(settings.cache_entries)
        # Small bodies have a thread of their own, so that they never wait while large ones are tokenised.
        self._small, self._large = ThreadPoolExecutor(1, "small"), ThreadPoolExecutor(2, "large")
        self.metrics.queue_capacity.set(settings.queue_tokens)
        self.metrics.queue_tokens.set_function(lambda: self.scheduler.queued_tokens)
        self.metrics.ready.set_function(lambda: not (self.draining or self.obstacle()))

    def obstacle(self) -> ServiceError | None:
        """Why nothing can be screened now, if there is a reason."""
        if fault := self.scheduler.fault():
            return ServiceError("unhealthy", fault, retry_after=5)
        if not self.scheduler.loaded.done():
            return ServiceError("loading", "the model is still loading", retry_after=5)
        return None

    def screener(self) -> "Screener":
        if error := self.obstacle():
            raise error
        return self.scheduler.loaded.result()

    async def parse(self, trace: Trace, work: Callable[[], T]) -> T:
        """Read a large body away from the event loop. A small one takes less time than changing threads."""
        return work() if trace.body_bytes <= _SMALL_BODY else await self._offload(trace, work)

    async def _offload(self, trace: Trace, work: Callable[[], T]) -> T:
        pool = self._small if trace.body_bytes <= _SMALL_BODY else self._large
        return await asyncio.get_running_loop().run_in_executor(pool, work)

    async def screen_prompts(self, trace: Trace, prompts: Sequence[str], role: str) -> list[Result | None]:
        """A result for each prompt, and None for a blank one."""
        if len(prompts) > self.settings.max_prompts:
            limit = self.settings.max_prompts
            raise ServiceError("too_many_prompts", f"the batch has more than the limit of {limit} prompts")
        results = await self._screen(trace, [(role, prompt) for prompt in prompts if prompt.strip()])
        self._report(trace, results)
        found = iter(results)
        return [next(found) if prompt.strip() else None for prompt in prompts]

    async def screen_chat(
        self, trace: Trace, messages: Sequence[Mapping[str, Any]], roles: Sequence[str] | None = None
    ) -> Result:
        probe = self.screener().probe
        turns = await self.parse(trace, partial(chat.turns, messages, roles or self.settings.roles))
        if turns:
            result = chat.combine(turns, await self._screen(trace, [(t.role, t.text) for t in turns]))
        else:
            from grideguard.verdicts import nothing_to_screen  # imports torch, which has loaded by now

            result = nothing_to_screen(probe)
        self._report(trace, [result])
        return result

    async def _screen(self, trace: Trace, texts: Sequence[tuple[str, str]]) -> list[Result]:
        screener = self.screener()
        started = time.perf_counter()
        keys, results, fresh = await self._offload(trace, partial(self._prepare, screener, texts))
        seconds = {"tokenize": time.perf_counter() - started}

        def deliver(text: Text, result: Result) -> None:
            results[text.key] = result
            self._cache.put(text.key, result)
            if result.profile:
                self.metrics.observe_profile(result.profile, screener.probe.reference)

        if fresh:
            job, started = Job(fresh, deliver), time.perf_counter()
            self.scheduler.submit(job)
            await asyncio.wrap_future(job.done)  # cancelling this task cancels the job
            waited = time.perf_counter() - started - job.model_seconds - job.probe_seconds
            seconds |= {"queue": max(waited, 0), "model": job.model_seconds, "probe": job.probe_seconds}
        self.metrics.cache_hits.inc(len(keys) - len(fresh))
        trace.fields["cache_hits"] = len(keys) - len(fresh)
        for stage, value in seconds.items():
            self.metrics.stage_seconds.labels(stage).observe(value)
            trace.fields[f"{stage}_ms"] = round(1000 * value, 1)
        return [results[key] for key in keys]

    def _prepare(
        self, screener: "Screener", texts: Sequence[tuple[str, str]]
    ) -> tuple[list[bytes], dict[bytes, Result], list[Text]]:
        """Each text's key, the results that are already known, and the distinct texts that are not."""
        keys: list[bytes] = []
        known: dict[bytes, Result] = {}
        fresh: dict[bytes, Text] = {}
        # Cached texts count towards the limit too, so that every replica gives a request the same answer.
        room = self.settings.max_tokens
        too_many = ServiceError("too_many_tokens", f"the request has more than the limit of {room} tokens")
        for role, text in texts:
            keys.append(key := self._cache.key(role, text))
            if key not in fresh and (result := known.get(key) or self._cache.get(key)):
                known[key] = result
            elif key not in fresh:
                # A low guess, which spares a flood its tokenising. It stops at one window, so that a text
                # past the limit is still told so, and is not let through by a gateway as an outage.
                self.scheduler.check_room(min(len(text) // _CHARACTERS_A_TOKEN, screener.probe.recipe.window))
                try:
                    fresh[key] = Text(key, role, screener.prepare(text, room))
                except TooManyTokensError:
                    raise too_many from None
            room -= known[key].tokens if key in known else fresh[key].passage.tokens
            if room < 0:
                raise too_many
        return keys, known, list(fresh.values())

    def _report(self, trace: Trace, results: Sequence[Result]) -> None:
        for result in results:
            self.metrics.observe_verdict(result)
        if results:
            worst = max(results, key=lambda r: (r.verdict == "malicious", r.score is None, r.score or 0))
            tokens = sum(result.tokens for result in results)
            trace.fields |= {"verdict": worst.verdict, "score": worst.score, "tokens": tokens}
