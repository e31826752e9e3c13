"""A LlamaIndex agent with LlamaIndex's own tracer. It streams, as it does by default."""

import asyncio

from llama_index.core.agent.workflow import FunctionAgent
from llama_index.llms.openai import OpenAI
from llama_index.observability.otel import LlamaIndexOpenTelemetry  # type: ignore[import-untyped]
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.instrumentation.sqlite3 import SQLite3Instrumentor

from scenario import AGENT, MODEL, QUESTION, SYSTEM_PROMPT, TOOLS

LlamaIndexOpenTelemetry(service_name_or_resource="shop", span_exporter=OTLPSpanExporter()).start_registering()
SQLite3Instrumentor().instrument()


async def main() -> None:
    agent = FunctionAgent(name=AGENT, llm=OpenAI(model=MODEL), system_prompt=SYSTEM_PROMPT, tools=list(TOOLS))
    print(await agent.run(user_msg=QUESTION))


asyncio.run(main())
