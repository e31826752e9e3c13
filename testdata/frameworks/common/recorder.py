"""Saves OTLP request bodies as they came. As the agent's proxy, it also refuses and notes every other request."""

from collections import Counter
from email.message import Message
from pathlib import Path

from server import Reply


class Recorder:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.counts: Counter[str] = Counter()
        self.refused: list[str] = []

    def respond(self, path: str, headers: Message, body: bytes) -> Reply:
        _, _, signal = path.rpartition("/v1/")
        if not path.startswith("/") or signal not in ("traces", "logs", "metrics"):
            self.refused.append(path)
            return 403, "text/plain", b""
        is_json = headers.get_content_type() == "application/json"
        suffix = ".json" if is_json else ".pb"
        if headers["Content-Encoding"] == "gzip":
            suffix += ".gz"
        self.counts[signal] += 1
        (self.folder / f"{signal}-{self.counts[signal]:03}{suffix}").write_bytes(body)
        return 200, headers.get_content_type(), b"{}" if is_json else b""
