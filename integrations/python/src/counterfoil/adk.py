"""Asking for ADK's tool confirmation while a call is held."""

from typing import Any

from google.adk.agents.callback_context import CallbackContext
from google.adk.models.llm_request import LlmRequest
from google.adk.plugins.base_plugin import BasePlugin
from google.adk.tools.base_tool import BaseTool
from google.adk.tools.tool_context import ToolContext
from google.genai.types import Content, FunctionCall, FunctionResponse, Part

from ._errors import CallHeld, CallStopped
from ._gate import Invocation, invocation

_MODEL = "temp:counterfoil_model"


class Gate(BasePlugin):
    """The callbacks for an app that has `@counterfoil.tool` functions.

    A held call ends the run with an `adk_request_confirmation` call, which has the plan in its payload. A refusal
    becomes the tool's result.
    """

    def __init__(self) -> None:
        super().__init__(name="counterfoil")

    async def before_model_callback(self, *, callback_context: CallbackContext, llm_request: LlmRequest) -> None:
        # The model's span stays open while its tools run, so the gate has not seen it.
        callback_context.state[_MODEL] = llm_request.model

    async def before_tool_callback(
        self, *, tool: BaseTool, tool_args: dict[str, Any], tool_context: ToolContext
    ) -> dict[str, Any] | None:
        held = tool_context.state.get(_key(tool_context))
        confirmation = tool_context.tool_confirmation
        if held and confirmation and not confirmation.confirmed:
            return {"error": f"The application cancelled this call of {tool.name}, which did not run."}
        # Each call has a context of its own, so this needs no undoing.
        invocation.set(
            Invocation(
                call_id=tool_context.function_call_id,
                agent=tool_context.agent_name,
                conversation=tool_context.session.id,
                model=tool_context.state.get(_MODEL),
                held=[held],
            )
        )
        return None

    async def on_tool_error_callback(
        self, *, tool: BaseTool, tool_args: dict[str, Any], tool_context: ToolContext, error: Exception
    ) -> dict[str, Any] | None:
        if not isinstance(error, CallStopped):
            return None
        # ADK lets a call ask for confirmation only once.
        if isinstance(error, CallHeld) and tool_context.tool_confirmation is None:
            tool_context.state[_key(tool_context)] = error.details()
            tool_context.request_confirmation(hint=str(error), payload=error.details())
            tool_context.actions.skip_summarization = True
        return {"error": str(error)}


def plan_of(call: FunctionCall) -> str | None:
    """Return the plan that a function call in an event waits for, if it stands for a held call."""
    if call.name != "adk_request_confirmation":
        return None
    payload = (call.args or {}).get("toolConfirmation", {}).get("payload")
    return payload.get("plan") if isinstance(payload, dict) else None


def resume(*call_ids: str) -> Content:
    """Return the message that puts held calls to the gate again, given the ids of their requests for confirmation."""
    responses = [
        FunctionResponse(id=id, name="adk_request_confirmation", response={"confirmed": True}) for id in call_ids
    ]
    return Content(role="user", parts=[Part(function_response=response) for response in responses])


def _key(tool_context: ToolContext) -> str:
    return f"counterfoil_held_{tool_context.function_call_id}"
