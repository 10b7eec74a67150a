"""LiteLLM's generic guardrail."""

from typing import Annotated, Any, Literal

from fastapi import Request
from pydantic import BaseModel, Field

from grideguard.server.gateways.policy import PAST_A_LIMIT, gateway_router, judge_chat, judge_texts
from grideguard.server.logs import loggable_id
from grideguard.server.routing import context
from grideguard.server.schemas import EXAMPLE_ATTACK, Messages


class LiteLLMRequest(BaseModel):
    input_type: Literal["request", "response"] | None = "request"
    texts: Annotated[list[str | None], Field(fail_fast=True)] | None = Field(
        None, examples=[[EXAMPLE_ATTACK]]
    )
    structured_messages: Messages | None = Field(
        None, examples=[[{"role": "user", "content": EXAMPLE_ATTACK}]]
    )
    litellm_call_id: Any = Field(None, examples=[None])


class LiteLLMReply(BaseModel):
    action: Literal["NONE", "BLOCKED"]
    blocked_reason: str | None = None


def _reply(_request: Request, reason: str | None) -> LiteLLMReply:
    return LiteLLMReply(action="BLOCKED" if reason else "NONE", blocked_reason=reason)


# LiteLLM blocks on a 413 too, but tells its caller only that the guardrail failed.
router = gateway_router(_reply, PAST_A_LIMIT)


@router.post("/beta/litellm_basic_guardrail_api", summary="LiteLLM", response_model_exclude_none=True)
async def litellm(request: Request, body: LiteLLMRequest) -> LiteLLMReply:
    """LiteLLM's generic guardrail. A model's response is allowed."""
    if call_id := loggable_id(body.litellm_call_id):
        context(request)[1].fields["litellm_call_id"] = call_id
    if body.input_type == "response":
        return _reply(request, None)
    if body.structured_messages:
        return _reply(request, await judge_chat(request, body.structured_messages))
    return _reply(request, await judge_texts(request, [text for text in body.texts or [] if text]))
