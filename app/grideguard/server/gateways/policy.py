"""What a gateway is told about a verdict, and about a failure."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel

from grideguard.chat import ROLES
from grideguard.results import Result
from grideguard.server.errors import ServiceError
from grideguard.server.routing import KEY, ScreeningRoute, context
from grideguard.server.schemas import ErrorReply, error_replies

#: A gateway's reply, given the reason to block or None to allow.
Reply = Callable[[Request, str | None], BaseModel]

# End users read these, so they hold no score.
_ATTACK = "The request was blocked as a possible prompt attack."
_TOO_LARGE = "The request was blocked because it is too large to be screened."
_UNSCREENED = "The request was blocked because it could not be screened."

#: What a prompt's author can bring about at will: a limit, malformed input, or a failure on that very text.
CAUSED_BY_INPUT = frozenset({400, 413, 422, 500})
PAST_A_LIMIT = frozenset({413})


def gateway_router(reply: Reply, blocks_on: frozenset[int]) -> APIRouter:
    """A router whose failures with a status in `blocks_on` are answered as blocks."""

    class GatewayRoute(ScreeningRoute):
        def refuse(self, request: Request, error: ServiceError) -> Response:
            # In shadow mode every failure but a wrong key allows: a gateway that fails closed would block it.
            shadow = context(request)[0].settings.shadow
            if error.status not in blocks_on and (not shadow or error.status in (401, 499)):
                return super().refuse(request, error)
            reason = _TOO_LARGE if error.status == 413 else _UNSCREENED
            body = reply(request, _enforce(request, reason if error.status in blocks_on else None))
            return JSONResponse(body.model_dump(exclude_none=True))

    errors = {status: text for status, text in error_replies().items() if status not in blocks_on}
    errors["default"] = {"model": ErrorReply}  # without it FastAPI documents a 422 in its own shape
    return APIRouter(route_class=GatewayRoute, tags=["gateways"], dependencies=[KEY], responses=errors)


def judge(request: Request, result: Result | None) -> str | None:
    """The reason to block, or None to allow. What has no text to screen is always allowed."""
    if result and result.verdict == "malicious":
        return _enforce(request, _ATTACK)
    strict = context(request)[0].settings.block_unscored
    unscored = result and result.verdict == "unscored" and result.tokens
    return _enforce(request, _UNSCREENED if strict and unscored else None)


async def judge_chat(request: Request, messages: Sequence[Mapping[str, Any]]) -> str | None:
    service, trace = context(request)
    return judge(request, await service.screen_chat(trace, messages))


async def judge_texts(request: Request, texts: Sequence[str]) -> str | None:
    """For texts whose author the gateway does not name. They count as a user's, whatever `--roles` says."""
    service, trace = context(request)
    messages = [{"role": "user", "content": text} for text in texts]
    return judge(request, await service.screen_chat(trace, messages, ROLES))


def _enforce(request: Request, reason: str | None) -> str | None:
    service, trace = context(request)
    shadow = service.settings.shadow
    if reason:
        trace.fields["action"] = "would_block" if shadow else "block"
    trace.fields.setdefault("action", "allow")
    return None if shadow else reason
