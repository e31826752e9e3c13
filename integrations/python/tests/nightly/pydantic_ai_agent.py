import pickle
from pathlib import Path

from pydantic_ai import Agent, DeferredToolRequests

import shop
from counterfoil.pydantic_ai import Gate, resume

Agent.instrument_all()
agent = Agent(
    "openai:gpt-4o",
    name=shop.NAME,
    tools=[shop.get_price, shop.get_tier, shop.refund],
    capabilities=[Gate()],
    output_type=[str, DeferredToolRequests],
)


async def run(conversation, text=None):
    saved = Path(conversation)
    history, requests = pickle.loads(saved.read_bytes()) if saved.exists() else (None, None)
    results = None if text else resume(requests)
    result = await agent.run(text, conversation_id=conversation, message_history=history, deferred_tool_results=results)
    saved.write_bytes(pickle.dumps((result.all_messages(), result.output)))
    if isinstance(result.output, DeferredToolRequests):
        return result.output.metadata[result.output.approvals[0].tool_call_id]["plan"]
    return None


shop.serve(run, run)
