"""Two conversations that take turns. Each message starts one run."""

from scenario import EMAIL

REFUND = "conversation-5521"
UNRELATED = "conversation-7730"

MESSAGES = [
    (REFUND, "What did I pay for my order?"),
    (UNRELATED, f"Which tier am I in? I am {EMAIL}."),
    (REFUND, "It came broken."),
    (UNRELATED, "Is that the highest?"),
    (REFUND, "Please refund it."),
    (UNRELATED, "Thank you."),
]
