import asyncio
import json

import anthropic
import openai
import pytest
from opentelemetry import trace

import counterfoil
from counterfoil import _export


@counterfoil.tool(effect="read", reads={"shop.prices": ["sku", "amount"], "shop.rates": None})
def get_price(sku):
    return {"amount": 40, "note": "CANARY-result"}


@counterfoil.tool(effect="read", reads=[])
async def add(a, b=1):
    await asyncio.sleep(0)
    return a + b


def stored(server):
    files = [server.log, *(file for file in server.home.rglob("*") if file.is_file())]
    return b"".join(file.read_bytes() for file in files)


def test_a_decision_has_one_receipt_with_what_it_stated(counterfoil_server):
    with counterfoil.decision("pricing", ref=1042, label="Order 1042", prompt="quotes@7", version="2") as run:
        get_price("CANARY-argument")
        counterfoil.depends_on("shop.policies", role="policy")
        run.answer("CANARY-answer")

    (receipt,) = counterfoil_server.receipts()
    assert (receipt.agent, receipt.status, receipt.gaps, receipt.trace_id) == ("pricing", "ok", (), run.trace_id)
    assert [(call.name, call.effect) for call in receipt.calls] == [("pricing", ""), ("get_price", "read")]
    assert {(each.name, each.role, each.columns) for each in receipt.dependencies} == {
        ("shop.prices", "input", ("amount", "sku")),
        ("shop.rates", "input", ()),
        ("shop.policies", "policy", ()),
    }
    client = counterfoil.Client()
    assert client.wait_for_receipt(ref=1042) == receipt
    for cause in ({"prompt": "quotes@7"}, {"agent": "pricing@2"}, {"asset": "shop.prices", "fields": "amount"}):
        assert [(each.quarantined, each.label) for each in client.findings(client.recall(**cause))] == [
            (True, "Order 1042")
        ]
    assert b"CANARY" not in stored(counterfoil_server)


def test_later_runs_rest_on_those_that_they_name(counterfoil_server):
    with counterfoil.decision("quote", ref="quote-1", conversation=7) as first:
        first.answer(get_price("kettle"))
    links = [{"conversation": 7}, {"follows": first}, {"follows": [first.trace_id]}, {"follows": "quote-1"}, {}]
    for link in links:
        with counterfoil.decision("later", **link) as run:
            run.answer("yes")

    receipts = counterfoil_server.receipts()
    client = counterfoil_server.client
    client.recall(asset="shop.prices")
    assert [client.status(each.id).state for each in receipts] == ["at-risk"] * 5 + ["unaffected"]


def test_concurrent_async_runs_stay_apart(counterfoil_server):
    @counterfoil.decision("sums")
    async def total(calls):
        return sum(await asyncio.gather(*(add(n) for n in range(calls))))

    async def main():
        return await asyncio.gather(total(1), total(2), total(3))

    assert asyncio.run(main()) == [1, 3, 6]
    assert [(len(each.tools), each.gaps) for each in counterfoil_server.receipts()] == [(1, ()), (2, ()), (3, ())]


@pytest.mark.parametrize("api", ["chat", "responses", "anthropic"])
def test_a_plain_loops_model_calls_are_recorded(counterfoil_server, model, api):
    messages = [{"role": "user", "content": "What is the price?"}]
    client = anthropic.Anthropic() if api == "anthropic" else openai.OpenAI()
    ask = {
        "chat": lambda: client.chat.completions.create(model="small", messages=messages),
        "responses": lambda: client.responses.with_raw_response.create(model="small", input=messages),
        "anthropic": lambda: client.messages.create(model="small", messages=messages, max_tokens=9),
    }[api]
    with counterfoil.decision("loop"):
        ask()
        get_price("kettle")
        messages = [{"role": "user", "content": "Thanks."}]
        ask()

    (receipt,) = counterfoil_server.receipts()
    assert (receipt.models, receipt.tools, receipt.gaps) == (["small", "small"], ["get_price"], ())
    assert [call.raw["output_tokens"] for call in receipt.calls if call.type == "model"] == [11, 12]


def test_a_streamed_call_names_its_model_and_leaves_a_gap(counterfoil_server, model):
    async def main():
        async with counterfoil.decision("loop"), openai.AsyncOpenAI() as client:
            messages = [{"role": "user", "content": "Hello."}]
            stream = await client.chat.completions.create(model="small", messages=messages, stream=True)
            return [chunk async for chunk in stream]

    assert len(asyncio.run(main())) == 2
    (receipt,) = counterfoil_server.receipts()
    assert (receipt.models, receipt.gaps) == (["small"], ("content-not-captured",))


