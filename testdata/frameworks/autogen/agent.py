"""An AutoGen agent with its own spans, and the OpenAI instrumentation that its guide names."""

import asyncio

from autogen_agentchat.agents import AssistantAgent
from autogen_ext.models.openai import OpenAIChatCompletionClient
from opentelemetry.instrumentation.openai import OpenAIInstrumentor

import tracing
from scenario import AGENT, MODEL, QUESTION, SYSTEM_PROMPT, TOOLS

tracing.start()
OpenAIInstrumentor().instrument()


async def main() -> None:
    client = OpenAIChatCompletionClient(model=MODEL)
    agent = AssistantAgent(AGENT, client, system_message=SYSTEM_PROMPT, tools=list(TOOLS), max_tool_iterations=10)
    result = await agent.run(task=QUESTION)
    print(result.messages[-1].to_text())
    await client.close()


asyncio.run(main())
