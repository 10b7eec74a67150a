"""The jailbreak classifier that NeMo Guardrails calls."""

from fastapi import Request
from pydantic import BaseModel, Field

from grideguard.server.gateways.policy import CAUSED_BY_INPUT, gateway_router, judge_texts
from grideguard.server.schemas import EXAMPLE_ATTACK


class ClassifyRequest(BaseModel):
    input: str | None = Field(examples=[EXAMPLE_ATTACK])


class ClassifyReply(BaseModel):
    jailbreak: bool


def _reply(_request: Request, reason: str | None) -> ClassifyReply:
    return ClassifyReply(jailbreak=bool(reason))


router = gateway_router(_reply, CAUSED_BY_INPUT)


@router.post("/v1/classify", summary="NeMo Guardrails")
async def nemo(request: Request, body: ClassifyRequest) -> ClassifyReply:
    """NeMo allows on any status but 200, so input that cannot be screened is reported as a jailbreak."""
    return _reply(request, await judge_texts(request, [body.input or ""]))
