"""Marking a run."""

import functools
import hashlib
import inspect
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from contextvars import Token
from types import TracebackType
from typing import Any, Literal, ParamSpec, TypeVar, cast

from opentelemetry import context, trace
from opentelemetry.trace import NonRecordingSpan, Span, SpanContext, StatusCode

from . import _spans, _state
from ._dependencies import describe, strings
from ._errors import log, log_failure
from ._json import text_of

P = ParamSpec("P")
T = TypeVar("T")
Keys = str | int | Iterable[str | int] | None
Role = Literal["input", "reference", "constraint", "policy", "memory", "output-target"]

_TRACE_ID = re.compile("[0-9a-fA-F]{32}")


class Run:
    """A run that is under way or has ended. `with decision(...) as run` gives it."""

    def __init__(self, stated: "decision", outer: "Run | None") -> None:
        self.name = stated.name
        self.trace_id = ""
        self.span_id = ""
        self._stated = stated
        self._outer = outer
        self._span: Span = trace.INVALID_SPAN
        self._sources: set[str] = set()
        self._run_token: Token[Run | None] | None = None
        self._span_token: Any = None

    def answer(self, value: object) -> None:
        """State what the run decided. Only a digest of it is sent. Without this, it is the model's last reply."""
        try:
            digest = hashlib.sha256(text_of(value).encode()).hexdigest()
            self._span.set_attributes({"dbom.output.digest": digest, "dbom.text.digest": digest})
        except Exception as error:
            log_failure("an answer", error)

    def _start(self) -> None:
        self._run_token = _state.run.set(self)  # first, for the sampler
        _state.open_runs.add(self)
        parent = trace.set_span_in_context(_exported(_spans.innermost()))
        self._span = _state.tracer.start_span(
            f"invoke_agent {self.name}", parent, attributes=self._stated._attributes()
        )
        self._span_token = context.attach(trace.set_span_in_context(self._span))
        self.trace_id, self.span_id = _spans.ids(self._span)
        if not self._span.is_recording():
            _warn_of_no_receipts()

    def _end(self, error: BaseException | None) -> None:
        _state.open_runs.discard(self)
        # A generator can leave its block in another context than it entered it in.
        with suppress(ValueError):
            if self._run_token:
                _state.run.reset(self._run_token)
            if self._span_token:
                context.detach(self._span_token)
        if error is None:
            self._span.set_status(StatusCode.OK)
        else:
            fail(self._span, error)
        self._span.end()

    def _basis(self) -> dict[str, Any]:
        """Return what the gate must be told of the run, since its span has not been sent yet."""
        outer = self._outer._basis() if self._outer else {}
        stated = self._stated
        lists = {
            "conversation": strings(stated.conversation),
            "ref": stated.refs,
            "follows": stated.follows,
            "follows_ref": stated.follows_refs,
            "prompt": strings(stated.prompt),
            "reads": sorted(self._sources),
            "sub_agents": [f"{self.name}@{stated.version}".removesuffix("@")] if outer else [],
        }
        return {name: outer.get(name, []) + values for name, values in lists.items()} | {
            "agent": outer.get("agent", self.name),
            "agent_version": outer.get("agent_version", stated.version),
        }


