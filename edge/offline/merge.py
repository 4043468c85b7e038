"""`merge`: several state folders into one."""

from collections.abc import Sequence
from pathlib import Path

import msgspec

from edge_ne.edge.config import Config
from edge_ne.edge.engine.commands import SwitchModel
from edge_ne.edge.engine.engine import Engine
from edge_ne.edge.engine.merging import add_states
from edge_ne.edge.engine.state import State
from edge_ne.edge.offline.logs import Progress
from edge_ne.edge.offline.train import find_rules
from edge_ne.edge.storage.models import write_overlap
from edge_ne.edge.storage.opening import start_engine
from edge_ne.edge.storage.recorder import Recorder
from edge_ne.edge.storage.store import Store
from edge_ne.trainer.core.errors import EdgeNeError
from edge_ne.trainer.memory.duplicates import refusing_duplicates


class Merged(msgspec.Struct):
    """`added` is the events that were new to the state. `notes` tell of what was left out."""

    added: int
    events: int
    types: int
    rules: int
    notes: list[str]


def merge(sources: Sequence[Path], folder: Path, config: Config, progress: Progress) -> Merged:
    """Add all of the sources to the state in `folder` or, after an error, none."""
    parts = {source: _read(source) for source in sources}
    with Store(folder, write=True) as store:
        state = store.open_state(config)
        if (
            not (state.knowledge.events or config.timezone)
            and len(zones := {each.site.timezone for each in parts.values()}) == 1
        ):
            state.site.timezone = zones.pop() or "UTC"
        with refusing_duplicates(state.knowledge):
            before, notes = state.knowledge.events, add_states(state, folder, parts)
        engine = start_engine(state, state.completing(config), store.models)
        _renew_overlap(store, engine)
        find_rules(engine, progress)
        Recorder(store, engine).write(engine.take())
    events = state.knowledge.events
    return Merged(events - before, events, engine.types, len(state.rules), notes)


def _read(folder: Path) -> State:
    with Store(folder) as store:
        if (state := store.load()) is None:
            raise EdgeNeError(f"nothing has been learned in {folder} yet: leave it out")
    return state


def _renew_overlap(store: Store, engine: Engine) -> None:
    """The state's model may include some of what has just been added."""
    knowledge, installed = engine.state.knowledge, engine.state.site.model
    if not knowledge.model or not installed:
        return
    try:
        overlap = knowledge.find_overlap(knowledge.model)
    except EdgeNeError:
        raise EdgeNeError(
            f"the model in {store.folder} is too old to be told apart from these states: merge into a new one"
        ) from None
    installed = msgspec.structs.replace(installed, overlap=write_overlap(store.models, overlap))
    engine.obey(SwitchModel(installed, knowledge.model, overlap, engine.scorer, back=True))
