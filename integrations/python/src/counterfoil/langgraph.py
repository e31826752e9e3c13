"""Pausing a LangGraph run with `interrupt` while one of its calls is held."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple, ParamSpec, cast

from langgraph.config import get_config
from langgraph.types import interrupt

from ._decision import is_async
from ._errors import CallHeld, CallStopped
from ._gate import Invocation, invoking
from ._tool import tool_of

P = ParamSpec("P")


def gated(function: Callable[P, Any]) -> Callable[P, Any]:
    """Adapt a `@counterfoil.tool` function for `create_agent`, `ToolNode` or LangChain's `@tool`.

    A held call interrupts the graph, with its plan in the interrupt's value. `Command(resume=True)` asks the gate
    again, and the graph pauses again if the call is still held. A refusal becomes the tool's result.
    """
    tool_of(function)

    @functools.wraps(function)
    def run(*args: P.args, **kwargs: P.kwargs) -> Any:
        task = _Task.current()
        saved = task.checkpointer.get_tuple(task.checkpoint) if task.checkpointer else None
        try:
            with invoking(task.invocation(saved)):
                return function(*args, **kwargs)
        except CallStopped as stopped:
            return task.pause_or_explain(stopped)

    @functools.wraps(function)
    async def run_async(*args: P.args, **kwargs: P.kwargs) -> Any:
        task = _Task.current()
        saved = await task.checkpointer.aget_tuple(task.checkpoint) if task.checkpointer else None
        try:
            with invoking(task.invocation(saved)):
                return await function(*args, **kwargs)
        except CallStopped as stopped:
            return task.pause_or_explain(stopped)

    return cast(Callable[P, Any], run_async) if is_async(function) else run


class _Task(NamedTuple):
    """The graph's task that makes the call. Both members are empty outside a graph."""

    settings: dict[str, Any]
    metadata: dict[str, Any]

    @classmethod
    def current(cls) -> "_Task":
        try:
            config = get_config()
        except RuntimeError:
            return cls({}, {})
        return cls(config.get("configurable", {}), config.get("metadata", {}))

    @property
    def checkpointer(self) -> Any:
        return self.settings.get("__pregel_checkpointer")

    @property
    def checkpoint(self) -> dict[str, Any]:
        namespace = self.settings["checkpoint_ns"].rpartition("|")[0]
        checkpoint = self.settings["checkpoint_map"][namespace]
        place = {"thread_id": self.settings["thread_id"], "checkpoint_ns": namespace, "checkpoint_id": checkpoint}
        return {"configurable": place}

    def invocation(self, saved: Any) -> Invocation:
        """A resumed task starts again from the top, so only the checkpoint can say which plan it waited for."""
        held = [
            each.value
            for task, channel, interrupts in (saved and saved.pending_writes) or ()
            if channel == "__interrupt__" and task == self.settings.get("__pregel_task_id")
            for each in interrupts
        ]
        thread = self.settings.get("thread_id")
        conversation = None if thread is None else str(thread)
        return Invocation(agent=self.metadata.get("lc_agent_name"), conversation=conversation, held=held)

    def pause_or_explain(self, stopped: CallStopped) -> str:
        if isinstance(stopped, CallHeld) and self.checkpointer and not self._makes_several_calls():
            while True:
                # It returns once for each earlier resumption, and then raises.
                interrupt(stopped.details())
        return str(stopped)

    def _makes_several_calls(self) -> bool:
        """A ToolNode makes all of a message's calls in one task, so resuming it would repeat those that have run."""
        if self.metadata["langgraph_path"][0] == "__pregel_push":
            return False
        messages = self.settings["__pregel_read"](["messages"]).get("messages")
        return bool(messages) and len(getattr(messages[-1], "tool_calls", ())) > 1
