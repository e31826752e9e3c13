"""Marking a tool."""

import asyncio
import functools
import hashlib
import inspect
import re
from collections.abc import Callable, Collection
from contextvars import ContextVar
from typing import Any, ParamSpec, TypeVar, cast, get_args, overload

from opentelemetry import context, trace
from opentelemetry.trace import Span, Status, StatusCode

from . import _gate, _spans, _state
from ._decision import fail, is_async, refuse_generator
from ._dependencies import Declared, Reads, strings
from ._errors import log_failure
from ._json import redact, text_of
from ._results import Effect, GateAnswer

P = ParamSpec("P")
T = TypeVar("T")

# Parameters that a framework fills in. They differ when a run resumes, and the model never sees them.
_FRAMEWORK_TYPE = re.compile(
    r"\b(RunContext|RunContextWrapper|ToolContext|ToolRuntime|RunnableConfig|Injected(State|Store|ToolCallId)"
    r"|(Async)?CallbackManagerForToolRun|google\.adk\.[\w.]+Context)\b"
)
_FRAMEWORK_NAMES = ("self", "cls", "tool_context")
# A longer result is sent as a digest.
_MAX_RESULT = 1 << 20
_OK = Status(StatusCode.OK)

# The framework's span that a call further up already stands for.
_adopted: ContextVar[int] = ContextVar("counterfoil.adopted", default=0)


