"""The owner's corrections: mute, pin and forget."""

import time
from pathlib import Path

from edge_ne.edge.config import Config
from edge_ne.edge.engine.commands import Action, Correction
from edge_ne.edge.engine.engine import Engine
from edge_ne.edge.engine.unheard import unknown_type
from edge_ne.edge.storage.database import BusyError
from edge_ne.edge.storage.recorder import Recorder
from edge_ne.edge.storage.store import Store, read_state
from edge_ne.trainer.core.errors import EdgeNeError
from edge_ne.trainer.discovery.rules import rule_id
from edge_ne.trainer.embedding.scorer import NumpyScorer

_PATIENCE = 15  # seconds


def _obey_queued(store: Store) -> None:
    if state := store.load():
        scorer = NumpyScorer(state.knowledge.settings, state.knowledge.omega)
        Recorder(store, Engine(state, state.completing(Config()), scorer, None)).obey_queued()


def control(folder: Path, action: Action, target: str, head: str | None = None) -> str:
    """Apply an action to a rule or a type, through the daemon if one is running. Gives what it applied to."""
    state = read_state(folder)
    id_ = target if head is None else rule_id(target, head)
    rule = next((rule for rule in state.rules if rule.id == id_), None)
    if rule and rule.manual and action == "forget":
        raise EdgeNeError("that rule is written in the config: remove it there")
    if (
        not rule
        and id_ not in state.knowledge
        and id_ not in state.site.controls.muted | state.site.controls.pinned
    ):
        cause = f"there is no rule from {target!r} to {head!r}"
        if head is None:
            cause = f"that is no rule's id, and {unknown_type(target, state.knowledge.names())}"
        raise EdgeNeError(cause)
    with Store(folder) as store:
        store.change("commands", {None: Correction(action, id_)})
        deadline = time.monotonic() + _PATIENCE
        while store.rows("commands", Correction):
            try:
                with Store(folder, write=True) as writer:
                    _obey_queued(writer)
            except BusyError:
                if time.monotonic() > deadline:
                    raise EdgeNeError("the state is busy; the change is queued for the daemon") from None
                time.sleep(0.1)
    return f"the rule {rule.body} → {rule.head}" if rule else target
