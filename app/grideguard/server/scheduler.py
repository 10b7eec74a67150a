"""The model thread: it loads the model, reads the backlog, and knows whether the model still works."""

import logging
import math
import threading
import time
import weakref
from collections.abc import Callable, Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

from grideguard.errors import InferenceError
from grideguard.results import Result
from grideguard.server.backlog import Backlog
from grideguard.server.errors import ServiceError
from grideguard.server.logs import log, whereabouts
from grideguard.server.metrics import Metrics
from grideguard.server.settings import Settings
from grideguard.windows import Passage, Window

if TYPE_CHECKING:
    from grideguard.features import Features
    from grideguard.screener import Screener

_RECHECK_SECONDS = 1.0
_LONGEST_RETRY = 60


@dataclass(frozen=True, eq=False)
class Text:
    key: bytes
    role: str
    passage: Passage


@dataclass(eq=False)
class Job:
    """One request's texts. Cancelling `done` drops whatever the model has not started."""

    texts: Sequence[Text]
    #: Called in the model thread as each text is decided, so that a dropped job's finished work is kept.
    deliver: Callable[[Text, Result], None]
    done: Future[None] = field(default_factory=Future)
    model_seconds: float = 0.0
    probe_seconds: float = 0.0
    measured: dict[Text, dict[Window, "Features"]] = field(default_factory=dict)
    decided: int = 0


@dataclass(frozen=True)
class _Piece:
    text: Text
    window: Window

    def __len__(self) -> int:
        return len(self.window)


class Scheduler:
    def __init__(self, settings: Settings, metrics: Metrics, load: Callable[[], "Screener"]) -> None:
        self.loaded: Future[Screener] = Future()
        self._settings, self._metrics, self._load = settings, metrics, load
        self._backlog: Backlog[Job, _Piece] = Backlog(settings.batch_tokens)
        self._changed = threading.Condition()
        self._thread = threading.Thread(target=self._run, name="model", daemon=True)
        self._stopping = self._broken = False
        self._busy_since: float | None = None
        self._seconds_per_token = 0.0

    def start(self) -> None:
        self._thread.start()

    def stop(self, patience: float) -> bool:
        """End the thread after its current pass. False if it is still inside torch after `patience`."""
        with self._changed:
            self._stopping = True
            self._changed.notify()
        self._thread.join(patience if self.loaded.done() else 0)
        return not self._thread.is_alive()

    @property
    def queued_tokens(self) -> int:
        return self._backlog.tokens

    def fault(self) -> str | None:
        """Why the model cannot be trusted to answer, if there is a reason."""
        since = self._busy_since
        if since is not None and time.monotonic() - since > self._settings.stall_seconds:
            return f"a forward pass has run for more than {self._settings.stall_seconds:g} seconds"
        if self._broken:
            return "the model fails on its self-check text"
        if self.loaded.done() and (self.loaded.exception() or not self._thread.is_alive()):
            return "the model thread has ended"
        return None

    def check_room(self, tokens: int) -> None:
        queued = self._backlog.tokens
        excess = queued + tokens - self._settings.queue_tokens
        # An empty queue takes anything, or a request within the limits might never be admitted.
        if excess > 0 and queued:
            wait = math.ceil(min(excess, queued) * self._seconds_per_token)
            raise ServiceError("overloaded", "the queue is full", min(max(wait, 1), _LONGEST_RETRY))

    def submit(self, job: Job) -> None:
        pieces = [_Piece(text, window) for text in job.texts for window in text.passage.windows]
        with self._changed:
            self.check_room(sum(map(len, pieces)))
            self._backlog.add(job, pieces)
            self._changed.notify()
        # Weakly, or the job's texts would stay in memory until Python next looks for cycles.
        job.done.add_done_callback(partial(self._withdraw, weakref.ref(job)))

    def _withdraw(self, reference: weakref.ref[Job], _done: Future[None]) -> None:
        if job := reference():
            with self._changed:
                self._backlog.drop(job)

    def _run(self) -> None:
        try:
            screener = self._load()  # here, because torch keeps its thread count for each thread apart
            self._metrics.describe(screener)
        except Exception as error:
            self.loaded.set_exception(error)
            return
        self.loaded.set_result(screener)
        while not self._stopping:
            self._step(screener)

    def _step(self, screener: "Screener") -> None:
        with self._changed:
            self._changed.wait_for(
                lambda: self._backlog.tokens or self._stopping, _RECHECK_SECONDS if self._broken else None
            )
            batch = self._backlog.take() if self._backlog.tokens else []
        if (batch and not self._serve(screener, batch)) or self._broken:
            self._check(screener)

    def _serve(self, screener: "Screener", batch: Sequence[tuple[Job, _Piece]]) -> bool:
        """Read one batch, and say whether nothing failed."""
        started = time.perf_counter()
        outcome = self._measure(screener, [piece.window for _, piece in batch])
        seconds = time.perf_counter() - started
        for job in {job for job, _ in batch}:
            job.model_seconds += seconds
        if isinstance(outcome, ServiceError):
            if len(batch) == 1:
                _settle(batch[0][0], outcome)
            for job, piece in batch:  # alone, so that only the request that is at fault fails
                if not job.done.done():
                    self._serve(screener, [(job, piece)])
            return False
        tokens = sum(len(piece) for _, piece in batch)
        self._metrics.tokens.inc(tokens)
        self._seconds_per_token = seconds / tokens
        for (job, piece), features in zip(batch, outcome, strict=True):
            try:
                _advance(screener, job, piece, features)
            except Exception as error:
                _settle(job, _failure(error))
        return True

    def _measure(self, screener: "Screener", windows: Sequence[Window]) -> "list[Features] | ServiceError":
        # The error is returned, not raised: its traceback would hold the failed pass's tensors in a retry.
        self._busy_since = time.monotonic()
        try:
            return screener.measure(windows)
        except Exception as error:
            return _failure(error)
        finally:
            self._busy_since = None

    def _check(self, screener: "Screener") -> None:
        """Tell a broken model from a bad request, so that no caller can turn /health red."""
        canary = screener.prepare(screener.probe.self_check[0].text).windows[:1]
        broken = isinstance(self._measure(screener, canary), ServiceError)
        if broken != self._broken:
            log(logging.ERROR if broken else logging.INFO, "model_broken" if broken else "model_recovered")
        self._broken = broken


def _advance(screener: "Screener", job: Job, piece: _Piece, features: "Features") -> None:
    text, windows = piece.text, piece.text.passage.windows
    measured = job.measured.setdefault(text, {})
    measured[piece.window] = features
    if len(measured) < len(windows):
        return
    del job.measured[text]
    started = time.perf_counter()
    result = screener.decide(text.passage, [measured[window] for window in windows], text.role)
    job.probe_seconds += time.perf_counter() - started
    job.deliver(text, result)
    job.decided += 1
    if job.decided == len(job.texts):
        _settle(job, None)


def _settle(job: Job, error: ServiceError | None) -> None:
    with suppress(InvalidStateError):  # its caller has left, or another of its windows has failed
        if error:
            job.done.set_exception(error)
        else:
            job.done.set_result(None)


def _failure(error: Exception) -> ServiceError:
    if isinstance(error, InferenceError):
        failure = ServiceError(error.code, str(error))
    else:
        code = "out_of_memory" if isinstance(error, MemoryError) else "inference_failed"
        failure = ServiceError(code, f"the model raised {type(error).__name__}")
    log(logging.ERROR, failure.code, message=str(failure), **whereabouts(error))
    return failure
