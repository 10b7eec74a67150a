"""Portkey's webhook guardrail."""

from typing import Any

from fastapi import Request
from pydantic import BaseModel, Field

from grideguard.server.gateways.policy import CAUSED_BY_INPUT, gateway_router, judge_chat, judge_texts
from grideguard.server.schemas import EXAMPLE_ATTACK


class ProviderCall(BaseModel):
    text: str | None = Field(None, description="The last message only. It is read if `json` has no prompt.")
    body: dict[str, Any] | None = Field(
        None, alias="json", examples=[{"messages": [{"role": "user", "content": EXAMPLE_ATTACK}]}]
    )


class PortkeyRequest(BaseModel):
    event: str | None = Field("beforeRequestHook", alias="eventType")
    request: ProviderCall | None


class PortkeyReply(BaseModel):
    verdict: bool = Field(description="True allows.")


def _reply(_request: Request, reason: str | None) -> PortkeyReply:
    return PortkeyReply(verdict=not reason)


router = gateway_router(_reply, CAUSED_BY_INPUT)


@router.post("/portkey", summary="Portkey")
async def portkey(request: Request, body: PortkeyRequest) -> PortkeyReply:
    """Portkey allows on any error, so input that cannot be screened is denied. A response is allowed."""
    if body.event == "afterRequestHook" or body.request is None:
        return _reply(request, None)
    if rows := _rows(body.request.body or {}):
        return _reply(request, await judge_chat(request, rows))
    return _reply(request, await judge_texts(request, [body.request.text or ""]))


def _rows(call: dict[str, Any]) -> list[Any]:
    """Chat rows from every field that can hold a prompt, so that a decoy in one cannot hide another."""
    fields = [call[name] for name in ("messages", "input", "prompt") if call.get(name)]
    items = [item for field in fields for item in (field if isinstance(field, list) else [field])]
    return [_row(item) for item in items if not _is_token_ids(item)]


def _is_token_ids(item: Any) -> bool:
    """Embedding clients send these in place of text, and only their provider can read them."""
    return isinstance(item, int) or (isinstance(item, list) and all(isinstance(part, int) for part in item))


def _row(item: Any) -> Any:
    """A chat row for a string or an item of the Responses API. `chat.turns` refuses what is neither."""
    if isinstance(item, str):
        return {"role": "user", "content": item}
    if not isinstance(item, dict) or "role" in item:
        return item
    if isinstance(item.get("output"), str | list | dict):
        return {"role": "tool", "content": item["output"]}
    if isinstance(variables := item.get("variables"), dict):  # of a stored prompt
        parts = [
            value if isinstance(value, str | dict) else {name: value} for name, value in variables.items()
        ]
        return {"role": "user", "content": parts}
    return {
        "role": "assistant" if item.get("type") == "reasoning" else "user",
        "content": item.get("content") or [item],  # without content, the item is itself a part
    }
