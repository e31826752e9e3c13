"""LangChain's stock LangGraph agent with OpenInference, streaming inside a request handler's span."""

from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from openinference.instrumentation.langchain import LangChainInstrumentor

import tracing
from scenario import AGENT, MODEL, QUESTION, SYSTEM_PROMPT, TOOLS

provider = tracing.start()
LangChainInstrumentor().instrument(tracer_provider=provider)

model = ChatOpenAI(model=MODEL, streaming=True, stream_usage=True)
agent = create_agent(model, tools=TOOLS, system_prompt=SYSTEM_PROMPT, name=AGENT)
with provider.get_tracer("shop").start_as_current_span("POST /refunds"):
    state = agent.invoke({"messages": [{"role": "user", "content": QUESTION}]})
print(state["messages"][-1].text)
