"""The answers of the server and the verifier. Members that a later release adds are in `raw`."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from functools import cache
from typing import Any, Literal, TypeVar, cast, get_args, get_origin, get_type_hints

State = Literal["stale", "at-risk", "unknown", "unaffected", "superseded"]
Effect = Literal["read", "reversible", "irreversible", "unknown"]


@dataclass(frozen=True, kw_only=True)
class Result:
    raw: Mapping[str, Any] = field(default_factory=dict, repr=False, compare=False)


@dataclass(frozen=True, kw_only=True)
class Dependency(Result):
    name: str = ""
    urn: str = ""
    role: str = ""
    via: str = ""
    columns: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Call(Result):
    """An agent, or a call of a model, a tool or a retriever."""

    type: str
    name: str = ""
    span_id: str = ""
    status: str = ""
    effect: str = ""


@dataclass(frozen=True, kw_only=True)
class Finding(Result):
    receipt: str
    state: State
    reason: str
    quarantined: bool = False
    campaign: str = ""
    agent: str = ""
    label: str = ""
    used: str = ""
    chain: tuple[str, ...] = ()
    irreversible: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Receipt(Result):
    id: str
    kind: str
    agent: str = ""
    status: str = ""
    trace_id: str = ""
    span_id: str = ""
    gaps: tuple[str, ...] = ()
    calls: tuple[Call, ...] = ()
    dependencies: tuple[Dependency, ...] = ()

    @property
    def tables(self) -> set[str]:
        """The names of the tables and other sources that the run used."""
        return {dependency.name or dependency.urn for dependency in self.dependencies}

    @property
    def tools(self) -> list[str]:
        """The name of the tool of each call, in order."""
        return [call.name for call in self.calls if call.type == "tool"]

    @property
    def models(self) -> list[str]:
        """The name of the model of each call, in order."""
        return [call.name for call in self.calls if call.type == "model"]


@dataclass(frozen=True, kw_only=True)
class Status(Result):
    """Whether a run is sealed, and whether its decision stands."""

    status: Literal["sealed", "pending", "refused", "waiting", "set-aside", "skipped", "not-found"]
    receipt: str = ""
    more_pending: bool = False
    state: State = "unknown"
    quarantined: bool = False
    accepted: bool = False
    findings: tuple[Finding, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Campaign(Result):
    id: str
    receipt: str = ""
    quarantined: int = 0
    counts: Mapping[str, int] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Recall(Result):
    """A recall or a change that a call rests on."""

    state: State
    campaign: str = ""
    about: str = ""
    reason: str = ""
    chain: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class GateAnswer(Result):
    """Make the call if and only if `proceed` is true."""

    proceed: bool
    state: Literal["allowed", "released", "held", "rejected", "used", "denied"]
    verdict: Literal["allow", "warn", "redact", "review", "deny"]
    message: str = ""
    receipt: str = ""
    plan: str = ""
    approvers: int = 0
    shadow: bool = False
    rules: tuple[str, ...] = ()
    redact: tuple[str, ...] = ()
    recalls: tuple[Recall, ...] = ()

    def __bool__(self) -> bool:
        return self.proceed


@dataclass(frozen=True, kw_only=True)
class Review(Result):
    """Where the plan of a held call stands."""

    plan: str
    state: Literal["held", "approved", "rejected", "used", "void"]
    approvals: int = 0
    approvers: int = 0


@dataclass(frozen=True, kw_only=True)
class Check(Result):
    """The verifier's result for one receipt, or for a bundle that failed."""

    id: str
    verdict: Literal["valid", "untrusted", "invalid"]
    subject: str = ""
    kind: str = ""
    file: str = ""
    reasons: tuple[str, ...] = ()
    details: tuple[str, ...] = ()
    not_checked: tuple[str, ...] = ()


@dataclass(frozen=True)
class Verification:
    valid: bool
    checks: tuple[Check, ...]

    def __bool__(self) -> bool:
        return self.valid


R = TypeVar("R", bound=Result)


@cache
def _members(kind: Any) -> dict[str, Any]:
    hints = get_type_hints(kind)
    return {each.name: hints[each.name] for each in fields(kind) if each.name != "raw"}


def parse(kind: type[R], raw: Mapping[str, Any]) -> R:
    """Read a JSON object. It raises TypeError if a member is missing that the result needs."""
    values = {}
    for name, hint in _members(cast(Any, kind)).items():
        value = raw.get(name)
        if value is None:
            continue
        if get_origin(hint) is tuple:
            element = get_args(hint)[0]
            value = tuple(value if element is str else (parse(element, each) for each in value))
        values[name] = value
    return kind(raw=raw, **values)
