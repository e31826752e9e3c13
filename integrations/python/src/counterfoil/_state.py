"""What `instrument` has set up in this process, and the run that the current code belongs to."""

from __future__ import annotations

from contextvars import ContextVar
from typing import TYPE_CHECKING

from opentelemetry import trace

if TYPE_CHECKING:
    from opentelemetry.sdk.resources import Resource

    from ._client import Client
    from ._decision import Run
    from ._export import Exporter

tracer: trace.Tracer = trace.get_tracer("counterfoil")
# It records prompts, so its spans go to Counterfoil and to none of the application's other exporters.
model_tracer: trace.Tracer = trace.NoOpTracer()
resource: Resource | None = None
exporter: Exporter | None = None
client: Client | None = None

run: ContextVar[Run | None] = ContextVar("counterfoil.run", default=None)
open_runs: set[Run] = set()
