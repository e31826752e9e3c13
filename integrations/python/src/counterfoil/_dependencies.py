"""Stating on a span what was read."""

from collections.abc import Iterable, Mapping
from typing import Any

from opentelemetry.trace import Span

from ._json import text_of

Reads = str | Iterable[str] | Mapping[str, Iterable[str] | None]
Attributes = dict[str, Any]

_PREFIX = "dbom.dependency."


def strings(values: object) -> list[str]:
    """Return one value, several or none as a list of strings."""
    if values is None:
        return []
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        values = [values]
    return [text_of(str(value)) for value in values if value is not None and value != ""]


def describe(sources: list[str], columns: list[str]) -> Attributes:
    """Return the attributes for sources of which exactly these columns were read, or any if there are none."""
    urns = tuple(source for source in sources if source.startswith("urn:"))
    tables = tuple(source for source in sources if not source.startswith("urn:"))
    stated = {
        "urn": urns,
        "table": tables,
        "columns": tuple(columns),
        "column_coverage": ("complete",) if columns else (),
    }
    return {_PREFIX + name: value[0] if len(value) == 1 else value for name, value in stated.items() if value}


class Declared:
    """What a tool says that it reads."""

    def __init__(self, reads: Reads) -> None:
        pairs = list(reads.items()) if isinstance(reads, Mapping) else [(name, None) for name in _names(reads)]
        if not all(isinstance(source, str) and source.strip() for source, _ in pairs):
            raise ValueError("reads takes the names of tables, or URNs")
        self.sources = [source for source, _ in pairs]
        whole = [source for source, columns in pairs if not columns]
        self._parts = [describe([source], strings(columns)) for source, columns in pairs if columns]
        if whole:
            self._parts.append(describe(whole, []))

    def state_on(self, span: Span, pending: Attributes) -> None:
        """Add to the attributes that the span is about to get, and put on it as events what does not fit there."""
        if not self._parts:
            pending["dbom.reads_nothing"] = True
            return
        events = self._parts
        # Attributes cost less than an event, but the tool itself may have set them.
        stated = getattr(span, "attributes", None)
        if not stated or not any(name.startswith(_PREFIX) for name in stated):
            pending.update(events[0])
            events = events[1:]
        for attributes in events:
            span.add_event("dbom.dependency", attributes)


def _names(reads: str | Iterable[str]) -> Iterable[str]:
    return [reads] if isinstance(reads, str) else reads
