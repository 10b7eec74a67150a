"""One JSON object a line on standard error. Nothing that a caller wrote goes in, except a well-formed id."""

import json
import logging
import re
import traceback
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

_ID = re.compile(r"[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}", re.IGNORECASE)
_logger = logging.getLogger("grideguard")


@dataclass
class Trace:
    """What is learnt about one request, for its log line."""

    id: str
    body_bytes: int = 0
    fields: dict[str, Any] = field(default_factory=dict)


def loggable_id(value: object) -> str | None:
    """A caller's id if it is a UUID, as Envoy, nginx and LiteLLM make them; other text might be a secret."""
    return value if isinstance(value, str) and _ID.fullmatch(value) else None


def log(level: int, event: str, /, **fields: Any) -> None:
    _logger.log(level, event, extra={"fields": fields})


def whereabouts(error: BaseException) -> dict[str, Any]:
    """An exception's type and stack. Its message is left out, because it may quote a prompt."""
    frames = traceback.walk_tb(error.__traceback__)
    stack = [f"{frame.f_code.co_filename}:{line} {frame.f_code.co_name}" for frame, line in frames]
    return {"exception": type(error).__name__, "stack": stack}


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        line = {"time": time, "level": record.levelname.lower(), "event": record.getMessage().strip()}
        error = record.exc_info[1] if record.exc_info else None
        return json.dumps(line | getattr(record, "fields", {}) | (whereabouts(error) if error else {}))


def configure(level: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter())
    logging.basicConfig(level=logging.ERROR if level == "error" else logging.WARNING, handlers=[handler])
    logging.captureWarnings(True)
    _logger.setLevel(level.upper())
