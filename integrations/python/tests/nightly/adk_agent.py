import os
from pathlib import Path

from google.adk.agents import Agent
from google.adk.apps import App
from google.adk.runners import Runner
from google.adk.sessions.sqlite_session_service import SqliteSessionService
from google.genai.types import Content, Part

import shop
from counterfoil.adk import Gate, plan_of, resume

os.environ["OTEL_SEMCONV_STABILITY_OPT_IN"] = "gen_ai_latest_experimental"
os.environ["OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"] = "SPAN_ONLY"
agent = Agent(name=shop.NAME, model="gemini-2.5-flash", tools=[shop.get_price, shop.get_tier, shop.refund])
app = App(name="shop", root_agent=agent, plugins=[Gate()])
runner = Runner(app=app, session_service=SqliteSessionService("sessions.db"), auto_create_session=True)


async def run(conversation, message):
    plan = None
    async for event in runner.run_async(user_id="customer", session_id=conversation, new_message=message):
        for call in event.get_function_calls():
            if plan_of(call):
                plan = plan_of(call)
                Path(conversation).write_text(call.id)
    return plan


shop.serve(
    lambda conversation, text: run(conversation, Content(role="user", parts=[Part(text=text)])),
    lambda conversation: run(conversation, resume(Path(conversation).read_text())),
)
