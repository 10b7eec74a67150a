"""What screening returns. The field names are the service's JSON contract."""

from dataclasses import asdict, dataclass, field
from typing import Any, Literal

Verdict = Literal["malicious", "benign", "unscored"]

RELIABLE_TOKENS = 500  # the paper's lower bound for a trustworthy estimate


@dataclass(frozen=True, slots=True)
class Profile:
    """Intrinsic dimension by layer of one window, at range scaling 4. None where a layer has no estimate."""

    id: list[float | None]
    stderr: list[float | None]
    tokens: int
    reliable: bool


@dataclass(frozen=True, slots=True)
class Evidence:
    """`text[start:end]` in code points. In a chat, `message` and `part` say which text."""

    message: int | None
    start: int
    end: int
    part: int | None = None


@dataclass(frozen=True, slots=True)
class Result:
    verdict: Verdict
    score: float | None
    threshold: float
    tokens: int
    probe: str
    model: str
    profile: Profile | None = None
    evidence: Evidence | None = None
    #: Log-odds by signal. They add up to the logit of `score`.
    contributions: dict[str, float] = field(default_factory=dict)
    irregular_tokens: list[str] = field(default_factory=list)
    #: Why the verdict is `unscored`.
    reason: str | None = None

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)
