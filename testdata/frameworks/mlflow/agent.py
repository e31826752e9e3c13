"""A hand-written loop with MLflow's autologging and decorator, and its default OTLP export."""

import mlflow
from mlflow.entities import SpanType
from openai import OpenAI

import loop
import tracing
from scenario import AGENT, CONVERSATION, QUESTION, TOOLS

tracing.start()
mlflow.openai.autolog()


@mlflow.trace(name=AGENT, span_type=SpanType.AGENT)
def answer(question: str) -> str:
    mlflow.update_current_trace(metadata={"mlflow.trace.session": CONVERSATION})
    tools = [mlflow.trace(tool, span_type=SpanType.TOOL) for tool in TOOLS]
    return loop.answer(question, OpenAI().chat.completions.create, tools)


print(answer(QUESTION))
