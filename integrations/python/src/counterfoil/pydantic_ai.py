"""Deferring a Pydantic AI tool call while it is held."""

from dataclasses import dataclass
from typing import Any

from pydantic_ai import ApprovalRequired, DeferredToolRequests, DeferredToolResults, RunContext, ToolDefinition
from pydantic_ai.capabilities import AbstractCapability, WrapToolExecuteHandler
from pydantic_ai.messages import ToolCallPart

from ._errors import CallHeld, CallStopped
from ._gate import Invocation, invoking


@dataclass
class Gate(AbstractCapability[Any]):
    """A capability for an agent that has `@counterfoil.tool` functions, and `DeferredToolRequests` as an output type.

    A held call ends the run as a request for approval, with its plan in the request's metadata. A refusal becomes the
    tool's result.
    """

    async def wrap_tool_execute(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: dict[str, Any],
        handler: WrapToolExecuteHandler,
    ) -> Any:
        known = Invocation(
            call_id=call.tool_call_id,
            agent=ctx.agent.name if ctx.agent else None,
            conversation=ctx.conversation_id,
            held=[ctx.tool_call_metadata],
        )
        try:
            with invoking(known):
                return await handler(args)
        except CallHeld as held:
            raise ApprovalRequired(held.details()) from None
        except CallStopped as stopped:
            return str(stopped)


def resume(requests: DeferredToolRequests) -> DeferredToolResults:
    """Return the `deferred_tool_results` that put each held call to the gate again. It approves nothing itself."""
    held = {id: details for id, details in requests.metadata.items() if {"plan", "tool", "arguments"} <= details.keys()}
    return DeferredToolResults(approvals=dict.fromkeys(held, True), metadata=held)
