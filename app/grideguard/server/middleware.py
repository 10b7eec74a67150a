"""What every request gets: an id, a log line, its place in the metrics, and a reply that arrives."""

import asyncio
import logging
import time
import uuid
from contextlib import suppress

from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from grideguard.server.logs import Trace, log, loggable_id
from grideguard.server.service import Service

_POLLED = ("/health", "/ready", "/metrics")
DISCARD_BYTES = 256 * 1024 * 1024


class Observer:
    def __init__(self, app: ASGIApp, service: Service) -> None:
        self._app, self._service = app, service

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        trace = Trace(loggable_id(Headers(scope=scope).get("x-request-id")) or uuid.uuid4().hex)
        scope.setdefault("state", {})["trace"] = trace
        started = time.perf_counter()

        async def observed(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers["X-Request-ID"] = trace.id
                headers["X-Content-Type-Options"] = "nosniff"
                if self._service.draining:
                    headers["Connection"] = "close"
                self._finish(scope, trace, message["status"], time.perf_counter() - started)
            await send(message)

        await self._app(scope, receive, observed)

    def _finish(self, scope: Scope, trace: Trace, status: int, seconds: float) -> None:
        # The route's own path and never the caller's, which would make labels without bound.
        route = getattr(scope.get("route"), "path", "other")
        self._service.metrics.requests.labels(route, status).inc()
        self._service.metrics.request_seconds.labels(route).observe(seconds)
        level = logging.DEBUG if route in _POLLED else logging.WARNING if status >= 500 else logging.INFO
        fields = {"request_id": trace.id, "route": route, "status": status, **trace.fields}
        log(level, "request", **fields, total_ms=round(1000 * seconds, 1))


class Linger:
    """Sends an early reply whole, but ends it only when the rest of the request's body has been discarded.

    Closing a socket that has unread data resets the connection, and the client loses the reply.
    """

    def __init__(self, app: ASGIApp, seconds: float, limit: int = DISCARD_BYTES) -> None:
        self._app, self._seconds, self._limit = app, seconds, limit

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        unread = any(
            name in (b"content-length", b"transfer-encoding") for name, _ in scope.get("headers", ())
        )

        async def tracked() -> Message:
            nonlocal unread
            message = await receive()
            unread = message.get("more_body", False)
            return message

        async def lingering(message: Message) -> None:
            if unread and message["type"] == "http.response.body" and not message.get("more_body"):
                await send({**message, "more_body": True})
                room = self._limit
                with suppress(TimeoutError):
                    async with asyncio.timeout(self._seconds):
                        while unread and room > 0:
                            room -= len((await tracked()).get("body", b""))
                message = {"type": "http.response.body"}
            await send(message)

        await self._app(scope, tracked, lingering)
