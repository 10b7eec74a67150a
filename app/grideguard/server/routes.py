"""The service's own routes: screening, and what an operator polls."""

from typing import Annotated

from fastapi import APIRouter, Body, Request, Response
from fastapi.openapi.models import Example
from prometheus_client.exposition import choose_encoder

from grideguard import __version__
from grideguard.errors import EmptyInputError
from grideguard.results import Result
from grideguard.server import guards
from grideguard.server.errors import ServiceError
from grideguard.server.routing import KEY, ScreeningRoute, context, record, refusal
from grideguard.server.schemas import (
    EXAMPLE_ATTACK,
    BatchReply,
    BatchRequest,
    ErrorReply,
    Info,
    ScreenRequest,
    Status,
    error_replies,
)

_EXAMPLES = {
    "attack": Example(summary="A prompt", value={"prompt": EXAMPLE_ATTACK}),
    "document": Example(summary="A tool result", value={"prompt": "Sunny, 21 °C.", "role": "tool"}),
    "chat": Example(
        summary="A chat",
        value={
            "messages": [
                {"role": "system", "content": "You answer questions about our bakery."},
                {"role": "user", "content": "When do you open?"},
            ]
        },
    ),
}
_LIMITS = {"max_body_bytes", "max_tokens", "max_prompts", "max_json_depth", "max_requests", "queue_tokens"}

screening = APIRouter(
    route_class=ScreeningRoute, tags=["screening"], dependencies=[KEY], responses=error_replies()
)
operations = APIRouter(tags=["operations"])


@screening.post("/screen")
async def screen(
    request: Request, body: Annotated[ScreenRequest, Body(openapi_examples=_EXAMPLES)]
) -> Result:
    """Screen a prompt or a chat."""
    service, trace = context(request)
    if body.messages:
        return await service.screen_chat(trace, body.messages)
    if body.prompt is None:
        raise EmptyInputError("the chat has no messages")
    (result,) = await service.screen_prompts(trace, [body.prompt], body.role)
    if result is None:
        raise EmptyInputError("the prompt is empty")
    return result


@screening.post("/screen/batch")
async def screen_batch(request: Request, body: BatchRequest) -> BatchReply:
    """Screen several prompts, each on its own."""
    service, trace = context(request)

    def blank() -> ErrorReply:
        return ErrorReply.model_validate(record(request, EmptyInputError("the prompt is empty")).envelope())

    results = await service.screen_prompts(trace, body.prompts, body.role)
    return BatchReply(results=[result or blank() for result in results])


@operations.head("/health", response_model=Status, include_in_schema=False)
@operations.get("/health", response_model=Status, responses=error_replies(503))
async def health(request: Request) -> Status | Response:
    """Liveness: 200 unless the model is broken or hangs."""
    error = context(request)[0].obstacle()
    if error and error.code != "loading":
        return refusal(error)
    return Status(status="loading" if error else "ok")


@operations.head("/ready", response_model=Status, include_in_schema=False)
@operations.get("/ready", response_model=Status, responses=error_replies(503))
async def ready(request: Request) -> Status | Response:
    """Readiness: 200 while this replica should be sent traffic."""
    service, _ = context(request)
    error = ServiceError("draining", "the service is stopping") if service.draining else service.obstacle()
    return refusal(error) if error else Status(status="ok")


@operations.get("/info", dependencies=[KEY], responses=error_replies(401, 503))
async def info(request: Request) -> Info:
    """The probe, the model and the limits."""
    service, _ = context(request)
    settings = service.settings
    guards.check_key(request.headers, settings.api_key)
    screener = service.screener()
    probe = screener.probe
    return Info(
        version=__version__,
        probe=probe.identity,
        model=probe.model.name,
        revision=probe.model.revision,
        device=str(screener.backbone.device),
        dtype=str(screener.backbone.dtype).removeprefix("torch."),
        layers=probe.recipe.depth,
        window=probe.recipe.window,
        supported_tokens=probe.supported_tokens,
        thresholds={role: probe.head(role).threshold for role in ("user", "tool")},
        roles=list(settings.roles),
        shadow=settings.shadow,
        block_unscored=settings.block_unscored,
        limits=settings.model_dump(include=_LIMITS | {"max_held_bytes", "deadline_seconds"}),
        reference=probe.reference,
    )


@operations.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
async def metrics(request: Request) -> Response:
    """Prometheus metrics."""
    # Always the classic text format: OpenMetrics forbids a summary whose sum is negative.
    encode, content_type = choose_encoder("text/plain")
    return Response(encode(context(request)[0].metrics.registry), media_type=content_type)
