"""A hand-written loop with LiteLLM and its otel callback, inside a request handler's span."""

import time

import litellm

import loop
import tracing
from scenario import AGENT, QUESTION

tracer = tracing.start().get_tracer("shop")
litellm.telemetry = False
litellm.callbacks = ["otel"]

with tracer.start_as_current_span(AGENT):
    print(loop.answer(QUESTION, litellm.completion))
    time.sleep(2)  # LiteLLM logs each call from a thread, after the call has returned
