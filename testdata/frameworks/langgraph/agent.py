"""LangChain's stock LangGraph agent with OpenInference."""

from langchain.agents import create_agent
from openinference.instrumentation.langchain import LangChainInstrumentor

import tracing
from scenario import AGENT, CONVERSATION, MODEL, QUESTION, SYSTEM_PROMPT, TOOLS

LangChainInstrumentor().instrument(tracer_provider=tracing.start())

agent = create_agent(f"openai:{MODEL}", tools=TOOLS, system_prompt=SYSTEM_PROMPT, name=AGENT)
state = agent.invoke(
    {"messages": [{"role": "user", "content": QUESTION}]}, {"configurable": {"thread_id": CONVERSATION}}
)
print(state["messages"][-1].text)
