"""A Microsoft Agent Framework agent with its own instrumentation."""

import asyncio

from agent_framework import Agent
from agent_framework.observability import configure_otel_providers
from agent_framework.openai import OpenAIChatClient
from opentelemetry.instrumentation.sqlite3 import SQLite3Instrumentor

from scenario import AGENT, MODEL, QUESTION, SYSTEM_PROMPT, TOOLS

configure_otel_providers()
SQLite3Instrumentor().instrument()


async def main() -> None:
    agent = Agent(client=OpenAIChatClient(model=MODEL), name=AGENT, instructions=SYSTEM_PROMPT, tools=TOOLS)
    print((await agent.run(QUESTION)).text)


asyncio.run(main())
