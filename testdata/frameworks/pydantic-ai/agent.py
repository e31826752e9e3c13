"""A Pydantic AI agent with its own instrumentation."""

from pydantic_ai import Agent

import tracing
from scenario import AGENT, CONVERSATION, MODEL, QUESTION, SYSTEM_PROMPT, TOOLS

tracing.start()
Agent.instrument_all()

agent = Agent(f"openai:{MODEL}", name=AGENT, instructions=SYSTEM_PROMPT, tools=TOOLS)
print(agent.run_sync(QUESTION, conversation_id=CONVERSATION).output)
