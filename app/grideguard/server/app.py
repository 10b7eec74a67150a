"""The ASGI application."""

from fastapi import FastAPI, Request, Response
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException

from grideguard import __version__
from grideguard.server import gateways, page, routes
from grideguard.server.errors import ServiceError
from grideguard.server.middleware import Linger, Observer
from grideguard.server.routing import record, refusal
from grideguard.server.service import Service


def create_app(service: Service) -> FastAPI:
    app = FastAPIOffline(
        title="grideguard",
        version=__version__,
        summary="Screens LLM prompts for jailbreaks and injections.",
        redoc_url=None,
        redirect_slashes=False,
        swagger_ui_parameters={"validatorUrl": None},
        exception_handlers={ServiceError: _refuse, HTTPException: _no_route},
    )
    app.state.service = service
    app.add_middleware(Observer, service=service)
    app.add_middleware(Linger, seconds=service.settings.body_seconds)
    for router in (routes.screening, *gateways.ROUTERS, routes.operations, page.router):
        app.include_router(router)
    return app


async def _refuse(request: Request, error: ServiceError) -> Response:
    return refusal(record(request, error))


async def _no_route(request: Request, error: HTTPException) -> Response:
    if error.status_code != 405:
        return await _refuse(request, ServiceError("not_found", "there is no such route; /docs lists them"))
    allowed = (error.headers or {}).get("Allow", "GET")
    response = await _refuse(request, ServiceError("method_not_allowed", f"this route takes {allowed}"))
    response.headers["Allow"] = allowed
    return response
