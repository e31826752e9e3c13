"""A CrewAI crew with OpenInference. The agent's role is filled in from the run's input."""

from crewai import Agent, Crew, Task
from crewai.tools import tool
from openinference.instrumentation.crewai import CrewAIInstrumentor
from openinference.instrumentation.openai import OpenAIInstrumentor

import tracing
from scenario import AGENT, CUSTOMER, MODEL, QUESTION, SYSTEM_PROMPT, TOOLS

provider = tracing.start()
CrewAIInstrumentor().instrument(tracer_provider=provider)
OpenAIInstrumentor().instrument(tracer_provider=provider)

agent = Agent(
    role="Account manager for {customer}",
    goal="Settle refund requests.",
    backstory=SYSTEM_PROMPT,
    llm=MODEL,
    tools=[tool(function) for function in TOOLS],
)
task = Task(description="{question}", expected_output="One sentence.", agent=agent)
crew = Crew(name=AGENT, agents=[agent], tasks=[task])
print(crew.kickoff(inputs={"customer": CUSTOMER, "question": QUESTION}))
