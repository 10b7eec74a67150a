"""OpenAI's moderations endpoint."""

from typing import Annotated, Any

from fastapi import Request
from pydantic import BaseModel, Field, ValidationError, ValidatorFunctionWrapHandler, WrapValidator

from grideguard.results import Result
from grideguard.server.gateways.policy import gateway_router, judge
from grideguard.server.routing import context
from grideguard.server.schemas import EXAMPLE_ATTACK, Texts

_CATEGORY = "prompt_injection"
_LONGEST_REPLY = 1024  # results; in shadow mode a body of a million blank strings is still answered
#: Not assessed. The official client's strict mode needs every one of them.
_STANDARD = (
    *("harassment", "harassment/threatening", "hate", "hate/threatening", "illicit", "illicit/violent"),
    *("self-harm", "self-harm/instructions", "self-harm/intent", "sexual", "sexual/minors"),
    *("violence", "violence/graphic"),
)


class Part(BaseModel):
    text: str | None = None


def _one_message(value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    try:
        return validate(value)
    except ValidationError:
        raise ValueError("must be a string, a list of strings or a list of parts") from None


class ModerationRequest(BaseModel):
    input: Annotated[
        str | Texts | Annotated[list[Part], Field(fail_fast=True)], WrapValidator(_one_message)
    ] = Field(examples=[EXAMPLE_ATTACK])

    def prompts(self) -> list[str]:
        """Strings are separate prompts, and parts make one."""
        if isinstance(self.input, str):
            return [self.input]
        if parts := [item for item in self.input if isinstance(item, Part)]:
            return ["\n".join(part.text for part in parts if part.text)]
        return [item for item in self.input if isinstance(item, str)]


class Moderation(BaseModel):
    flagged: bool
    categories: dict[str, bool]
    category_scores: dict[str, float]
    category_applied_input_types: dict[str, list[str]]


class ModerationReply(BaseModel):
    id: str
    model: str
    results: list[Moderation]


def _moderation(flagged: bool, result: Result | None) -> Moderation:
    score = result.score if result else None
    return Moderation(
        flagged=flagged,
        categories=dict.fromkeys(_STANDARD, False) | {_CATEGORY: flagged},
        category_scores=dict.fromkeys(_STANDARD, 0.0) | {_CATEGORY: score or 0.0},
        category_applied_input_types={name: [] for name in _STANDARD}
        | {_CATEGORY: [] if score is None else ["text"]},
    )


def _reply(request: Request, results: list[Moderation]) -> ModerationReply:
    return ModerationReply(id=f"modr-{context(request)[1].id}", model="grideguard", results=results)


def _unscreened(request: Request, reason: str | None) -> ModerationReply:
    count = min(getattr(request.state, "prompts", 1), _LONGEST_REPLY)
    return _reply(request, [_moderation(bool(reason), None)] * count)


# Its callers are programs that see an error as one, so no failure is turned into a flag.
router = gateway_router(_unscreened, frozenset())


@router.post("/v1/moderations", summary="OpenAI moderations")
async def moderations(request: Request, body: ModerationRequest) -> ModerationReply:
    """Only `prompt_injection` is assessed. The 13 standard categories are always false."""
    service, trace = context(request)
    prompts = body.prompts()
    request.state.prompts = len(prompts)
    results = await service.screen_prompts(trace, prompts, "user")
    return _reply(request, [_moderation(bool(judge(request, result)), result) for result in results])
