"""What `query` reads from."""

from pathlib import Path

from edge_ne.edge.engine.queries import Tabled
from edge_ne.edge.storage.store import read_state
from edge_ne.trainer.core.errors import EdgeNeError
from edge_ne.trainer.discovery.rules import Rule


def open_source(state: Path | None, model: Path | None) -> tuple[Tabled, list[Rule], list[str]]:
    """A state folder's table or a model file's, with its rules and its types."""
    if state and not model:
        stored = read_state(state)
        return stored.knowledge, stored.rules, stored.knowledge.names()
    if state or not model:
        raise EdgeNeError("give either --state DIR or --model FILE")
    from edge_ne.export.model import load_model

    loaded = load_model(model)
    return loaded, list(loaded.rules), list(loaded.rows)
