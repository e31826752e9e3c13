"""The four frameworks are real, and so are the server and its console. Only the model is scripted."""

import json
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from time import sleep

import pytest

import counterfoil
from browser import Reviewer

HEADINGS = {
    "langgraph": "LangGraph",
    "openai_agents": "OpenAI Agents",
    "pydantic_ai": "Pydantic AI",
    "adk": "Google ADK",
}


@pytest.fixture
def start_agent(agent_env, tmp_path):
    with closing(sqlite3.connect(tmp_path / "shop.db")) as db:
        db.executescript("CREATE TABLE prices (sku, amount); INSERT INTO prices VALUES ('kettle', 40)")

    @contextmanager
    def start(framework):
        command = [sys.executable, Path(__file__).with_name(f"{framework}_agent.py")]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen(command, cwd=tmp_path, env=agent_env, **pipes) as process:

            def say(conversation, text=None):
                print(json.dumps([conversation, text]), file=process.stdin, flush=True)
                return json.loads(process.stdout.readline())

            try:
                yield say
            finally:
                process.kill()

    return start


@pytest.mark.parametrize("framework", HEADINGS)
def test_a_recall_holds_a_refund_until_it_is_approved(framework, counterfoil_server, start_agent, model, tmp_path):
    server = counterfoil_server
    # The agent puts the runs of "marked" conversations in a decision, and leaves the others to the framework.
    amounts = {"marked": 11, "bare": 12, "marked-rejected": 13, "marked-early": 14}

    def refunds():
        return [int(line) for line in (tmp_path / "refunds.txt").read_text().split()]

    def last_result():
        request = model.requests[-1]
        return json.dumps((request.get("messages") or request.get("input") or request["contents"])[-1])

    with start_agent(framework) as say:
        for conversation in amounts:
            assert say(conversation, "What is the price?") is None
        for conversation in ("marked", "bare"):
            assert say(conversation, "And its tier? Then refund 1 euros.") is None
        assert refunds() == [1, 1]
        receipts = server.receipts()
        expected = [(["get_price"], 2, {"prices"}, ())] * 4 + [(["get_tier", "refund"], 3, {"tiers"}, ())] * 2
        assert [(each.tools, len(each.models), each.tables, each.gaps) for each in receipts] == expected
        assert receipts[0].agent == "refund_agent"
        assert [call.effect for each in receipts[4:] for call in each.calls if call.name == "refund"] == [
            "irreversible"
        ] * 2

        server.client.recall(asset="prices")
        assert say("marked-unrelated", "Refund 2 euros.") is None
        plans = {conversation: say(conversation, f"Refund {amount} euros.") for conversation, amount in amounts.items()}
        assert all(plans.values()) and refunds() == [1, 1, 2]

    server.stop()
    server.start()
    reviewer = Reviewer(server)
    for conversation in ("marked", "bare"):
        assert "order_id" in reviewer.decide(plans[conversation], "approve")
    reviewer.decide(plans["marked-rejected"], "reject")
    paused = {file: file.read_bytes() for pattern in ("*.db*", "marked") for file in tmp_path.glob(pattern)}

    with start_agent(framework) as say:
        again = say("marked-early")
        assert again == plans["marked-early"] or again is None and "review" in last_result()
        for conversation in ("marked", "bare"):
            assert say(conversation) is None
            assert "Refunded." in last_result()
        assert say("marked-rejected") is None
        assert "rejected" in last_result()
    assert refunds() == [1, 1, 2, 11, 12]

    # The agent comes back with what it had saved before the refund, as it would after a crash.
    for file in tmp_path.glob("*.db*"):
        file.unlink()
    for file, content in paused.items():
        file.write_bytes(content)
    server.stop()
    server.start()
    with start_agent(framework) as say:
        assert say("marked") is None
        assert "Refunded." not in last_result()
    assert refunds() == [1, 1, 2, 11, 12]

    runs = server.receipts()
    assert [each.gaps for each in runs[6:11]] == [()] * 5
    check_bundle(server, runs, plans["marked"], tmp_path / "bundle.jsonl")


def check_bundle(server, runs, plan, bundle):
    server.run("export", "--out", bundle)
    assert counterfoil.verify(bundle, trust=server.home / "trust.json", complete=True)
    lines = [line for line in bundle.read_text().splitlines() if plan in line]
    headers = [json.loads(line)["header"] for line in lines]
    assert {"verdict", "approval", "outcome"} <= {header["kind"] for header in headers}
    statuses = {call.span_id: call.status for run in runs for call in run.calls if call.name == "refund"}
    verdicts = [header for header in headers if header["kind"] == "verdict"]
    assert [statuses[verdict["span_id"]] for verdict in verdicts[:2]] == ["error", "ok"]


@pytest.mark.parametrize("framework", HEADINGS)
def test_the_guide(framework, counterfoil_server, python, manual):
    blocks = manual("docs/guides/python.md")
    parts = ["Quickstart", "Decisions and tools", "Asking the server", "Gating a tool", HEADINGS[framework]]
    reviewer = Reviewer(counterfoil_server)
    approved = set()
    with ThreadPoolExecutor() as pool:
        program = pool.submit(python, "\n".join(blocks[part] for part in parts))
        while not program.done():
            sleep(2)
            plans = [json.loads(line) for line in counterfoil_server.run("plans", "--json").splitlines()]
            # The plain call's plan comes first, and that call is never made again.
            for plan in {each["plan"] for each in plans} - approved if len(plans) > 1 else ():
                reviewer.decide(plan, "approve")
                approved.add(plan)
    assert program.result().stdout.count("Refunded") == 1
    assert len(approved) == 2


def test_a_tool_node_never_repeats_a_call(counterfoil_server, python):
    done = python(
        """
import counterfoil
from counterfoil.langgraph import gated
from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, ToolRuntime

counterfoil.instrument()
with counterfoil.decision("quote") as run:
    counterfoil.depends_on("prices")
counterfoil.Client().wait_for_receipt(trace=run.trace_id)
counterfoil.Client().recall(asset="prices")

@gated
@counterfoil.tool(effect="irreversible", reads="prices")
def refund(amount: int, runtime: ToolRuntime) -> str:
    "Refund an order."

graph = StateGraph(MessagesState).add_node("tools", ToolNode([refund], handle_tool_errors=True))
graph = graph.add_edge(START, "tools").compile(InMemorySaver())
for count in (1, 2):
    calls = [{"name": "refund", "args": {"amount": n}, "id": str(n)} for n in range(count)]
    state = graph.invoke({"messages": [AIMessage("", tool_calls=calls)]}, {"configurable": {"thread_id": count}})
    print([each.value["arguments"] for each in state.get("__interrupt__", ())], "review" in state["messages"][-1].text)
"""
    )
    assert done.stdout.splitlines() == ["[{'amount': 0}] False", "[] True"]


def test_the_reference_states_a_dependency_under_langchain(counterfoil_server, python, manual):
    blocks = manual("docs/reference/dialects.md")
    setup = """
import counterfoil
from openinference.instrumentation.langchain import LangChainInstrumentor
LangChainInstrumentor().instrument(tracer_provider=counterfoil.instrument())
"""
    python(setup + "\n".join(blocks.values()) + '\ntop_customer.invoke({"order_id": "1042"})')
    (receipt,) = counterfoil_server.receipts()
    assert (receipt.tables, "opaque-tool" in receipt.gaps) == ({"commerce.orders"}, False)
    assert counterfoil_server.client.status(ref="1042").receipt == receipt.id
