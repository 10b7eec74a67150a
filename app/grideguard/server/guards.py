"""The checks that a request passes before any of it is tokenised."""

import asyncio
import hashlib
import hmac
import json
from typing import Any

import numpy as np
from pydantic import SecretStr
from starlette.datastructures import Headers
from starlette.requests import Request

from grideguard.server.errors import ServiceError


def check_key(headers: Headers, key: SecretStr | None) -> None:
    if key is None:
        return
    scheme, _, token = headers.get("authorization", "").partition(" ")
    offered = (token.strip() if scheme.lower() == "bearer" else "", headers.get("x-api-key", ""))
    # Digests are equally long, so the comparison does not reveal the key's length either.
    expected, *digests = (hashlib.sha256(k.encode()).digest() for k in (key.get_secret_value(), *offered))
    if not any(hmac.compare_digest(digest, expected) for digest in digests):
        raise ServiceError("unauthorized", "send the API key as `Authorization: Bearer KEY` or `x-api-key`")


async def read_body(request: Request, limit: int, seconds: float) -> bytes:
    """The body, counted as it arrives: a chunked one declares no length."""
    too_large = ServiceError("body_too_large", f"the body is larger than the limit of {limit} bytes")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    body = bytearray()
    try:
        async with asyncio.timeout(seconds):
            async for chunk in request.stream():
                body += chunk
                if len(body) > limit:
                    raise too_large
    except TimeoutError:
        raise ServiceError("body_timeout", f"the body did not arrive within {seconds:g} seconds") from None
    return bytes(body)


def parse_json(body: bytes, max_depth: int) -> dict[str, Any]:
    if body.count(b"[") + body.count(b"{") > max_depth and _depth(body) > max_depth:
        raise ServiceError("too_deep", f"the JSON is nested deeper than the limit of {max_depth} levels")
    try:
        value = json.loads(body.decode("utf-8-sig", "surrogatepass"))
    except UnicodeDecodeError as error:
        raise ServiceError("invalid_json", f"the body is not UTF-8: see byte {error.start}") from None
    except json.JSONDecodeError as error:
        raise ServiceError("invalid_json", f"the body is not JSON: {error}") from None
    except ValueError:
        raise ServiceError("invalid_json", "the body has a number with too many digits") from None
    if not isinstance(value, dict):
        raise ServiceError("invalid_input", "the body must be a JSON object")
    return value


def _depth(body: bytes) -> int:
    """The deepest nesting of brackets outside strings, without the recursion that the limit is to prevent."""
    data = np.frombuffer(body.replace(b"\\\\", b"").replace(b'\\"', b""), dtype=np.uint8)
    quoted = np.logical_xor.accumulate(data == ord('"'))
    opens, closes = ((data == a) | (data == b) for a, b in (b"[{", b"]}"))
    return int(opens[(opens | closes) & ~quoted].choose((-1, 1)).cumsum().max(initial=0))
