"""Four days of a shop's refunds, in Pydantic AI. Its prices are wrong on Tuesday and Wednesday.

The clock is set to the time of each message, so that the four days take seconds.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import datetime

import time_machine
from opentelemetry import trace
from pydantic_ai import Agent, ModelMessage

import tracing

tracing.start()
Agent.instrument_all()
tracer = trace.get_tracer("shop")

DATABASE = "refunds.db"
SHOP = """
CREATE TABLE prices (sku TEXT PRIMARY KEY, price REAL);
CREATE TABLE shipments (order_id INTEGER PRIMARY KEY, fee REAL);
CREATE TABLE refunds (order_id INTEGER, amount REAL);
INSERT INTO prices VALUES ('kettle', 40), ('lamp', 25), ('desk', 300);
INSERT INTO shipments VALUES (1005, 6);
"""


def administer(script: str) -> None:
    # Only sqlite3.connect is instrumented, so this leaves no span.
    with closing(sqlite3.Connection(DATABASE)) as shop:
        shop.executescript(script)


def execute(query: str, *parameters: object) -> list[tuple[float]]:
    with closing(sqlite3.connect(DATABASE)) as shop:
        cursor = shop.cursor()
        cursor.execute(query, parameters)
        rows = cursor.fetchall()
        shop.commit()
        return rows


def get_price(sku: str) -> float:
    """Return the price of a product."""
    return execute("SELECT price FROM prices WHERE sku = ?", sku)[0][0]


def get_shipping_fee(order_id: int) -> float:
    """Return what an order's delivery cost."""
    return execute("SELECT fee FROM shipments WHERE order_id = ?", order_id)[0][0]


def pay_refund(order_id: int, amount: float) -> str:
    """Pay a refund."""
    trace.get_current_span().set_attribute("dbom.effect", "irreversible")
    execute("INSERT INTO refunds (order_id, amount) VALUES (?, ?)", order_id, amount)
    return "paid"


support = Agent(
    "openai:gpt-4o",
    name="support_agent",
    instructions="You handle refunds for a shop. Leave those above 500 to the payouts team.",
    tools=[get_price, get_shipping_fee, pay_refund],
)
payouts = Agent("openai:gpt-4o", name="payout_agent", instructions="You pay large refunds.", tools=[pay_refund])
histories: dict[int, list[ModelMessage]] = {}


@contextmanager
def handling(when: str, order: int, *links: trace.Link) -> Iterator[trace.Span]:
    attributes = {"dbom.ref": f"order-{order}", "dbom.label": f"Order {order}"}
    with (
        time_machine.travel(datetime.fromisoformat(f"{when}Z")),
        tracer.start_as_current_span("handle message", attributes=attributes, links=links) as span,
    ):
        yield span


def chat(when: str, order: int, text: str) -> tuple[str, trace.Link]:
    with handling(when, order) as span:
        result = support.run_sync(text, message_history=histories.get(order), conversation_id=f"chat-{order}")
    histories[order] = result.all_messages()
    return result.output, trace.Link(span.get_span_context())


administer(SHOP)
chat("2026-01-05T10:12", 1001, "My kettle leaks. Please refund order 1001.")

administer("UPDATE prices SET price = price * 10")
chat("2026-01-06T09:30", 1002, "My lamp flickers. Please refund order 1002.")
chat("2026-01-06T15:05", 1005, "Order 1005 came late. Please refund the delivery.")
advice, link = chat("2026-01-07T11:20", 1004, "The desk of order 1004 is cracked.")
with handling("2026-01-07T14:00", 1004, link):
    payouts.run_sync(f"Order 1004: {advice}")
chat("2026-01-07T17:45", 1003, "What would I get back for the kettle of order 1003?")
chat("2026-01-07T17:48", 1003, "Let me think about it.")

administer("UPDATE prices SET price = price / 10")
chat("2026-01-08T08:10", 1003, "Yes, please refund it.")
chat("2026-01-08T13:25", 1006, "My lamp is dented. Please refund order 1006.")
