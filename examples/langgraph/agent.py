"""A LangGraph agent that finds its receipts again.

The spans come from OpenInference's stock instrumentation. The counterfoil package
sends them, and gives each run a ref: a key that is stored beside the answer.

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

import counterfoil
from langchain_core.messages import BaseMessage, HumanMessage, SystemMessage
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from openinference.instrumentation.langchain import LangChainInstrumentor

SHOP = """
CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT);
CREATE TABLE orders (customer_id INTEGER, net_total REAL);
INSERT INTO customers VALUES (1, 'Halvorsen Maritime'), (2, 'Okapi Freight');
INSERT INTO orders VALUES (1, 48211.37), (2, 950.00), (2, 1200.50);
PRAGMA query_only = ON;
"""
INSTRUCTION = "Answer from the tables customers(id, name) and orders(customer_id, net_total)."


@tool
@counterfoil.tool(effect="read")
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
    LangChainInstrumentor().instrument(tracer_provider=counterfoil.instrument())
    key = str(uuid.uuid4())
    with counterfoil.decision("shop_analyst", ref=key) as run:
        text = answer(question)
        run.answer(text)
    with closing(open_answers()) as answers:
        answers.execute("INSERT INTO answers VALUES (?, ?)", (key, text))
    print(json.dumps({"key": key, "answer": text}))


def status(key: str) -> None:
    with closing(open_answers()) as answers:
        row = answers.execute("SELECT answer FROM answers WHERE key = ?", (key,)).fetchone()
    if row is None:
        sys.exit("answers.db has no answer with that key")

    try:
        found = counterfoil.Client().status(ref=key)
    except counterfoil.Error as error:
        sys.exit(str(error))
    print(json.dumps({"answer": row[0], "status": found.status, "receipt": found.receipt}))


def main() -> None:
    parser = argparse.ArgumentParser(description="Ask about a small shop, or find the receipt for an answer.")
    parser.add_argument("command", choices=["ask", "status"])
    parser.add_argument("argument", help="a question, or the key of an earlier answer")
    arguments = parser.parse_args()
    command = ask if arguments.command == "ask" else status
    command(arguments.argument)


if __name__ == "__main__":
    main()
