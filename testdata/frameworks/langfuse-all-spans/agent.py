"""The Langfuse loop with the filter off that otherwise drops the spans of other libraries."""

from langfuse import Langfuse, observe, propagate_attributes
from langfuse.openai import OpenAI  # type: ignore[attr-defined]
from opentelemetry.instrumentation.sqlite3 import SQLite3Instrumentor

import loop
from scenario import AGENT, CONVERSATION, QUESTION, TOOLS

langfuse = Langfuse(should_export_span=lambda span: True)
SQLite3Instrumentor().instrument()


@observe(name=AGENT, as_type="agent")
def answer(question: str) -> str:
    tools = [observe(as_type="tool")(tool) for tool in TOOLS]
    with propagate_attributes(session_id=CONVERSATION):
        return loop.answer(question, OpenAI().chat.completions.create, tools)


print(answer(QUESTION))
langfuse.shutdown()