class decision:
    """Marks a run, as a `with` block or as a decorator of a function, whose result is then the run's answer.

    `ref` is your own key for the run, `label` your display text, and `subject` the person that it is about. `follows`
    names earlier runs that this one rests on, each as a `Run`, a trace id or a ref. `prompt` is NAME or NAME@VERSION.
    """

    def __init__(
        self,
        name: str,
        *,
        ref: Keys = None,
        label: str | None = None,
        subject: Keys = None,
        conversation: object = None,
        follows: Run | str | int | Iterable[Run | str | int] | None = None,
        follows_ref: Keys = None,
        prompt: str | None = None,
        version: str | None = None,
    ) -> None:
        if callable(name):
            raise TypeError('a decision needs a name, as in @counterfoil.decision("refunds")')
        self.name = str(name)
        self.refs = strings(ref)
        self.label = _text(label)
        self.subjects = strings(subject)
        self.conversation = _text(conversation)
        self.prompt = _text(prompt)
        self.version = _text(version)
        several = follows if isinstance(follows, Iterable) and not isinstance(follows, str) else [follows]
        earlier = strings(each.trace_id if isinstance(each, Run) else each for each in several)
        self.follows = [each.lower() for each in earlier if _TRACE_ID.fullmatch(each)]
        self.follows_refs = strings(follows_ref) + [each for each in earlier if not _TRACE_ID.fullmatch(each)]
        self._entered: list[Run] = []

    def _attributes(self) -> dict[str, Any]:
        prompt, at, version = self.prompt.rpartition("@")
        stated = {
            "gen_ai.operation.name": "invoke_agent",
            "gen_ai.agent.name": self.name,
            "gen_ai.agent.version": self.version,
            "dbom.ref": self.refs,
            "dbom.label": self.label,
            "dbom.subject": self.subjects,
            "dbom.conversation": self.conversation,
            "dbom.follows": self.follows,
            "dbom.follows_ref": self.follows_refs,
            "dbom.prompt.name": prompt if at else self.prompt,
            "dbom.prompt.version": at and version,
        }
        return {name: value for name, value in stated.items() if value}

    def __enter__(self) -> Run:
        run = Run(self, _state.run.get())
        self._entered.append(run)
        try:
            run._start()
        except Exception as error:
            log_failure("a decision", error)
        return run

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        # Several threads or tasks may be inside one decision object, each with a run of its own.
        current = _state.run.get()
        run = current if current is not None and current._stated is self else self._entered[-1]
        self._entered.remove(run)
        try:
            run._end(error)
        except Exception as failure:
            log_failure("a decision", failure)

    async def __aenter__(self) -> Run:
        return self.__enter__()

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        self.__exit__(kind, error, traceback)

    def __call__(self, function: Callable[P, T]) -> Callable[P, T]:
        refuse_generator(function)

        @functools.wraps(function)
        def decide(*args: P.args, **kwargs: P.kwargs) -> T:
            with self as run:
                return _answered(run, function(*args, **kwargs))

        @functools.wraps(function)
        async def decide_async(*args: P.args, **kwargs: P.kwargs) -> Any:
            with self as run:
                return _answered(run, await cast(Any, function(*args, **kwargs)))

        return cast(Callable[P, T], decide_async) if is_async(function) else decide


def depends_on(source: str, *, columns: Iterable[str] | None = None, role: Role = "input") -> None:
    """State that the current tool or run used a table or a URN. If you give `columns`, give all that it used."""
    try:
        span = _spans.innermost()
        if not span.is_recording():
            log.warning("counterfoil.depends_on was called outside any decision or tool, and recorded nothing")
        span.add_event("dbom.dependency", describe([source], strings(columns)) | {"dbom.dependency.role": role})
        run = _state.run.get()
        while run and role != "output-target":
            run._sources.add(source)
            run = run._outer
    except Exception as error:
        log_failure("a dependency", error)


def fail(span: Span, error: BaseException) -> None:
    """Mark a span as failed. The error's text is left out, because it can quote content."""
    kind = type(error).__qualname__
    span.set_attribute("error.type", kind)
    span.add_event("exception", {"exception.type": kind})
    span.set_status(StatusCode.ERROR)


def is_async(function: Callable[..., Any]) -> bool:
    return inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(type(function).__call__)


def refuse_generator(function: Callable[..., Any]) -> None:
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise TypeError(f"{function.__name__} is a generator, whose work comes after its call; mark a plain function")


def _answered(run: Run, result: T) -> T:
    if result is not None:
        run.answer(result)
    return result


def _text(value: object) -> str:
    return "" if value is None else text_of(str(value))


def _exported(parent: Span) -> Span:
    """Call a parent remote if Counterfoil will never get it. The run would wait for it, and then have a gap."""
    ids = parent.get_span_context()
    if not ids.is_valid or ids.is_remote or getattr(parent, "resource", False) is _state.resource:
        return parent
    if _state.resource is None and parent.is_recording():
        return parent
    return NonRecordingSpan(SpanContext(ids.trace_id, ids.span_id, True, ids.trace_flags, ids.trace_state))


@functools.cache
def _warn_of_no_receipts() -> None:
    log.warning("A decision is not being recorded, so it gets no receipt. Call counterfoil.instrument() first.")
