"""LangChain's stock LangGraph agent with OpenInference. A checkpointer keeps each thread.

Each turn runs inside a request's span. Without one, a tool's queries would start traces of their own.
"""

from langchain.agents import create_agent
from langgraph.checkpoint.memory import InMemorySaver
from openinference.instrumentation.langchain import LangChainInstrumentor

import tracing
from scenario import AGENT, MODEL, SYSTEM_PROMPT, TOOLS
from turns import MESSAGES

provider = tracing.start()
LangChainInstrumentor().instrument(tracer_provider=provider)

agent = create_agent(
    f"openai:{MODEL}", tools=TOOLS, system_prompt=SYSTEM_PROMPT, name=AGENT, checkpointer=InMemorySaver()
)
for conversation, text in MESSAGES:
    with provider.get_tracer("shop").start_as_current_span("POST /chat"):
        agent.invoke({"messages": [{"role": "user", "content": text}]}, {"configurable": {"thread_id": conversation}})
