"""Signed receipts for the decisions of AI agents, and a gate for their tools.

Call `instrument` once, wrap each run in a `decision`, and mark each `tool`. This package only records and asks:
`counterfoil serve` compiles, signs and judges.
"""

from ._client import Client
from ._decision import Run, decision, depends_on
from ._errors import (
    CallHeld,
    CallRefused,
    CallStopped,
    Error,
    GateUnavailable,
    InvalidRequest,
    NoReceipt,
    NotAuthorized,
    NotFound,
    Unavailable,
)
from ._programs import verify
from ._results import (
    Campaign,
    Check,
    Dependency,
    Finding,
    GateAnswer,
    Recall,
    Receipt,
    Review,
    Status,
    Verification,
)
from ._setup import flush, instrument
from ._tool import tool

__all__ = [
    "CallHeld",
    "CallRefused",
    "CallStopped",
    "Campaign",
    "Check",
    "Client",
    "Dependency",
    "Error",
    "Finding",
    "GateAnswer",
    "GateUnavailable",
    "InvalidRequest",
    "NoReceipt",
    "NotAuthorized",
    "NotFound",
    "Recall",
    "Receipt",
    "Review",
    "Run",
    "Status",
    "Unavailable",
    "Verification",
    "decision",
    "depends_on",
    "flush",
    "instrument",
    "tool",
    "verify",
]
