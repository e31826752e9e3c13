"""A Google ADK agent with its own spans and log events."""

import asyncio

from google.adk.agents import Agent
from google.adk.runners import InMemoryRunner
from google.genai.types import Content, Part

import tracing
from scenario import AGENT, CONVERSATION, QUESTION, SYSTEM_PROMPT, TOOLS

tracing.start()


async def main() -> None:
    agent = Agent(name=AGENT, model="gemini-2.5-flash", instruction=SYSTEM_PROMPT, tools=list(TOOLS))
    runner = InMemoryRunner(agent, app_name="shop")
    await runner.session_service.create_session(app_name="shop", user_id="customer", session_id=CONVERSATION)
    message = Content(role="user", parts=[Part(text=QUESTION)])
    async for event in runner.run_async(user_id="customer", session_id=CONVERSATION, new_message=message):
        if event.is_final_response() and event.content and event.content.parts:
            print(event.content.parts[0].text)


asyncio.run(main())
