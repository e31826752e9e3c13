"""What the four agents share: the tools, and a loop that takes one JSON command a line."""

import asyncio
import contextlib
import json
import sqlite3
import sys
from pathlib import Path

from opentelemetry.instrumentation.sqlite3 import SQLite3Instrumentor

import counterfoil

NAME = "refund_agent"
provider = counterfoil.instrument(service="shop")


@counterfoil.tool(effect="read")
def get_price(sku: str) -> str:
    """Return the price of an article."""
    with contextlib.closing(connect("shop.db")) as db:
        return json.dumps(db.cursor().execute("SELECT amount FROM prices WHERE sku = ?", (sku,)).fetchall())


def get_tier(sku: str) -> str:
    """Return the tier of an article. It has no decorator."""
    counterfoil.depends_on("tiers")
    return "gold"


@counterfoil.tool(effect="irreversible", reads=[])
async def refund(order_id: int, amount: float, currency: str = "EUR") -> str:
    """Refund an order."""
    pay(amount)
    return "Refunded."


def pay(amount):
    with Path("refunds.txt").open("a") as refunds:
        refunds.write(f"{amount:g}\n")


def connect(path):
    return SQLite3Instrumentor.instrument_connection(sqlite3.connect(path))


def serve(say, resume):
    """Both take a conversation, and return the plan that the run has paused for, if it has."""

    async def main():
        while line := await asyncio.to_thread(sys.stdin.readline):
            conversation, text = json.loads(line)
            marked = conversation.startswith("marked")
            with counterfoil.decision(NAME, conversation=conversation) if marked else contextlib.nullcontext():
                plan = await (say(conversation, text) if text else resume(conversation))
            assert counterfoil.flush()
            print(json.dumps(plan), flush=True)

    asyncio.run(main())
