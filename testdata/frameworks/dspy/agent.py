"""A DSPy ReAct module with OpenInference."""

import dspy  # type: ignore[import-untyped]
from openinference.instrumentation.dspy import DSPyInstrumentor

import tracing
from scenario import MODEL, QUESTION, SYSTEM_PROMPT, TOOLS

DSPyInstrumentor().instrument(tracer_provider=tracing.start())

dspy.configure(lm=dspy.LM(f"openai/{MODEL}"))
refund_agent = dspy.ReAct(dspy.Signature("question -> answer", SYSTEM_PROMPT), tools=TOOLS)
print(refund_agent(question=QUESTION).answer)
