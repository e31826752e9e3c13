"""What the package raises, and how recording keeps its own failures from the application."""

import logging
from typing import Any

from ._results import GateAnswer, Status

log = logging.getLogger("counterfoil")


def log_failure(what: str, error: Exception) -> None:
    """Report a failure to record. The error's text is left out, because it can quote content."""
    log.warning("Counterfoil could not record %s: %s", what, type(error).__name__)


class Error(Exception):
    """The base of this package's errors."""


class InvalidRequest(Error):
    """The request or the input is at fault, and sending it again will not help."""


class NotAuthorized(Error):
    """The token is missing, unknown or revoked, or lacks the scope."""


class NotFound(Error):
    """The id names nothing."""


class Unavailable(Error):
    """The server or a program could not be reached, or could not answer. It may work later."""


class NoReceipt(Error):
    """A run has no receipt: it was refused, or was not sealed in time."""

    def __init__(self, message: str, status: Status) -> None:
        super().__init__(message, status)
        self.status = status

    def __str__(self) -> str:
        return str(self.args[0])


class CallStopped(Error):
    """A gated tool did not run. The error's text is meant for the model, as the tool's result."""

    def __str__(self) -> str:
        return str(self.args[0])


class CallHeld(CallStopped):
    """The call waits for review. Once its plan is approved, the same call goes through once."""

    def __init__(self, message: str, answer: GateAnswer, tool: str, arguments: dict[str, Any]) -> None:
        super().__init__(message, answer, tool, arguments)
        self.answer = answer
        self.plan = answer.plan
        self.tool = tool
        self.arguments = arguments

    def details(self) -> dict[str, Any]:
        """Return what a framework should keep with the paused call, as JSON values."""
        return {"plan": self.plan, "tool": self.tool, "arguments": self.arguments, "message": str(self)}


class CallRefused(CallStopped):
    """A rule denied the call, a reviewer rejected it, or its approval has been used."""

    def __init__(self, message: str, answer: GateAnswer) -> None:
        super().__init__(message, answer)
        self.answer = answer


class GateUnavailable(CallStopped):
    """The gate could not judge the call."""
