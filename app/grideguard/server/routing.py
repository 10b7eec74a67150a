"""How a screening route runs: guards first, then its endpoint, for as long as its caller waits."""

import asyncio
import logging
import traceback
from collections.abc import Callable, Coroutine
from functools import partial
from typing import Any

from fastapi import Request, Response, Security
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.routing import APIRoute
from fastapi.security import HTTPBearer
from starlette.requests import ClientDisconnect

from grideguard.errors import GrideguardError
from grideguard.server import guards
from grideguard.server.errors import STATUS, ServiceError
from grideguard.server.logs import Trace, log, whereabouts
from grideguard.server.service import Service

Handler = Callable[[Request], Coroutine[Any, Any, Response]]

#: Only describes the key, which gives /docs its Authorize button. `guards.check_key` checks it.
KEY = Security(HTTPBearer(scheme_name="API key", description="If the service has one.", auto_error=False))


def context(request: Request) -> tuple[Service, Trace]:
    return request.app.state.service, request.state.trace


def record(request: Request, error: Exception) -> ServiceError:
    """Count a failure, and put it in words that do not quote the request."""
    service, trace = context(request)
    if isinstance(error, ServiceError):
        known = error
    elif isinstance(error, GrideguardError) and error.code in STATUS:
        known = ServiceError(error.code, str(error))
    elif isinstance(error, RequestValidationError):  # FastAPI's own reply echoes the input
        fault = error.errors()[0]
        where = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in fault["loc"][1:])
        problem = fault["msg"].removeprefix("Value error, ")
        known = ServiceError("invalid_input", f"{where[1:]}: {problem}" if where else problem)
    elif isinstance(error, ClientDisconnect):
        known = ServiceError("client_left", "the client closed the connection")
    else:
        log(logging.ERROR, "internal_error", request_id=trace.id, **whereabouts(error))
        known = ServiceError("internal_error", f"an unexpected error; see request {trace.id} in the log")
    service.metrics.errors.labels(known.code).inc()
    trace.fields["error"] = known.code
    return known


def refusal(error: ServiceError) -> Response:
    return JSONResponse(error.envelope(), error.status, error.headers)


class ScreeningRoute(APIRoute):
    def refuse(self, request: Request, error: ServiceError) -> Response:
        return refusal(error)

    def get_route_handler(self) -> Handler:
        endpoint = super().get_route_handler()

        async def handle(request: Request) -> Response:
            try:
                return await _guarded(endpoint, request)
            except Exception as error:
                known = record(request, error)
                # The frames form a cycle with the error, which would keep each refused body in memory.
                traceback.clear_frames(error.__traceback__)
                error.__traceback__ = error.__context__ = None
                return self.refuse(request, known)

        return handle


class _ParsedRequest(Request):
    """Gives FastAPI a body that has passed the guards, as JSON whatever type its sender declared."""

    def __init__(self, request: Request, body: bytes, parsed: dict[str, Any]) -> None:
        request.scope["headers"] = [(b"content-type", b"application/json"), *request.scope["headers"]]
        super().__init__(request.scope)
        self._raw, self._parsed = body, parsed

    async def body(self) -> bytes:
        return self._raw

    async def json(self) -> Any:
        return self._parsed


async def _guarded(endpoint: Handler, request: Request) -> Response:
    service, trace = context(request)
    settings = service.settings
    guards.check_key(request.headers, settings.api_key)
    if service.in_progress >= settings.max_requests:
        raise ServiceError("overloaded", f"{settings.max_requests} requests are already in progress")

    async def answer(body: bytes) -> Response:
        parsed = await service.parse(trace, partial(guards.parse_json, body, settings.max_json_depth))
        return await endpoint(_ParsedRequest(request, body, parsed))

    service.in_progress += 1
    try:
        body = await guards.read_body(request, settings.max_body_bytes, settings.body_seconds)
        # A request keeps its parsed body until it is answered, and that can be 30 times the size of its JSON.
        if service.held_bytes and service.held_bytes + len(body) > settings.max_held_bytes:
            raise ServiceError(
                "overloaded", f"the limit of {settings.max_held_bytes} bytes in progress is reached"
            )
        trace.body_bytes = len(body)
        service.held_bytes += trace.body_bytes
        return await _while_wanted(answer(body), request, settings.deadline_seconds)
    finally:
        service.in_progress -= 1
        service.held_bytes -= trace.body_bytes


async def _while_wanted(work: Coroutine[Any, Any, Response], request: Request, seconds: float) -> Response:
    """Cancel `work` at its deadline or when the client leaves; the server would let it run on."""
    answer = asyncio.create_task(work)
    left = asyncio.ensure_future(request.receive())  # after the body, the only message is the disconnection
    try:
        done, _ = await asyncio.wait((answer, left), timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
    finally:
        answer.cancel()
        left.cancel()
    if answer in done:
        return answer.result()
    if left in done:
        raise ClientDisconnect
    raise ServiceError("deadline_exceeded", f"the request was not finished within {seconds:g} seconds")
