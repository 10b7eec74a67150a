"""Lakera Guard v2, as LiteLLM's `lakera_v2` and Kong's `ai-lakera-guard` call it."""

from typing import Any, Literal

from fastapi import Request
from pydantic import BaseModel, Field

from grideguard.server.gateways.policy import PAST_A_LIMIT, gateway_router, judge_chat
from grideguard.server.schemas import EXAMPLE_ATTACK, Messages


class GuardRequest(BaseModel):
    messages: Messages | None = Field(examples=[[{"role": "user", "content": EXAMPLE_ATTACK}]])


class Detector(BaseModel):
    detector_type: Literal["prompt_attack"] = "prompt_attack"
    detected: bool


class GuardReply(BaseModel):
    """It holds no score, because LiteLLM shows all of it to the caller that it blocks."""

    flagged: bool
    breakdown: list[Detector]
    payload: list[Any] = []


def _reply(_request: Request, reason: str | None) -> GuardReply:
    return GuardReply(flagged=bool(reason), breakdown=[Detector(detected=bool(reason))])


router = gateway_router(_reply, PAST_A_LIMIT)


@router.post("/v2/guard", summary="Lakera Guard v2")
async def lakera(request: Request, body: GuardRequest) -> GuardReply:
    """Lakera Guard's contract, with the one detector `prompt_attack`."""
    # A closing assistant row does not mark a response-side call: an end user can send one as a prefill.
    return _reply(request, await judge_chat(request, body.messages or []))
