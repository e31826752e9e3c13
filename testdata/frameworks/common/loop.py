"""A hand-written agent loop over chat completions, for the libraries that bring no agent of their own."""

import json
from collections.abc import Callable, Sequence
from typing import Any

from scenario import MODEL, SYSTEM_PROMPT, TOOLS


def schema(tool: Callable[..., str]) -> dict[str, object]:
    types = {str: "string", int: "integer"}
    properties = {name: {"type": types[kind]} for name, kind in tool.__annotations__.items() if name != "return"}
    parameters = {"type": "object", "properties": properties, "required": list(properties)}
    function = {"name": tool.__name__, "description": tool.__doc__, "parameters": parameters}
    return {"type": "function", "function": function}


def answer(question: str, complete: Callable[..., Any], tools: Sequence[Callable[..., str]] = TOOLS) -> str:
    by_name = {tool.__name__: tool for tool in tools}
    messages = [{"role": "system", "content": SYSTEM_PROMPT}, {"role": "user", "content": question}]
    while True:
        reply = complete(model=MODEL, messages=messages, tools=[schema(tool) for tool in TOOLS]).choices[0].message
        if not reply.tool_calls:
            return str(reply.content)
        messages.append(reply.model_dump(exclude_none=True))
        for call in reply.tool_calls:
            result = by_name[call.function.name](**json.loads(call.function.arguments))
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
