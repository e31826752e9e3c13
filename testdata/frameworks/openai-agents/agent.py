"""An OpenAI Agents SDK agent with OpenInference, which replaces the SDK's export to OpenAI."""

from agents import Agent, RunConfig, Runner, function_tool
from openinference.instrumentation.openai_agents import OpenAIAgentsInstrumentor

import tracing
from scenario import AGENT, CONVERSATION, MODEL, QUESTION, SYSTEM_PROMPT, TOOLS

OpenAIAgentsInstrumentor().instrument(tracer_provider=tracing.start(), exclusive_processor=True)

agent = Agent(name=AGENT, model=MODEL, instructions=SYSTEM_PROMPT, tools=[function_tool(tool) for tool in TOOLS])
print(Runner.run_sync(agent, QUESTION, run_config=RunConfig(group_id=CONVERSATION)).final_output)
