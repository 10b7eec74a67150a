"""Every setting, declared once. Each is a flag and a GRIDEGUARD_* variable, and the flag wins."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import Field, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from grideguard.chat import DEFAULT_ROLES, ROLES
from grideguard.errors import GrideguardError
from grideguard.probe import Probe

if TYPE_CHECKING:
    from grideguard.screener import Screener

_PREFIX = "GRIDEGUARD_"

Seconds = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Count = Annotated[int, Field(ge=1)]


class SettingsError(GrideguardError):
    code = "bad_setting"


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def variable(name: str) -> str:
    return _PREFIX + name.upper()


class ModelSettings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix=_PREFIX, env_ignore_empty=True, frozen=True)

    probe: str = Field("default", description="default, fast, paper, or a probe file")
    model: str | None = Field(None, description="a folder with a copy of the probe's model")
    device: str = Field("auto", description="auto, cpu, cuda or cuda:N")
    dtype: Literal["auto", "float32", "bfloat16", "float16"] = Field(
        "auto", description="auto, float32, bfloat16 or float16"
    )
    threads: Count | None = Field(None, description="the model's CPU threads; unset follows the CPU quota")

    @classmethod
    def from_flags(cls, flags: Mapping[str, Any]) -> Self:
        given = {name: flags[name] for name in cls.model_fields if flags.get(name) is not None}
        try:
            return cls(**given)
        except ValidationError as error:
            fault = error.errors()[0]
            name, problem = str(fault["loc"][0]), fault["msg"].removeprefix("Value error, ")
            # Not chained: pydantic's message quotes the value, which may be the key.
            raise SettingsError(f"{flag(name) if name in given else variable(name)}: {problem}") from None

    def load(self) -> "Screener":
        Probe.load(self.probe)  # a mistyped or damaged probe fails now, and not after torch's slow import
        from grideguard.screener import Screener

        return Screener.load(
            self.probe, model=self.model, device=self.device, dtype=self.dtype, threads=self.threads
        )


class Settings(ModelSettings):
    host: str = Field("127.0.0.1", min_length=1, description="the address to listen on")
    port: int = Field(8000, ge=0, le=65535, description="the port to listen on; 0 picks a free one")
    api_key: SecretStr | None = Field(None, description="the key that callers must send")
    shadow: bool = Field(False, description="score and count, but never block on a gateway route")
    roles: Annotated[tuple[str, ...], NoDecode] = Field(
        DEFAULT_ROLES, description=f"whose text is screened in a chat, from {','.join(ROLES)}"
    )
    block_unscored: bool = Field(False, description="block text that the probe cannot score")

    max_body_bytes: Count = Field(2 * 1024 * 1024, description="the largest request body")
    max_tokens: Count = Field(32_768, description="the most screened tokens in a request")
    max_prompts: Count = Field(64, description="the most prompts in a batch")
    max_json_depth: int = Field(64, ge=8, le=256, description="the deepest JSON nesting")
    max_requests: Count = Field(256, description="the most screening requests in progress")
    max_held_bytes: Count = Field(32 * 1024 * 1024, description="the most bytes of bodies being screened")

    queue_tokens: Count = Field(65_536, description="the most tokens waiting for the model")
    batch_tokens: Count = Field(1024, description="the most tokens in a forward pass of several windows")
    cache_entries: int = Field(10_000, ge=0, description="results to remember; 0 turns the cache off")
    deadline_seconds: Seconds = Field(300, description="the time a request may take once its body is in")
    body_seconds: Seconds = Field(30, description="the time a request's body may take to arrive")
    stall_seconds: Seconds = Field(120, description="a forward pass that takes longer turns /health red")
    keep_alive_seconds: Count = Field(75, description="how long an idle connection stays open")
    drain_seconds: float = Field(
        0, ge=0, allow_inf_nan=False, description="how long new requests are still served after SIGTERM"
    )
    log_level: Literal["debug", "info", "warning", "error"] = Field(
        "info", description="debug, info, warning or error"
    )

    @field_validator("port", mode="before")
    @classmethod
    def _ignore_service_link(cls, value: Any) -> Any:
        # Kubernetes sets GRIDEGUARD_PORT=tcp://… in every pod beside a Service that is named grideguard.
        return cls.model_fields["port"].default if str(value).startswith("tcp://") else value

    @field_validator("api_key")
    @classmethod
    def _sendable(cls, value: SecretStr | None) -> SecretStr | None:
        if value is None:
            return None
        key = value.get_secret_value().strip()  # a secret made from a file often ends in a newline
        if not (key and key.isascii() and key.isprintable()):
            raise ValueError("the key must be printable ASCII, and not blank")
        return SecretStr(key)

    @field_validator("roles", mode="before")
    @classmethod
    def _known_roles(cls, value: Any) -> tuple[str, ...]:
        roles = tuple(value.lower().replace(",", " ").split() if isinstance(value, str) else value)
        if not roles or not set(roles) <= set(ROLES):
            raise ValueError(f"choose one or more of {','.join(ROLES)}")
        return roles

    @field_validator("log_level", mode="before")
    @classmethod
    def _any_case(cls, value: Any) -> str:
        return str(value).lower()
