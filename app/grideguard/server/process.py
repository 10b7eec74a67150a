"""A replica's life: listen, load, serve, drain, exit."""

import gc
import ipaddress
import json
import logging
import os
import signal
import socket
import sys
import time
from concurrent.futures import Future
from types import FrameType
from typing import TYPE_CHECKING

import uvicorn

from grideguard.errors import GrideguardError, ModelError
from grideguard.heap import keep_scratch
from grideguard.server import logs
from grideguard.server.app import create_app
from grideguard.server.logs import log
from grideguard.server.schemas import EXAMPLE_ATTACK
from grideguard.server.service import Service
from grideguard.server.settings import Settings, SettingsError

if TYPE_CHECKING:
    from grideguard.screener import Screener

_LAST_PASS_SECONDS = 5.0
# The model thread gives up the GIL in every torch call, and waits this long for it if another thread is busy.
_SWITCH_SECONDS = 0.0005


class Server(uvicorn.Server):
    def __init__(self, service: Service) -> None:
        settings = service.settings
        super().__init__(
            uvicorn.Config(
                create_app(service),
                log_config=None,
                access_log=False,
                server_header=False,
                lifespan="off",
                ws="none",
                timeout_keep_alive=settings.keep_alive_seconds,
                # By then every accepted request has an answer; this only ends clients that do not read it.
                timeout_graceful_shutdown=int(settings.body_seconds + settings.deadline_seconds) + 5,
            )
        )
        self._service = service
        self._serve_until = float("inf")
        self._announced = False

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """SIGTERM drains. Ctrl-C does not wait for that, and a second one abandons the accepted requests."""
        interrupt = sig == signal.SIGINT
        self.force_exit |= interrupt and self._service.draining
        self._service.draining = True
        drain = 0 if interrupt else self._service.settings.drain_seconds
        self._serve_until = min(self._serve_until, time.monotonic() + drain)

    async def on_tick(self, counter: int) -> bool:
        if self._service.draining and not self._announced:  # here, since a signal handler must not log
            self._announced = True
            log(logging.INFO, "draining", in_progress=self._service.in_progress)
        return await super().on_tick(counter) or time.monotonic() >= self._serve_until


def serve(settings: Settings) -> None:
    """Serve until a signal comes. The port opens first, so that /health answers while the model loads."""
    listener = listen(settings.host, settings.port)
    logs.configure(settings.log_level)
    address, port = listener.getsockname()[:2]
    log(logging.INFO, "listening", host=address, port=port, probe=settings.probe)
    if warning := exposure(address, settings):
        log(logging.WARNING, "no_api_key", message=warning)
    sys.setswitchinterval(_SWITCH_SECONDS)
    service = Service(settings)
    server = Server(service)

    def on_loaded(loaded: "Future[Screener]") -> None:
        if loaded.exception():
            server.should_exit = True
        else:
            keep_scratch()
            gc.collect()
            gc.freeze()  # or every full collection would stop all threads to walk torch's and transformers' objects
            log(logging.INFO, "ready", probe=loaded.result().probe.identity, shadow=settings.shadow)
            print(welcome(address, port, settings), flush=True)

    loaded = service.scheduler.loaded
    loaded.add_done_callback(on_loaded)
    for sig in (signal.SIGTERM, signal.SIGINT):  # uvicorn sets the same, but only once its loop runs
        signal.signal(sig, server.handle_exit)
    service.scheduler.start()
    server.run([listener])
    if loaded.done() and (error := loaded.exception()):
        if isinstance(error, GrideguardError):
            raise error
        raise ModelError(f"the model could not be loaded: {type(error).__name__}: {error}") from error
    finished = service.scheduler.stop(0 if server.force_exit else _LAST_PASS_SECONDS)
    log(logging.INFO, "stopped")
    if not finished:  # finalising Python under a thread that is inside torch aborts the process
        sys.stdout.flush()
        os._exit(0)


def listen(host: str, port: int) -> socket.socket:
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM, proto=socket.IPPROTO_TCP)
        family, kind, protocol, _, address = min(found)  # IPv4, where a name such as localhost has both
        listener = socket.create_server(address, family=family, backlog=2048, dualstack_ipv6=host == "::")
    except (OSError, ValueError) as error:
        cause = str(getattr(error, "strerror", None) or error).partition(" (while")[0]
        raise SettingsError(f"cannot listen on {host} port {port}: {cause}. See --host and --port") from error
    # asyncio turns Nagle's algorithm off only if the socket names its protocol; it costs 40 ms a reply.
    return socket.socket(family, kind, protocol, listener.detach())


def exposure(address: str, settings: Settings) -> str | None:
    if settings.api_key or ipaddress.ip_address(address).is_loopback:
        return None
    return f"listening on {address} without an API key: anyone who can reach it can use it. Set --api-key"


def welcome(address: str, port: int, settings: Settings) -> str:
    host = "127.0.0.1" if ipaddress.ip_address(address).is_unspecified else address
    url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
    key = ' -H "Authorization: Bearer $GRIDEGUARD_API_KEY"' if settings.api_key else ""
    body = json.dumps({"prompt": EXAMPLE_ATTACK})
    return (
        f"grideguard is ready. Open {url}/ or {url}/docs, or try:\n"
        f"  curl {url}/screen{key} -H 'Content-Type: application/json' -d '{body}'"
    )
