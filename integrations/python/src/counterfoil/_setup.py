"""Connecting an application's tracing to a server."""

import os
import threading
import weakref
from typing import Any
from urllib.parse import urlsplit

from opentelemetry import trace
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import SpanLimits, TracerProvider
from opentelemetry.sdk.trace.sampling import ALWAYS_ON
from opentelemetry.util.re import parse_env_headers

from . import _models, _state
from ._client import Client
from ._errors import InvalidRequest
from ._export import Exporter
from ._http import Server, bearer

_lock = threading.Lock()
_instrumented: weakref.WeakSet[Any] = weakref.WeakSet()
_made: weakref.WeakSet[Any] = weakref.WeakSet()


def instrument(
    *,
    url: str | None = None,
    token: str | None = None,
    endpoint: str | None = None,
    service: str | None = None,
    tracer_provider: trace.TracerProvider | None = None,
) -> trace.TracerProvider:
    """Send spans to Counterfoil from the application's tracer provider, or from a new one, and return the provider.

    `url` is the server's API, and `endpoint` its address for OTLP over HTTP. `service` names the service if the
    provider is new. Calling it again changes the addresses and the token, and adds no second exporter.
    """
    with _lock:
        provider = tracer_provider or trace.get_tracer_provider()
        is_new = isinstance(provider, trace.ProxyTracerProvider)
        if not is_new and not hasattr(provider, "add_span_processor"):
            raise InvalidRequest(f"a {type(provider).__name__} takes no exporter; pass tracer_provider from the SDK")
        client = Client(url, token)
        receiver = _receiver(endpoint, token, client.url, is_ours=is_new or provider in _made)
        if is_new:
            provider = _whole_provider(Resource.create({"service.name": service} if service else {}))
            trace.set_tracer_provider(provider)
            _made.add(provider)
        if _state.exporter is None:
            _state.exporter = Exporter(receiver)
        _state.exporter.server = receiver
        _state.client = client
        _attach(provider, _state.exporter)
    _models.record_clients()
    return provider


def flush(timeout: float = 5.0) -> bool:
    """Wait until the server has the spans that have ended, and return whether it does. A normal exit does this."""
    return _state.exporter is not None and _state.exporter.force_flush(int(timeout * 1000))


def _whole_provider(resource: Resource, shutdown_on_exit: bool = True) -> TracerProvider:
    """Return a provider that samples every span and cuts none short, since either would leave a gap."""
    none = SpanLimits.UNSET
    limits = SpanLimits(none, none, none, none, none, none, none, none)
    return TracerProvider(ALWAYS_ON, resource, shutdown_on_exit, span_limits=limits)


def _attach(provider: Any, exporter: Exporter) -> None:
    _state.tracer = provider.get_tracer("counterfoil")
    _state.resource = getattr(provider, "resource", None)
    private = _whole_provider(_state.resource or Resource.create(), shutdown_on_exit=False)
    private.add_span_processor(exporter)
    _state.model_tracer = private.get_tracer("counterfoil.models")
    if provider in _instrumented:
        return
    _instrumented.add(provider)
    provider.add_span_processor(exporter)
    sampler = getattr(provider, "sampler", ALWAYS_ON)
    if sampler is not ALWAYS_ON:
        _sample_decisions(sampler)


def _sample_decisions(sampler: Any) -> None:
    """Make a sampler keep every span within a decision. It is changed in place, since existing tracers hold it."""
    otherwise = sampler.should_sample

    def should_sample(*args: Any, **kwargs: Any) -> Any:
        return (ALWAYS_ON.should_sample if _state.run.get() else otherwise)(*args, **kwargs)

    sampler.should_sample = should_sample


def _receiver(endpoint: str | None, token: str | None, url: str, is_ours: bool) -> Server:
    """Find where spans go. OTEL_EXPORTER_OTLP_* may name a vendor, who must not get Counterfoil's token."""
    env = os.environ.get
    headers = bearer(token or env("COUNTERFOIL_TOKEN"))
    ca_file = env("COUNTERFOIL_CA_FILE") or None
    endpoint = endpoint or env("COUNTERFOIL_OTLP_ENDPOINT")
    api = urlsplit(url)
    if endpoint:
        return Server(_traces_url(endpoint), headers, ca_file)
    general = env("OTEL_EXPORTER_OTLP_ENDPOINT")
    standard = env("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT") or (general and _traces_url(general))
    # With a provider of the application's, those variables are about its own exporter.
    if standard and is_ours:
        stated = env("OTEL_EXPORTER_OTLP_TRACES_HEADERS") or env("OTEL_EXPORTER_OTLP_HEADERS") or ""
        own = {name.title(): value for name, value in parse_env_headers(stated, liberal=True).items()}
        if urlsplit(standard).hostname == api.hostname:
            own = headers | own
        return Server(standard, own, env("OTEL_EXPORTER_OTLP_CERTIFICATE") or ca_file)
    host = f"[{api.hostname}]" if ":" in (api.hostname or "") else api.hostname
    return Server(f"{api.scheme}://{host}:4318/v1/traces", headers, ca_file)


def _traces_url(endpoint: str) -> str:
    return endpoint.rstrip("/").removesuffix("/v1/traces") + "/v1/traces"
