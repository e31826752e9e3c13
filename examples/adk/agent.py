"""A Google ADK agent. ADK makes the spans itself, and only needs an exporter.

python agent.py "Which customer spent the most?"
"""

import argparse
import asyncio
import os
import sqlite3
from contextlib import closing

from google.adk.agents import Agent
from google.adk.runners import InMemoryRunner
from google.genai.types import Content, Part
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.sdk.trace.sampling import ALWAYS_ON

SHOP = """
CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT);
CREATE TABLE orders (customer_id INTEGER, net_total REAL);
INSERT INTO customers VALUES (1, 'Halvorsen Maritime'), (2, 'Okapi Freight');
INSERT INTO orders VALUES (1, 48211.37), (2, 950.00), (2, 1200.50);
PRAGMA query_only = ON;
"""


def run_sql(query: str) -> dict[str, object]:
    """Run one SQLite query and return its rows."""
    with closing(sqlite3.connect(":memory:")) as shop:
        shop.executescript(SHOP)
        try:
            return {"rows": shop.execute(query).fetchall()}
        except sqlite3.Error as error:
            return {"error": str(error)}


async def answer(question: str) -> str:
    agent = Agent(
        name="shop_analyst",
        model=os.environ.get("MODEL", "gemini-2.5-flash"),
        instruction="Answer from the tables customers(id, name) and orders(customer_id, net_total).",
        tools=[run_sql],
    )
    runner = InMemoryRunner(agent, app_name="shop")
    session = await runner.session_service.create_session(app_name="shop", user_id="analyst")
    message = Content(role="user", parts=[Part(text=question)])
    text = ""
    async for event in runner.run_async(user_id=session.user_id, session_id=session.id, new_message=message):
        if event.is_final_response() and event.content and event.content.parts:
            text = "".join(part.text or "" for part in event.content.parts)
    return text


def main() -> None:
    parser = argparse.ArgumentParser(description="Ask about a small shop.")
    parser.add_argument("question")
    question = parser.parse_args().question

    # By default ADK leaves content off its spans, and a receipt can then commit to none of it.
    os.environ.setdefault("OTEL_SEMCONV_STABILITY_OPT_IN", "gen_ai_latest_experimental")
    os.environ.setdefault("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "SPAN_ONLY")
    # Every run needs its receipt, whatever OTEL_TRACES_SAMPLER or a caller says.
    provider = TracerProvider(sampler=ALWAYS_ON)
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    trace.set_tracer_provider(provider)

    print(asyncio.run(answer(question)))
    provider.shutdown()


if __name__ == "__main__":
    main()
