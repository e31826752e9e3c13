"""A hand-written loop with OpenTelemetry's own OpenAI instrumentation, inside a request handler's span."""

from openai import OpenAI
from opentelemetry.instrumentation.openai_v2 import OpenAIInstrumentor

import loop
import tracing
from scenario import AGENT, QUESTION

tracer = tracing.start().get_tracer("shop")
OpenAIInstrumentor().instrument()  # type: ignore[no-untyped-call]

with tracer.start_as_current_span(AGENT):
    print(loop.answer(QUESTION, OpenAI().chat.completions.create))
