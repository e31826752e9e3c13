"""A LangGraph agent that finds its receipts again.

The spans come from OpenInference's stock instrumentation. The one addition is
the attribute dbom.ref: a key that is stored beside the answer.

    python agent.py ask "Which customer spent the most?"
    python agent.py status KEY
"""

import argparse
import json
import os
import sqlite3
import sys
import uuid
from contextlib import closing
from urllib.error import HTTPError, URLError
from urllib.parse import urlencode
from urllib.request import Request, urlopen

from langchain_core.messages import BaseMessage, HumanMessage, SystemMessage
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from openinference.instrumentation.langchain import LangChainInstrumentor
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
INSTRUCTION = "Answer from the tables customers(id, name) and orders(customer_id, net_total)."


@tool
def run_sql(query: str) -> str:
    """Run one SQLite query and return its rows."""
    with closing(sqlite3.connect(":memory:")) as shop:
        shop.executescript(SHOP)
        return json.dumps(shop.execute(query).fetchall())


def answer(question: str) -> str:
    model = ChatOpenAI(model=os.environ.get("MODEL", "gpt-4o")).bind_tools([run_sql])

    def think(state: MessagesState) -> dict[str, list[BaseMessage]]:
        return {"messages": [model.invoke([SystemMessage(INSTRUCTION), *state["messages"]])]}

    graph = StateGraph(MessagesState)
    graph.add_node("think", think)
    graph.add_node("tools", ToolNode([run_sql], handle_tool_errors=True))
    graph.add_edge(START, "think")
    graph.add_conditional_edges("think", tools_condition)
    graph.add_edge("tools", "think")
    state = graph.compile(name="shop_analyst").invoke(MessagesState(messages=[HumanMessage(question)]))
    return str(state["messages"][-1].text)


def open_answers() -> sqlite3.Connection:
    answers = sqlite3.connect("answers.db", isolation_level=None)
    answers.execute("CREATE TABLE IF NOT EXISTS answers (key TEXT PRIMARY KEY, answer TEXT)")
    return answers


def ask(question: str) -> None:
    # Every run needs its receipt, whatever OTEL_TRACES_SAMPLER or a caller says.
    provider = TracerProvider(sampler=ALWAYS_ON)
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    LangChainInstrumentor().instrument(tracer_provider=provider)

    key = str(uuid.uuid4())
    with provider.get_tracer("shop").start_as_current_span("ask", attributes={"dbom.ref": key}):
        text = answer(question)
    with closing(open_answers()) as answers:
        answers.execute("INSERT INTO answers VALUES (?, ?)", (key, text))
    print(json.dumps({"key": key, "answer": text}))
    provider.shutdown()


def status(key: str) -> None:
    with closing(open_answers()) as answers:
        row = answers.execute("SELECT answer FROM answers WHERE key = ?", (key,)).fetchone()
    if row is None:
        sys.exit("answers.db has no answer with that key")

    server = os.environ.get("COUNTERFOIL_URL", "http://127.0.0.1:8470").rstrip("/")
    request = Request(f"{server}/v1/status?{urlencode({'ref': key})}")
    if token := os.environ.get("COUNTERFOIL_TOKEN"):
        request.add_unredirected_header("Authorization", f"Bearer {token}")
    try:
        with urlopen(request, timeout=10) as response:
            found = json.load(response)
    except HTTPError as error:
        if error.code == 401:
            sys.exit("set COUNTERFOIL_TOKEN to the output of: counterfoil token create shop --scope read")
        if error.code != 404:
            sys.exit(f"{server} answered {error.code} {error.reason}")
        found = {"status": "not-found"}  # no span has arrived yet
    except URLError as error:
        sys.exit(f"{server} cannot be reached: {error.reason}")
    print(json.dumps({"answer": row[0], "status": found["status"], "receipt": found.get("receipt")}))


def main() -> None:
    parser = argparse.ArgumentParser(description="Ask about a small shop, or find the receipt for an answer.")
    parser.add_argument("command", choices=["ask", "status"])
    parser.add_argument("argument", help="a question, or the key of an earlier answer")
    arguments = parser.parse_args()
    command = ask if arguments.command == "ask" else status
    command(arguments.argument)


if __name__ == "__main__":
    main()
