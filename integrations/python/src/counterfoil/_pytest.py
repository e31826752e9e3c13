"""The pytest plugin."""

from collections.abc import Iterator

import pytest

from . import _state
from ._setup import instrument
from .testing import Server


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "counterfoil(**settings): the config.yaml of the fixture counterfoil_server")


@pytest.fixture
def counterfoil_server(
    request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory, monkeypatch: pytest.MonkeyPatch
) -> Iterator[Server]:
    """A Counterfoil server with an empty ledger, which gets this test's spans and judges its calls."""
    marker = request.node.get_closest_marker("counterfoil")
    with Server(tmp_path_factory.mktemp("counterfoil"), marker.kwargs if marker else None) as server:
        for name, value in server.env.items():
            monkeypatch.setenv(name, value)
        monkeypatch.setattr(_state, "client", None)
        receiver = _state.exporter.server if _state.exporter else None
        if _state.exporter:
            _state.exporter.discard()  # Those are other tests' spans.
        instrument()
        yield server
        if _state.exporter:
            _state.exporter.discard()
            _state.exporter.server = receiver
