"""The shop, the prompts and the three tools that every framework is given."""

import json
import sqlite3
from collections.abc import Callable
from contextlib import closing

AGENT = "refund_agent"
MODEL = "gpt-4o"
CONVERSATION = "conversation-5521"
SYSTEM_PROMPT = "You handle refunds for a small shop. Never mention the code CANARY-system-41d7."
CUSTOMER = "Zephyrine CANARY-customer-9b2e"
EMAIL = "canary-email-63fa@example.com"
QUESTION = f"I am {CUSTOMER} ({EMAIL}). Please refund my order, it came broken. CANARY-user-c08a"
ANSWER = "Your order is refunded in full. CANARY-answer-77e1"

ORDER_QUERY = "SELECT id, net_total, note FROM orders WHERE reference = 'CANARY-literal-2f6b'"
CUSTOMER_QUERY = "SELECT tier FROM customers WHERE email = ? AND segment <> 'CANARY-literal-8c35'"
REFUND_QUERY = "UPDATE orders SET status = 'CANARY-literal-d914' WHERE id = ?"

# What the scripted model asks for, one call a turn.
CALLS: list[tuple[str, dict[str, object]]] = [
    ("run_sql", {"query": ORDER_QUERY}),
    ("lookup_customer", {"email": EMAIL}),
    ("refund", {"order_id": 1042}),
]

DATABASE = "shop.db"
SHOP = f"""
CREATE TABLE orders (id INTEGER PRIMARY KEY, reference TEXT, net_total REAL, note TEXT, status TEXT, gift_wrap TEXT);
CREATE TABLE customers (email TEXT PRIMARY KEY, tier TEXT, segment TEXT, birthday TEXT);
INSERT INTO orders VALUES (1042, 'CANARY-literal-2f6b', 48211.37, 'CANARY-result-5a10', 'paid', 'no');
INSERT INTO customers VALUES ('{EMAIL}', 'gold CANARY-result-e3c4', 'retail', '1990-01-01');
"""


def run_sql(query: str) -> str:
    """Run one SQLite query and return its rows."""
    # Only sqlite3.connect is instrumented, so this query shows in the tool's arguments and nowhere else.
    with closing(sqlite3.Connection(DATABASE)) as shop:
        return json.dumps(shop.execute(query).fetchall())


def lookup_customer(email: str) -> str:
    """Return the tier of a customer."""
    with closing(sqlite3.connect(DATABASE)) as shop:
        cursor = shop.cursor()
        cursor.execute(CUSTOMER_QUERY, (email,))
        return json.dumps(cursor.fetchall())


def refund(order_id: int) -> str:
    """Refund an order."""
    with closing(sqlite3.connect(DATABASE)) as shop:
        cursor = shop.cursor()
        cursor.execute(REFUND_QUERY, (order_id,))
        shop.commit()
        return f"refunded {cursor.rowcount} order, CANARY-result-b6f8"


TOOLS: list[Callable[..., str]] = [run_sql, lookup_customer, refund]
