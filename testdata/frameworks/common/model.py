"""A scripted model. It asks for the scenario's three tools, one a turn, and then answers.

It speaks OpenAI's chat completions and Responses and Gemini's generateContent, whole or streamed.
"""

import json
from dataclasses import dataclass
from email.message import Message
from typing import Any

from scenario import ANSWER, CALLS
from server import Reply

Json = dict[str, Any]
CREATED = 1767225600
RESPONSE_MODEL = "gpt-4o-2024-08-06"


@dataclass
class Turn:
    number: int
    tool: str | None = None
    arguments: Json | None = None

    # No two sets of turns have the same sum, so a total shows which calls were counted.
    @property
    def input_tokens(self) -> int:
        return 1000 + (100 << self.number)

    @property
    def cached_input_tokens(self) -> int:
        return 64 << self.number

    @property
    def output_tokens(self) -> int:
        return 10 + (1 << self.number)


class Model:
    def __init__(self) -> None:
        self.turns: list[Turn] = []

    def respond(self, path: str, headers: Message, body: bytes) -> Reply:
        if path.endswith("/chat/completions"):
            return chat(json.loads(body), self.next_turn(body))
        if path.endswith("/responses"):
            return responses(json.loads(body), self.next_turn(body))
        if "generatecontent" in path.lower():
            return gemini(json.loads(body), self.next_turn(body), path)
        return 404, "text/plain", b"the scripted model has no such path"

    def next_turn(self, body: bytes) -> Turn:
        turn = Turn(len(self.turns))
        if turn.number < len(CALLS):
            turn.tool, turn.arguments = CALLS[turn.number]
        elif b'"name":"submit"' in body:
            # DSPy takes the answer as a call of a tool of its own.
            turn.tool, turn.arguments = "submit", {"answer": ANSWER}
        self.turns.append(turn)
        return turn


def whole(reply: Json) -> Reply:
    return 200, "application/json", json.dumps(reply).encode()


def stream(events: list[Json], end: str = "") -> Reply:
    text = "".join(f"data: {json.dumps(event)}\n\n" for event in events)
    return 200, "text/event-stream", (text + end).encode()


def chat(request: Json, turn: Turn) -> Reply:
    message: Json = {"role": "assistant", "content": ANSWER}
    finish = "stop"
    if turn.tool:
        function = {"name": turn.tool, "arguments": json.dumps(turn.arguments)}
        call: Json = {"id": f"call_{turn.number}", "type": "function", "function": function}
        if request.get("stream"):
            call["index"] = 0
        message = {"role": "assistant", "content": None, "tool_calls": [call]}
        finish = "tool_calls"
    usage = {
        "prompt_tokens": turn.input_tokens,
        "completion_tokens": turn.output_tokens,
        "total_tokens": turn.input_tokens + turn.output_tokens,
        "prompt_tokens_details": {"cached_tokens": turn.cached_input_tokens},
    }
    head: Json = {
        "id": f"chatcmpl-{turn.number}",
        "object": "chat.completion",
        "created": CREATED,
        "model": RESPONSE_MODEL,
    }
    if not request.get("stream"):
        return whole({**head, "choices": [{"index": 0, "message": message, "finish_reason": finish}], "usage": usage})
    head["object"] = "chat.completion.chunk"
    chunks: list[Json] = [
        {**head, "choices": [{"index": 0, "delta": message, "finish_reason": None}]},
        {**head, "choices": [{"index": 0, "delta": {}, "finish_reason": finish}]},
    ]
    if request.get("stream_options", {}).get("include_usage"):
        chunks.append({**head, "choices": [], "usage": usage})
    return stream(chunks, "data: [DONE]\n\n")


def responses(request: Json, turn: Turn) -> Reply:
    item: Json = {"id": f"item_{turn.number}", "status": "completed"}
    if turn.tool:
        text = json.dumps(turn.arguments)
        item |= {"type": "function_call", "call_id": f"call_{turn.number}", "name": turn.tool, "arguments": text}
        empty, delta = {"arguments": ""}, "response.function_call_arguments.delta"
    else:
        text = ANSWER
        part = {"type": "output_text", "text": text, "annotations": []}
        item |= {"type": "message", "role": "assistant", "content": [part]}
        empty, delta = {}, "response.output_text.delta"
    usage = {
        "input_tokens": turn.input_tokens,
        "input_tokens_details": {"cached_tokens": turn.cached_input_tokens},
        "output_tokens": turn.output_tokens,
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": turn.input_tokens + turn.output_tokens,
    }
    head: Json = {"id": f"resp_{turn.number}", "object": "response", "created_at": CREATED, "model": RESPONSE_MODEL}
    head |= {"parallel_tool_calls": True, "tool_choice": "auto", "tools": request.get("tools", [])}
    head["instructions"] = request.get("instructions")
    response = {**head, "status": "completed", "output": [item], "usage": usage}
    if not request.get("stream"):
        return whole(response)
    events: list[Json] = [
        {"type": "response.created", "response": {**head, "status": "in_progress", "output": []}},
        {"type": "response.output_item.added", "output_index": 0, "item": item | empty},
        {"type": delta, "output_index": 0, "content_index": 0, "item_id": item["id"], "delta": text},
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {"type": "response.completed", "response": response},
    ]
    return stream([{**event, "sequence_number": number} for number, event in enumerate(events)])


def gemini(request: Json, turn: Turn, path: str) -> Reply:
    part: Json = {"text": ANSWER}
    if turn.tool:
        # Gemini CLI puts the MCP server's name before a tool's.
        offered = [function["name"] for tool in request["tools"] for function in tool["functionDeclarations"]]
        name = next(name for name in offered if name.endswith(turn.tool))
        part = {"functionCall": {"name": name, "args": turn.arguments}}
    reply = {
        "responseId": f"response-{turn.number}",
        "modelVersion": path.rpartition("/")[2].partition(":")[0],
        "candidates": [{"index": 0, "content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
        "usageMetadata": {
            "promptTokenCount": turn.input_tokens,
            "cachedContentTokenCount": turn.cached_input_tokens,
            "candidatesTokenCount": turn.output_tokens,
            "totalTokenCount": turn.input_tokens + turn.output_tokens,
        },
    }
    return stream([reply]) if ":stream" in path else whole(reply)
