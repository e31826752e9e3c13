"""Recording the calls that a decision makes through OpenAI's and Anthropic's clients.

A hand-written loop has no spans for them, and a recall of the model would clear the run. If a framework reports the
same call, the server counts it once.
"""

import functools
import importlib
import importlib.util
from collections.abc import Callable
from typing import Any

from opentelemetry import trace
from opentelemetry.trace import Span, SpanKind, StatusCode

from . import _spans, _state
from ._decision import fail
from ._errors import log_failure
from ._json import text_of

_OPERATIONS = {
    "/completions": "chat",
    "/responses": "chat",
    "/messages": "chat",
    "/embeddings": "embeddings",
}


@functools.cache
def record_clients() -> None:
    for provider in ("openai", "anthropic"):
        try:
            if importlib.util.find_spec(provider) is None:
                continue
            clients = importlib.import_module(f"{provider}._base_client")
            clients.SyncAPIClient.request = _recorded(provider, clients.SyncAPIClient.request)
            clients.AsyncAPIClient.request = _recorded_async(provider, clients.AsyncAPIClient.request)
        except Exception as error:
            log_failure(f"the calls of the {provider} package", error)


def _recorded(provider: str, request: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(request)
    def recorded(client: Any, cast_to: Any, options: Any, *args: Any, **kwargs: Any) -> Any:
        span = _start(provider, options)
        try:
            response = request(client, cast_to, options, *args, **kwargs)
        except BaseException as error:
            _end(span, None, error)
            raise
        _end(span, response, None)
        return response

    return recorded


def _recorded_async(provider: str, request: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(request)
    async def recorded(client: Any, cast_to: Any, options: Any, *args: Any, **kwargs: Any) -> Any:
        span = _start(provider, options)
        try:
            response = await request(client, cast_to, options, *args, **kwargs)
        except BaseException as error:
            _end(span, None, error)
            raise
        _end(span, response, None)
        return response

    return recorded


def _start(provider: str, options: Any) -> Span | None:
    if _state.run.get() is None:
        return None
    try:
        path = options.url.partition("?")[0]
        operation = _OPERATIONS.get(path[path.rfind("/") :])
        body = options.json_data
        if operation is None or not isinstance(body, dict) or "model" not in body and "prompt" not in body:
            return None
        body = body | dict(options.extra_json or {})
        stated = {
            "gen_ai.operation.name": operation,
            "gen_ai.provider.name": provider,
            "gen_ai.request.model": body.get("model"),
            "gen_ai.input.messages": text_of(body),
            "gen_ai.tool.definitions": body.get("tools") and text_of(body["tools"]),
            "gen_ai.request.previous_response.id": body.get("previous_response_id"),
            "gen_ai.conversation.id": _id_of(body.get("conversation")),
            "gen_ai.prompt.name": isinstance(body.get("prompt"), dict) and body["prompt"].get("id"),
            "gen_ai.prompt.version": isinstance(body.get("prompt"), dict) and body["prompt"].get("version"),
        }
        parent = trace.set_span_in_context(_spans.innermost())
        return _state.model_tracer.start_span(operation, parent, SpanKind.CLIENT, _given(stated))
    except Exception as error:
        log_failure("a model call", error)
        return None


def _end(span: Span | None, response: Any, error: BaseException | None) -> None:
    if span is None:
        return
    try:
        if error is None:
            span.set_status(StatusCode.OK)
            span.set_attributes(_reply(response))
        else:
            fail(span, error)
    except Exception as failure:
        log_failure("a model's reply", failure)
    finally:
        span.end()


def _reply(response: Any) -> dict[str, Any]:
    if hasattr(response, "model_dump"):
        reply = response.model_dump(mode="json", exclude_unset=True, warnings=False)
    elif hasattr(response, "http_response") and response.http_response.is_closed:
        reply = response.http_response.json()
    else:
        return {}  # A stream is the application's to read.
    usage = reply.get("usage") or {}
    return _given(
        {
            "gen_ai.response.id": reply.get("id"),
            "gen_ai.response.model": reply.get("model"),
            "gen_ai.usage.input_tokens": usage.get("prompt_tokens") or usage.get("input_tokens"),
            "gen_ai.usage.output_tokens": usage.get("completion_tokens") or usage.get("output_tokens"),
            "gen_ai.output.messages": "data" not in reply and text_of(reply),
        }
    )


def _id_of(value: Any) -> Any:
    return value.get("id") if isinstance(value, dict) else value


def _given(attributes: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in attributes.items() if value}
