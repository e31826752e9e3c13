"""Finding the span that the current code runs in."""

import sys
from typing import Any

from opentelemetry import trace
from opentelemetry.trace import Span


def innermost(current: Span | None = None) -> Span:
    """Return the current span, or LangChain's. OpenInference never makes that one current."""
    current = current or trace.get_current_span()
    instrumentation = sys.modules.get("openinference.instrumentation.langchain")
    if instrumentation is None or "langchain_core.runnables.config" not in sys.modules:
        return current
    if not instrumentation.LangChainInstrumentor().is_instrumented_by_opentelemetry:
        return current
    theirs: Span | None = instrumentation.get_current_span()
    if theirs is None or not theirs.is_recording() or _started(theirs) < _started(current):
        return current
    return theirs


def _started(span: Span) -> int:
    return getattr(span, "start_time", None) or 0


def is_call_of(span: Span, tool: str) -> bool:
    """Report whether a framework made this span for a call of that tool."""
    scope = getattr(span, "instrumentation_scope", None)
    if scope is None or scope.name == "counterfoil" or not span.is_recording():
        return False
    readable: Any = span
    attributes = readable.attributes
    if tool in (attributes.get("gen_ai.tool.name"), attributes.get("tool.name")):
        return True
    # ADK and OpenInference set their attributes when the span ends.
    return bool(readable.name == f"execute_tool {tool}" or readable.name == tool and "openinference" in scope.name)


def ids(span: Span) -> tuple[str, str]:
    """Return the ids of the trace and the span in hex, or empty ones."""
    context = span.get_span_context()
    return (f"{context.trace_id:032x}", f"{context.span_id:016x}") if context.is_valid else ("", "")
