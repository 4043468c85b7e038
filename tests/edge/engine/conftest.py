import pytest

from edge_ne.edge.watches import kinds


@pytest.fixture
def add_kind(monkeypatch):
    return lambda kind: monkeypatch.setattr("edge_ne.edge.config.KINDS", [*kinds.KINDS, kind])
