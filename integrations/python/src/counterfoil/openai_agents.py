"""Interrupting an OpenAI Agents run for approval while one of its calls is held."""

import asyncio
import functools
import json
from collections.abc import Callable
from typing import Any

from agents import FunctionTool, RunContextWrapper, RunState, ToolApprovalItem, function_tool, get_current_trace
from agents.tool_context import ToolContext

from . import _spans
from ._errors import CallHeld, CallStopped
from ._gate import Invocation, invoking
from ._results import GateAnswer
from ._tool import Tool, not_run, tool_of

_MAX_REMEMBERED = 10_000

# The calls that were held in this process, by the tool and the id of the call.
_held: dict[tuple[str, str], CallHeld] = {}


def gated(function: Callable[..., Any], **options: Any) -> FunctionTool:
    """Make a function tool of a `@counterfoil.tool` function. The options are those of `function_tool`.

    A held call ends the run with an interruption, whose plan `plan_of` gives. A refusal becomes the tool's result.
    """
    marked = tool_of(function)
    if "needs_approval" in options:
        raise TypeError("the gate decides whether this tool needs approval; write that rule in a pack")
    options.setdefault("name_override", marked.name)
    made: FunctionTool = function_tool(function, **options)
    if marked.gated:
        adapter = _Adapter(marked, made)
        made.needs_approval = adapter.needs_approval
        made.on_invoke_tool = adapter.invoke
    return made


def plan_of(interruption: ToolApprovalItem) -> str | None:
    """Return the plan that an interruption waits for. Only the process in which the run paused knows it."""
    held = _held.get((interruption.name or "", interruption.call_id or ""))
    return held.plan if held else None


def resume(state: RunState[Any, Any]) -> RunState[Any, Any]:
    """Let a paused run put its held calls to the gate again, and return it. This approves nothing at the gate."""
    for interruption in state.get_interruptions():
        for tool in interruption.agent.tools:
            adapter = getattr(getattr(tool, "needs_approval", None), "__self__", None)
            if isinstance(adapter, _Adapter) and tool.name == interruption.name:
                state.approve(interruption)
    return state


class _Adapter:
    """The SDK can pause only before it calls a tool. So this asks first, and hands the answer to the call."""

    def __init__(self, marked: Tool, made: FunctionTool) -> None:
        self._marked = marked
        self._name = made.name
        self._invoke = made.on_invoke_tool
        self._answers: dict[tuple[int, str], tuple[dict[str, Any], GateAnswer | CallStopped | None]] = {}

    async def needs_approval(self, context: RunContextWrapper[Any], arguments: dict[str, Any], call_id: str) -> bool:
        answer = await self._ask(arguments, call_id, None)
        if isinstance(answer, CallHeld):
            self._record(answer)
            return True
        _remember(self._answers, (_run_key(), call_id), (arguments, answer))
        return False

    async def invoke(self, context: ToolContext[Any], text: str) -> Any:
        try:
            arguments = dict(json.loads(text or "{}"))
        except (ValueError, TypeError):
            return f"{self._name} did not run, because its arguments are not a JSON object."
        asked, answer = self._answers.pop((_run_key(), context.tool_call_id), (None, None))
        if asked != arguments:
            answer = await self._ask(arguments, context.tool_call_id, _held.get((self._name, context.tool_call_id)))
            if text and _is_unexplained(answer) and not context.is_tool_approved(self._name, ""):
                answer = CallStopped(
                    f"{self._name} did not run, because the gate does not know it as the call that it held. The"
                    " application must resume it in a decision with the same name and conversation."
                )
        if isinstance(answer, CallStopped):
            self._record(answer)
            return str(answer)
        with invoking(Invocation(answer=answer)):
            return await self._invoke(context, text)

    async def _ask(
        self, arguments: dict[str, Any], call_id: str, earlier: CallHeld | None
    ) -> GateAnswer | CallStopped | None:
        conversation = getattr(get_current_trace(), "group_id", None)
        known = Invocation(call_id=call_id, conversation=conversation, held=[earlier.details()] if earlier else [])
        ask = functools.partial(self._marked.ask, self._marked.arguments((), arguments), _spans.innermost(), known)
        try:
            answer = await asyncio.to_thread(ask)
        except CallHeld as held:
            _remember(_held, (self._name, call_id), held.with_traceback(None))
            return held
        except CallStopped as stopped:
            return stopped
        _held.pop((self._name, call_id), None)
        return answer

    def _record(self, stopped: CallStopped) -> None:
        span = _spans.innermost()
        if _spans.is_call_of(span, self._name):
            span.set_attribute("dbom.effect", self._marked.effect)
            not_run(span, stopped)


def _is_unexplained(answer: GateAnswer | CallStopped | None) -> bool:
    """Report whether a call that was held is now allowed with no approval, as a different call would be."""
    return isinstance(answer, GateAnswer) and answer.state == "allowed" and not answer.shadow


def _run_key() -> int:
    """Tell concurrent runs apart, since some models give every call the same id."""
    return id(get_current_trace())


def _remember(table: dict[Any, Any], key: Any, value: Any) -> None:
    table[key] = value
    if len(table) > _MAX_REMEMBERED:
        del table[next(iter(table))]
