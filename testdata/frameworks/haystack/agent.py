"""A Haystack agent with Haystack's OpenTelemetry tracer."""

from haystack import Pipeline
from haystack.components.agents import Agent
from haystack.components.generators.chat import OpenAIChatGenerator
from haystack.dataclasses import ChatMessage
from haystack.tools.from_function import create_tool_from_function
from haystack_integrations.components.connectors.opentelemetry import OpenTelemetryConnector

import tracing
from scenario import AGENT, MODEL, QUESTION, SYSTEM_PROMPT, TOOLS

tracing.start()

agent = Agent(
    chat_generator=OpenAIChatGenerator(model=MODEL),
    system_prompt=SYSTEM_PROMPT,
    tools=[create_tool_from_function(tool) for tool in TOOLS],
)
pipeline = Pipeline()
pipeline.add_component("tracer", OpenTelemetryConnector())
pipeline.add_component(AGENT, agent)
result = pipeline.run({AGENT: {"messages": [ChatMessage.from_user(QUESTION)]}})
print(result[AGENT]["last_message"].text)
