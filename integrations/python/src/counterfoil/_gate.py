"""Asking the gate about a tool's call."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from opentelemetry.trace import Span

from . import _spans, _state
from ._client import Client
from ._errors import CallHeld, CallRefused, Error, GateUnavailable, InvalidRequest, log
from ._json import exact
from ._results import Effect, GateAnswer


@dataclass
class Invocation:
    """What an adapter knows about the call that its framework is about to make."""

    call_id: str | None = None
    agent: str | None = None
    conversation: str | None = None
    model: str | None = None
    # CallHeld.details of earlier attempts, as the framework has kept them.
    held: Sequence[Any] = field(default_factory=tuple)
    # Set if the adapter has had to ask before the tool was called.
    answer: GateAnswer | None = None


invocation: ContextVar[Invocation | None] = ContextVar("counterfoil.invocation", default=None)


@contextmanager
def invoking(known: Invocation) -> Iterator[None]:
    token = invocation.set(known)
    try:
        yield
    finally:
        invocation.reset(token)


def ask(
    tool: str, effect: Effect, reads: list[str], arguments: dict[str, Any], span: Span, known: Invocation
) -> GateAnswer | None:
    """Return the answer if the tool may run, and otherwise raise CallStopped. A read may run without an answer."""
    if known.answer:
        return known.answer
    try:
        arguments = _as_json(arguments)
        answer = _request(tool, effect, reads, arguments, span, known)
    except Error as error:
        if effect == "read":
            log.warning("Counterfoil's gate could not judge the read %s, which goes ahead: %s", tool, error)
            return None
        raise GateUnavailable(f"{tool} did not run, because Counterfoil's gate could not judge it: {error}") from error
    if answer.proceed:
        return answer
    message = answer.message or f"Counterfoil did not let {tool} run: the call is {answer.state}."
    if answer.state == "held":
        raise CallHeld(message, answer, tool, arguments)
    raise CallRefused(message, answer)


def _as_json(arguments: dict[str, Any]) -> dict[str, Any]:
    converted = {}
    for name, value in arguments.items():
        try:
            converted[name] = json.loads(exact(value))
        except Exception:
            hint = "list it under ignore= if it is no part of what is approved"
            raise InvalidRequest(f"the argument {name}, a {type(value).__name__}, has no JSON form; {hint}") from None
    return converted


def _request(
    tool: str, effect: Effect, reads: list[str], arguments: dict[str, Any], span: Span, known: Invocation
) -> GateAnswer:
    run = _state.run.get()
    # The gate would see nothing that the call rests on, and allow it.
    if run is None and _state.open_runs and not known.conversation:
        raise InvalidRequest(
            "it was called outside any decision while one is under way, as happens in a new thread; start the thread"
            " with contextvars.copy_context().run, or give the call a decision of its own"
        )
    agent = run._basis()["agent"] if run else known.agent  # The client adds the rest of what the decision says.
    trace_id, span_id = _spans.ids(span)
    if _state.client is None:
        _state.client = Client()
    return _state.client.gate(
        tool,
        arguments,
        effect=effect,
        trace_id=trace_id,
        span_id=span_id,
        model=known.model,
        call_id=known.call_id,
        plan=_plan_for(tool, arguments, known.held),
        reads=reads,
        agent=agent,
        sub_agents=None if known.agent == agent else known.agent,
        conversation=known.conversation,
    )


def _plan_for(tool: str, arguments: dict[str, Any], held: Sequence[Any]) -> str | None:
    for details in reversed(held):
        if isinstance(details, dict) and details.get("tool") == tool and details.get("arguments") == arguments:
            return details.get("plan")
    return None
