"""The OpenAI Agents SDK agent, streaming."""

import asyncio

from agents import Agent, Runner, function_tool
from openinference.instrumentation.openai_agents import OpenAIAgentsInstrumentor

import tracing
from scenario import AGENT, MODEL, QUESTION, SYSTEM_PROMPT, TOOLS

OpenAIAgentsInstrumentor().instrument(tracer_provider=tracing.start(), exclusive_processor=True)


async def main() -> None:
    agent = Agent(name=AGENT, model=MODEL, instructions=SYSTEM_PROMPT, tools=[function_tool(tool) for tool in TOOLS])
    result = Runner.run_streamed(agent, QUESTION)
    async for _ in result.stream_events():
        pass
    print(result.final_output)


asyncio.run(main())
