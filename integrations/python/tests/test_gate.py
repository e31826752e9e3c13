import asyncio
import contextvars
import dataclasses
import datetime
import decimal
import json
import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest

import counterfoil
from browser import Reviewer
from counterfoil.testing import Server


class Shop:
    def __init__(self):
        self.refunds = []

    @counterfoil.tool(effect="read", reads="shop.prices", gate=True)
    def get_price(self):
        return 40

    @counterfoil.tool(effect="irreversible", reads=[])
    def refund(self, order, amount=40):
        self.refunds.append((order, amount))
        return "refunded"


@pytest.fixture
def shop(counterfoil_server):
    """A shop whose conversation "chat" has read prices."""
    shop = Shop()
    with turn() as run:
        run.answer(shop.get_price())
    counterfoil_server.receipts()
    return shop


def turn(agent="refunds", conversation="chat"):
    return counterfoil.decision(agent, conversation=conversation)


def held(call, *args, agent="refunds", **kwargs):
    with pytest.raises(counterfoil.CallHeld) as raised, turn(agent):
        call(*args, **kwargs)
    return raised.value


def test_an_approval_covers_one_call_by_one_agent(counterfoil_server, shop):
    with turn():
        shop.refund("before")
    counterfoil_server.client.recall(asset="shop.prices")
    with turn(conversation="another"):
        shop.refund("unrelated")
    with turn():
        assert shop.get_price() == 40

    first = held(shop.refund, "CANARY-order")
    assert first.answer.recalls[0].chain and pickle.loads(pickle.dumps(first)).plan == first.plan
    assert counterfoil.Client().review(first.plan).state == "held"
    assert not any(b"CANARY" in file.read_bytes() for file in counterfoil_server.home.rglob("*.db*"))
    assert "CANARY-order" in Reviewer(counterfoil_server).decide(first.plan, "approve")
    assert counterfoil.Client().review(first.plan, wait=5).state == "approved"

    assert held(shop.refund, "CANARY-order", 41).plan != first.plan
    assert held(shop.refund, "CANARY-order", agent="intruder").plan != first.plan
    assert held(counterfoil.decision("delegate")(shop.refund), "CANARY-order").plan != first.plan
    with turn():
        shop.refund(amount=40, order="CANARY-order")
    assert held(shop.refund, "CANARY-order").plan != first.plan
    assert shop.refunds == [("before", 40), ("unrelated", 40), ("CANARY-order", 40)]


def test_the_gate_sees_what_the_same_run_has_just_read(counterfoil_server, shop):
    counterfoil_server.client.recall(asset="shop.prices")
    for read in (shop.get_price, lambda: counterfoil.depends_on("shop.prices")):
        with turn(conversation=None), pytest.raises(counterfoil.CallHeld):
            read()
            shop.refund(1)
    assert not shop.refunds


def test_a_packs_rules_hold_and_deny(tmp_path):
    rules = [
        {"id": "big", "when": "call.arguments.order.total > 500", "verdict": "review", "approvers": 2},
        {"id": "huge", "when": "call.arguments.order.total > 9000", "verdict": "deny", "message": "Far too much."},
    ]
    (tmp_path / "pack.yaml").write_text(json.dumps({"pack": "refunds", "kind": "call", "rules": rules}))
    paid = []

    @dataclasses.dataclass
    class Order:
        total: decimal.Decimal
        placed: datetime.date = datetime.date(2026, 3, 2)

    @counterfoil.tool(effect="irreversible", reads=[], ignore=["db"])
    async def pay(order, db):
        paid.append(order.total)

    def call(total):
        asyncio.run(pay(Order(decimal.Decimal(total)), object()))

    with Server(tmp_path, {"gate": {"packs": [tmp_path / "pack.yaml"]}}) as server:
        counterfoil.instrument(url=server.url, endpoint=server.endpoint, token=server.token)
        with turn():
            call("500.00")
            with pytest.raises(counterfoil.CallRefused, match="Far too much"):
                call("9000.01")
        plan = held(call, "500.01").plan
        server.approve(plan, by="first")
        assert held(call, "500.01").plan == plan
        server.approve(plan, by="second")
        with turn():
            call("500.01")
        server.reject(held(call, "600").plan, by="first")
        with turn(), pytest.raises(counterfoil.CallRefused) as raised:
            call("600")
        assert counterfoil.flush()
    assert raised.value.answer.state == "rejected"
    assert paid == [decimal.Decimal("500.00"), decimal.Decimal("500.01")]


def test_a_redaction_is_applied(counterfoil_server):
    answer = counterfoil.GateAnswer(proceed=True, state="allowed", verdict="redact", redact=("e_mail",))

    @counterfoil.tool(effect="read", gate=True)
    def look_up():
        return {"rows": [{"Email": "a@example.com", "tier": 1}], "text": '{"email":"a@example.com"}'}

    with counterfoil._gate.invoking(counterfoil._gate.Invocation(answer=answer)):
        assert look_up() == {"rows": [{"Email": "[REDACTED:PII]", "tier": 1}], "text": '{"email":"[REDACTED:PII]"}'}


def test_only_reads_run_if_the_gate_cannot_judge(counterfoil_server, shop):
    def stopped(cause, order=1):
        assert shop.get_price() == 40
        with pytest.raises(counterfoil.GateUnavailable, match=cause):
            shop.refund(order)

    with turn():
        stopped("argument order, a object, has no JSON form", object())
        with ThreadPoolExecutor() as pool:
            pool.submit(stopped, "outside any decision").result()
            pool.submit(contextvars.copy_context().run, shop.refund, "copied").result()
        counterfoil.instrument(token=counterfoil_server.run("token", "create", "sender"))
        stopped("scope gate")
        counterfoil.instrument(endpoint=counterfoil_server.url + "/nowhere")
        stopped("could not judge")
        counterfoil.instrument()
        counterfoil_server.stop()
        stopped("cannot reach http://127.0.0.1")
    assert shop.refunds == [("copied", 40)]