class Tool:
    """What `tool` was told about a function."""

    def __init__(
        self,
        function: Callable[..., Any],
        name: str | None,
        effect: Effect,
        reads: Reads | None,
        gate: bool | None,
        ignore: Collection[str],
    ) -> None:
        if effect not in get_args(Effect):
            raise ValueError(f"effect is {effect!r}, and must be one of {', '.join(get_args(Effect))}")
        refuse_generator(function)
        self.name = name or getattr(function, "__name__", type(function).__name__)
        self.effect = effect
        self.reads = None if reads is None else Declared(reads)
        self.gated = effect in ("reversible", "irreversible") if gate is None else gate
        self.span_name = f"execute_tool {self.name}"
        self.attributes = {} if effect == "unknown" else {"dbom.effect": effect}
        self.own_attributes = {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": self.name,
            **self.attributes,
        }

        parameters = inspect.signature(function).parameters.values()
        if unknown := set(strings(ignore)) - {each.name for each in parameters}:
            raise ValueError(f"{self.name} has no parameter {min(unknown)} to ignore")
        self._positional = [each.name for each in parameters if each.kind <= each.POSITIONAL_OR_KEYWORD]
        self._rest = next((each.name for each in parameters if each.kind is each.VAR_POSITIONAL), "args")
        self._defaults = {each.name: each.default for each in parameters if each.default is not each.empty}
        self._ignored = strings(ignore) + [
            each.name
            for each in parameters
            if each.name in _FRAMEWORK_NAMES or _FRAMEWORK_TYPE.search(str(each.annotation))
        ]

    def arguments(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        """Return a call's arguments by name, however they were passed. Signature.bind takes as long as a span."""
        named = dict(zip(self._positional, args, strict=False))
        named.update(kwargs)
        if len(args) > len(self._positional):
            named[self._rest] = args[len(self._positional) :]
        for name, default in self._defaults.items():
            named.setdefault(name, default)
        for name in self._ignored:
            named.pop(name, None)
        return named

    def ask(self, arguments: dict[str, Any], span: Span, known: _gate.Invocation | None) -> GateAnswer | None:
        sources = self.reads.sources if self.reads else []
        return _gate.ask(self.name, self.effect, sources, arguments, span, known or _gate.Invocation())


def tool_of(function: object) -> Tool:
    marked = getattr(function, "__counterfoil_tool__", None)
    if not isinstance(marked, Tool):
        raise TypeError("this takes a function that is marked with @counterfoil.tool, and not a framework's tool")
    return marked


def not_run(span: Span, error: BaseException) -> None:
    """Record that the gate stopped a call, which therefore read nothing."""
    span.set_attribute("dbom.reads_nothing", True)
    fail(span, error)


class _Call:
    """One call of a tool. Nothing but `ask` and `redacted` raises."""

    _answer: GateAnswer | None = None
    _span: Span = trace.INVALID_SPAN
    _is_own = False
    _input = ""
    _token: Any = None
    _adoption: Any = None

    def __init__(self, marked: Tool, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self._tool = marked
        self._arguments = marked.arguments(args, kwargs)
        self._running = not marked.gated
        self._known = _gate.invocation.get()
        if self._known is not None:
            _gate.invocation.set(None)  # It is not about the tools that this one calls.
        try:
            self._start()
        except Exception as error:
            log_failure("a tool call", error)

    def _start(self) -> None:
        marked = self._tool
        outer = context.get_current()
        current = trace.get_current_span(outer)
        around = _spans.innermost(current)
        if _spans.is_call_of(around, marked.name) and around.get_span_context().span_id != _adopted.get():
            self._span = around
            self._adoption = _adopted.set(around.get_span_context().span_id)
        else:
            parent = outer if around is current else trace.set_span_in_context(around, outer)
            self._span = _state.tracer.start_span(marked.span_name, parent)
            self._is_own = True
        # What the tool does, such as a query, then has this span as its parent.
        self._token = context.attach(trace.set_span_in_context(self._span, outer))
        if self._is_own:
            self._input = text_of(self._arguments)  # before the tool can change them

    def ask(self) -> None:
        self._answer = self._tool.ask(self._arguments, self._span, self._known)
        self._running = True

    def redacted(self, result: Any) -> Any:
        answer = self._answer
        return redact(result, answer.redact) if answer and answer.redact and not answer.shadow else result

    def end(self, result: Any, error: BaseException | None) -> None:
        try:
            try:
                self._describe(result, error)
            finally:
                self._leave()
        except Exception as failure:
            log_failure("a tool call", failure)

    def _describe(self, result: Any, error: BaseException | None) -> None:
        """Set the attributes in one call, since each call costs a tenth of a span."""
        span, marked = self._span, self._tool
        if not span.is_recording():
            return
        attributes: dict[str, Any] = dict(marked.own_attributes if self._is_own else marked.attributes)
        if self._input:
            attributes["gen_ai.tool.call.arguments"] = self._input
        if error is not None and not self._running:
            not_run(span, error)
        elif marked.reads:
            marked.reads.state_on(span, attributes)
        try:
            if self._is_own and self._running:
                _add_outcome(span, attributes, result, error)
        finally:
            span.set_attributes(attributes)

    def _leave(self) -> None:
        if self._known is not None:
            _gate.invocation.set(self._known)
        if self._token is not None:
            context.detach(self._token)
        if self._adoption is not None:
            _adopted.reset(self._adoption)
        if self._is_own:
            self._span.end()


def _add_outcome(span: Span, attributes: dict[str, Any], result: Any, error: BaseException | None) -> None:
    if error is not None:
        fail(span, error)
        return
    span.set_status(_OK)
    text = text_of(result) or '""'
    if len(text) > _MAX_RESULT:
        attributes["dbom.output.digest"] = hashlib.sha256(text.encode()).hexdigest()
    else:
        attributes["gen_ai.tool.call.result"] = text


def _wrap(function: Callable[P, T], marked: Tool) -> Callable[P, T]:
    @functools.wraps(function)
    def run(*args: P.args, **kwargs: P.kwargs) -> Any:
        call = _Call(marked, args, kwargs)
        try:
            if marked.gated:
                call.ask()
            result = call.redacted(function(*args, **kwargs))
        except BaseException as error:
            call.end(None, error)
            raise
        call.end(result, None)
        return result

    @functools.wraps(function)
    async def run_async(*args: P.args, **kwargs: P.kwargs) -> Any:
        call = _Call(marked, args, kwargs)
        try:
            if marked.gated:
                await asyncio.to_thread(call.ask)
            result = call.redacted(await cast(Any, function(*args, **kwargs)))
        except BaseException as error:
            call.end(None, error)
            raise
        call.end(result, None)
        return result

    wrapper: Any = run_async if is_async(function) else run
    wrapper.__counterfoil_tool__ = marked
    return cast(Callable[P, T], wrapper)


@overload
def tool(function: Callable[P, T], /) -> Callable[P, T]: ...


@overload
def tool(
    *,
    effect: Effect = "unknown",
    reads: Reads | None = None,
    gate: bool | None = None,
    name: str | None = None,
    ignore: Collection[str] = (),
) -> Callable[[Callable[P, T]], Callable[P, T]]: ...


def tool(
    function: Callable[..., Any] | None = None,
    /,
    *,
    effect: Effect = "unknown",
    reads: Reads | None = None,
    gate: bool | None = None,
    name: str | None = None,
    ignore: Collection[str] = (),
) -> Any:
    """Mark a function, sync or async, as a tool. Put it below a framework's own decorator.

    `reads` is all that the tool reads: tables or URNs, a mapping from those to their columns, or `[]` for nothing.
    `gate` says whether to ask before each call, which by default a `reversible` or `irreversible` tool does. A call
    that may not run raises `CallStopped`. `name` is the name that the model knows, if that is not the function's.
    `ignore` lists parameters, such as a connection, that are neither recorded nor shown to the gate.
    """

    def mark(function: Callable[..., Any]) -> Callable[..., Any]:
        if not callable(function) or hasattr(function, "args_schema"):
            raise TypeError("put @counterfoil.tool directly on the function, below the framework's own decorator")
        return _wrap(function, Tool(function, name, effect, reads, gate, ignore))

    return mark if function is None else mark(function)
