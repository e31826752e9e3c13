"""A scripted model. It calls the tools that the last question has a word for, one at a time, and then answers."""

import itertools
import json
import re

import model
from scenario import ANSWER

WORDS = {"price": "get_price", "tier": "get_tier", "refund": "refund"}


class Shopkeeper(model.Model):
    def __init__(self):
        self.requests = []
        self.strays = []
        self.numbers = itertools.count()

    def respond(self, path, headers, body):
        if not path.startswith("/"):
            self.strays.append(path)  # It was asked as a proxy, so something calls home.
            return 403, "text/plain", b""
        if path.endswith("/messages"):
            return anthropic_reply(self.next_turn(body))
        return super().respond(path, headers, body)

    def next_turn(self, body):
        request = json.loads(body)
        self.requests.append(request)
        question, results = "", 0
        for message in request.get("messages") or request.get("input") or request["contents"]:
            text = json.dumps(message)
            if re.search(r'"(tool_call_id|function_call_output|functionResponse|tool_result)"', text):
                results += 1
            elif message.get("role") == "user":
                question, results = text.lower(), 0
        wanted = [tool for word, tool in WORDS.items() if word in question][results:]
        turn = model.Turn(next(self.numbers) % 32)
        if wanted:
            amount = re.search(r"(\d+) euros", question)
            arguments = {"order_id": 1042, "amount": int(amount[1]) if amount else 40}
            turn.tool, turn.arguments = wanted[0], arguments if wanted[0] == "refund" else {"sku": "kettle"}
        return turn


def anthropic_reply(turn):
    block = {"type": "text", "text": ANSWER}
    if turn.tool:
        block = {"type": "tool_use", "id": f"toolu_{turn.number}", "name": turn.tool, "input": turn.arguments}
    usage = {"input_tokens": turn.input_tokens, "output_tokens": turn.output_tokens}
    head = {"id": f"msg_{turn.number}", "type": "message", "role": "assistant", "model": "claude-scripted"}
    return model.whole(
        {**head, "content": [block], "stop_reason": "tool_use" if turn.tool else "end_turn", "usage": usage}
    )
