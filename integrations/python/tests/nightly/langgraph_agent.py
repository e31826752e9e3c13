from langchain.agents import create_agent
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.types import Command
from openinference.instrumentation.langchain import LangChainInstrumentor

import shop
from counterfoil.langgraph import gated

LangChainInstrumentor().instrument()


async def run(conversation, given):
    async with AsyncSqliteSaver.from_conn_string("checkpoints.db") as saver:
        tools = [shop.get_price, shop.get_tier, gated(shop.refund)]
        agent = create_agent("openai:gpt-4o", tools=tools, name=shop.NAME, checkpointer=saver)
        state = await agent.ainvoke(given, {"configurable": {"thread_id": conversation}})
    return next((each.value["plan"] for each in state.get("__interrupt__", ())), None)


shop.serve(
    lambda conversation, text: run(conversation, {"messages": [{"role": "user", "content": text}]}),
    lambda conversation: run(conversation, Command(resume=True)),
)
