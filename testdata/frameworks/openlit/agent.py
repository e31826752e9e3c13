"""A hand-written loop with OpenLIT and its decorator."""

from pathlib import Path

import openlit  # type: ignore[import-untyped]
from openai import OpenAI
from opentelemetry.instrumentation.sqlite3 import SQLite3Instrumentor

import loop
from scenario import QUESTION

# Without a file of prices, OpenLIT downloads one.
Path("prices.json").write_text("{}")
openlit.init(application_name="shop", pricing_json="prices.json")
SQLite3Instrumentor().instrument()


@openlit.trace  # type: ignore[untyped-decorator]
def refund_agent(question: str) -> str:
    return loop.answer(question, OpenAI().chat.completions.create)


print(refund_agent(QUESTION))