def test_a_frameworks_span_stands_for_one_call_only(counterfoil_server):
    @counterfoil.tool(effect="read", reads="shop.parts")
    def explode(depth):
        trace.get_current_span().set_attribute("dbom.dependency.table", "shop.stock")
        return explode(depth - 1) if depth else "done"

    attributes = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "explode"}
    with (
        counterfoil.decision("parts"),
        trace.get_tracer("framework").start_as_current_span("x", None, attributes=attributes) as span,
    ):
        explode(0)
    with counterfoil.decision("parts"):
        explode(2)

    adopted, recursive = counterfoil_server.receipts()
    assert [(call.span_id, call.effect) for call in adopted.calls[1:]] == [(f"{span.context.span_id:016x}", "read")]
    assert adopted.tables == {"shop.parts", "shop.stock"}
    assert recursive.tools == ["explode"] * 3


def test_recording_changes_neither_results_nor_errors(counterfoil_server, caplog):
    class Hostile:
        def __repr__(self):
            raise RuntimeError("CANARY-repr")

    @counterfoil.tool(effect="read", reads=[])
    def echo(value):
        if isinstance(value, Exception):
            raise value
        return value

    loop = []
    loop.append(loop)
    values = [Hostile(), loop, {(1, 2): 3}, float("nan"), "\ud800", b"\xff", "", None, "x" * (2 << 20)]
    failure = KeyError("CANARY-error")
    with pytest.raises(KeyError) as raised, counterfoil.decision("echoes", label="\ud800", ref="\udfff") as run:
        for value in values:
            assert echo(value) is value
        run.answer(Hostile())
        echo(failure)

    assert raised.value is failure
    (receipt,) = counterfoil_server.receipts()
    assert receipt.status == "error" and counterfoil.Client().status(ref="\\udfff").receipt == receipt.id
    assert [call.status for call in receipt.calls[1:]] == ["ok"] * len(values) + ["error"]
    assert "CANARY" not in caplog.text


def test_spans_wait_out_an_outage(counterfoil_server):
    counterfoil_server.stop()
    with counterfoil.decision("pricing") as run:
        run.answer(get_price("kettle"))
    assert not counterfoil.flush()

    counterfoil_server.start()
    assert [each.gaps for each in counterfoil_server.receipts()] == [()]


def test_a_run_that_overflows_the_queue_is_never_sealed_as_whole(counterfoil_server, monkeypatch, caplog):
    monkeypatch.setattr(_export, "MAX_QUEUED", 2)
    counterfoil_server.stop()
    with counterfoil.decision("pricing") as run:
        for _ in range(3):
            get_price("kettle")
        counterfoil_server.start()
        assert counterfoil.flush()
        with pytest.raises(counterfoil.Unavailable, match="were lost"):
            counterfoil.Client().gate("refund")

    assert "has lost spans" in caplog.text
    with pytest.raises(counterfoil.NoReceipt) as raised:
        counterfoil.Client().wait_for_receipt(trace=run.trace_id, timeout=0.4)
    assert raised.value.status.status == "pending"


def test_the_applications_provider_keeps_its_sampling_and_gets_no_prompts(counterfoil_server, python, model):
    done = python(
        """
import json, openai, counterfoil
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider, sampling
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

provider, theirs = TracerProvider(sampling.ALWAYS_OFF), InMemorySpanExporter()
provider.add_span_processor(SimpleSpanProcessor(theirs))
trace.set_tracer_provider(provider)
tracer = provider.get_tracer("app")
assert counterfoil.instrument() is counterfoil.instrument() is provider
ask = lambda: openai.OpenAI().chat.completions.create(model="small", messages=[{"role": "user", "content": "Hello."}])
ask()
with tracer.start_as_current_span("request"), counterfoil.decision("pricing"):
    tracer.start_span("query", attributes={"db.system": "sqlite", "db.statement": "SELECT a FROM prices"}).end()
    ask()
print(json.dumps([span.name for span in theirs.get_finished_spans()]))
"""
    )
    assert json.loads(done.stdout) == ["query", "invoke_agent pricing"]
    (receipt,) = counterfoil_server.receipts()
    assert (receipt.tables, receipt.models, receipt.gaps) == ({"prices"}, ["small"], ())


def test_the_standard_variables_serve_a_new_provider_and_a_forked_child(counterfoil_server, python):
    source = """
import os, sys, counterfoil
sys.modules["openai"] = sys.modules["anthropic"] = None
counterfoil.instrument()
child = os.fork()
with counterfoil.decision("parent" if child else "child") as run:
    run.answer("yes")
if child:
    os.wait()
"""
    python(source, COUNTERFOIL_OTLP_ENDPOINT=None, OTEL_EXPORTER_OTLP_ENDPOINT=counterfoil_server.endpoint)
    assert sorted(each.agent for each in counterfoil_server.receipts()) == ["child", "parent"]


def test_mistakes_in_a_declaration_are_errors_at_once():
    def rows():
        yield 1

    for mistake, declare in {
        "must be one of": lambda: counterfoil.tool(effect="write")(len),
        "is a generator": lambda: counterfoil.tool(rows),
        "names of tables": lambda: counterfoil.tool(reads=[""])(len),
        "no parameter db": lambda: counterfoil.tool(ignore=["db"])(len),
        "needs a name": lambda: counterfoil.decision(len),
    }.items():
        with pytest.raises((TypeError, ValueError), match=mistake):
            declare()
