from pathlib import Path

from agents import Agent, RunConfig, Runner, RunState, SQLiteSession, function_tool
from openinference.instrumentation.openai_agents import OpenAIAgentsInstrumentor

import shop
from counterfoil.openai_agents import gated, plan_of, resume

OpenAIAgentsInstrumentor().instrument(exclusive_processor=True)
tools = [function_tool(shop.get_price), function_tool(shop.get_tier), gated(shop.refund)]
agent = Agent(name=shop.NAME, model="gpt-4o", tools=tools)


async def run(conversation, given):
    session = SQLiteSession(conversation, "sessions.db")
    result = await Runner.run(agent, given, session=session, run_config=RunConfig(group_id=conversation))
    if not result.interruptions:
        return None
    Path(conversation).write_text(result.to_state().to_string())
    return plan_of(result.interruptions[0])


async def go_on(conversation):
    return await run(conversation, resume(await RunState.from_string(agent, Path(conversation).read_text())))


shop.serve(run, go_on)
