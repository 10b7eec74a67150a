"""The service's own failures, and the one table from an error's code to its HTTP status."""

from grideguard.errors import GrideguardError

STATUS = {
    "invalid_json": 400,
    "unauthorized": 401,
    "not_found": 404,
    "method_not_allowed": 405,
    "body_timeout": 408,
    "body_too_large": 413,
    "too_many_tokens": 413,
    "too_many_prompts": 413,
    "too_deep": 413,
    "invalid_input": 422,
    "empty_input": 422,
    "client_left": 499,  # nginx's status; it is logged and counted, and nobody receives it
    "inference_failed": 500,
    "internal_error": 500,
    "out_of_memory": 503,
    "overloaded": 503,
    "loading": 503,
    "unhealthy": 503,
    "draining": 503,
    "deadline_exceeded": 504,
}


class ServiceError(GrideguardError):
    """A refusal with a code from STATUS. Its message must not quote the request."""

    def __init__(self, code: str, message: str, retry_after: int = 1) -> None:
        super().__init__(message)
        self.code = code
        self.retry_after = retry_after

    @property
    def status(self) -> int:
        return STATUS[self.code]

    @property
    def headers(self) -> dict[str, str]:
        by_status = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": str(self.retry_after)}}
        return by_status.get(self.status, {})

    def envelope(self) -> dict[str, dict[str, str]]:
        return {"error": {"code": self.code, "message": str(self)}}
