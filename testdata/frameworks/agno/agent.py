"""An Agno agent with OpenInference."""

from agno.agent import Agent
from agno.models.openai import OpenAIChat
from openinference.instrumentation.agno import AgnoInstrumentor

import tracing
from scenario import AGENT, CONVERSATION, MODEL, QUESTION, SYSTEM_PROMPT, TOOLS

AgnoInstrumentor().instrument(tracer_provider=tracing.start())

agent = Agent(name=AGENT, model=OpenAIChat(id=MODEL), instructions=SYSTEM_PROMPT, tools=TOOLS, telemetry=False)
print(agent.run(QUESTION, session_id=CONVERSATION).content)
