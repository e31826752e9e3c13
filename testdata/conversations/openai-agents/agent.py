"""An OpenAI Agents SDK agent with OpenInference. The application passes the history, and names no conversation."""

from agents import Agent, Runner, TResponseInputItem, function_tool
from openinference.instrumentation.openai_agents import OpenAIAgentsInstrumentor

import tracing
from scenario import AGENT, MODEL, SYSTEM_PROMPT, TOOLS
from turns import MESSAGES

OpenAIAgentsInstrumentor().instrument(tracer_provider=tracing.start(), exclusive_processor=True)

agent = Agent(name=AGENT, model=MODEL, instructions=SYSTEM_PROMPT, tools=[function_tool(tool) for tool in TOOLS])
histories: dict[str, list[TResponseInputItem]] = {}
for conversation, text in MESSAGES:
    items = [*histories.get(conversation, []), {"role": "user", "content": text}]
    histories[conversation] = Runner.run_sync(agent, items).to_input_list()
