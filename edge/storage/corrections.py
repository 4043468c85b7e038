"""The owner's commands, from outside the daemon."""

import time
from pathlib import Path

from edge_ne.edge.engine.commands import Action, Correction
from edge_ne.edge.engine.engine import Engine
from edge_ne.edge.engine.overview import overview
from edge_ne.edge.engine.state import State
from edge_ne.edge.engine.unheard import unknown_type
from edge_ne.edge.notify.incidents import Incident, closed_incidents, open_incidents
from edge_ne.edge.storage.database import BusyError
from edge_ne.edge.storage.recorder import Recorder
from edge_ne.edge.storage.store import Store, read_state
from edge_ne.trainer.core.errors import EdgeNeError
from edge_ne.trainer.core.names import parse_name
from edge_ne.trainer.core.settings import MAX_DURATION
from edge_ne.trainer.discovery.rules import rule_id
from edge_ne.trainer.embedding.scorer import NumpyScorer

_PATIENCE = 15  # seconds


def idle_engine(state: State) -> Engine:
    """An engine for a state that no daemon is running on."""
    scorer = NumpyScorer(state.knowledge.settings, state.knowledge.omega)
    return Engine(state, state.last_config(), scorer, None)


def send(folder: Path, correction: Correction) -> None:
    """Have it obeyed, by the daemon if one is running."""
    with Store(folder) as store:
        if store.is_a_copy:
            raise EdgeNeError(f"cannot change the state in {folder}: make it writable for this user")
        store.add("commands", [correction])
        deadline = time.monotonic() + _PATIENCE
        while store.rows("commands", Correction):
            try:
                with Store(folder, write=True) as writer:
                    _obey_queued(writer)
            except BusyError:
                if time.monotonic() > deadline:
                    raise EdgeNeError("the state is busy; the change is queued for the daemon") from None
                time.sleep(0.1)


def _obey_queued(store: Store) -> None:
    if (state := store.load()) is None:
        raise EdgeNeError(f"nothing has been learned in {store.folder} yet")
    engine = idle_engine(state)
    recorder = Recorder(store, engine)
    recorder.obey_queued()
    if engine.has_orders:
        engine.adopt(engine.training_job(thorough=True).run())
        recorder.write(engine.take())


def list_incidents(folder: Path, *, closed: bool = False) -> list[Incident]:
    with Store(folder) as store:
        ledger = store.ledger("incidents", "closed incidents")
    found = [row.incident for row in open_incidents(ledger).values()]
    found += closed_incidents(ledger).values() if closed else ()
    return sorted(found, key=lambda incident: incident.opened)


def answer_incident(folder: Path, action: Action, start: str, length: float = 0) -> str:
    """Apply an action to the open incident whose id has this start, and give that id."""
    start = start.strip().lower()
    found = [each for each in list_incidents(folder, closed=True) if start and each.id.startswith(start)]
    ids = [each.id for each in found if each.state == "open"]
    if len(ids) != 1:
        cause = "fits several incidents" if ids else "has closed" if found else "is no incident's id"
        raise EdgeNeError(f"{start!r} {cause}: `edge-ne incidents` lists the open ones")
    if length > MAX_DURATION:
        raise EdgeNeError("a snooze must be under 100 years")
    now = time.time()
    send(folder, Correction(action, ids[0], now, now + length))
    return ids[0]


def control(folder: Path, action: Action, target: str, head: str | None = None) -> str:
    """Apply an action to a watch, a type or a thing, and give what it applied to."""
    state = read_state(folder)
    id_ = target if head is None else rule_id(target, head)
    rule = next((rule for rule in state.rules if rule.id == id_), None)
    if rule and rule.manual and action == "forget":
        raise EdgeNeError("that rule is written in the config: remove it there")
    known = state.site.controls.muted | state.site.controls.pinned
    if not rule and id_ not in state.knowledge:
        if types := [name for name in state.knowledge.names() if parse_name(name).signal == id_]:
            for name in types:
                send(folder, Correction(action, name))
            return " and ".join(types)
        for thing in overview(idle_engine(state).watching):
            known |= {thing.thing, *(watch.id for watch in thing.watches)}
    if not rule and id_ not in state.knowledge and id_ not in known:
        cause = f"there is no rule from {target!r} to {head!r}"
        if head is None:
            cause = f"that is no rule's id, and {unknown_type(target, state.knowledge.names())}"
        raise EdgeNeError(cause)
    send(folder, Correction(action, id_))
    return f"the rule {rule.body} → {rule.head}" if rule else target
