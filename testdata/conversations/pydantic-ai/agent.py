"""A Pydantic AI agent with its own instrumentation. The application passes the history, and names no conversation."""

from pydantic_ai import Agent, ModelMessage

import tracing
from scenario import AGENT, MODEL, SYSTEM_PROMPT, TOOLS
from turns import MESSAGES

tracing.start()
Agent.instrument_all()

agent = Agent(f"openai:{MODEL}", name=AGENT, instructions=SYSTEM_PROMPT, tools=TOOLS)
histories: dict[str, list[ModelMessage]] = {}
for conversation, text in MESSAGES:
    histories[conversation] = agent.run_sync(text, message_history=histories.get(conversation)).all_messages()
