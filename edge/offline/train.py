"""Learning from files into a state."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import msgspec

from edge_ne.edge.config import Config
from edge_ne.edge.engine.engine import Engine
from edge_ne.edge.engine.unheard import warn_of_unheard
from edge_ne.edge.engine.watch_books import gauges_of
from edge_ne.edge.offline.logs import LogReader, Progress, counted
from edge_ne.edge.storage.opening import start_engine
from edge_ne.edge.storage.recorder import Recorder
from edge_ne.edge.storage.store import Store
from edge_ne.firmware_bridge.files.options import FileOptions


class Trained(msgspec.Struct):
    """`learned` and `repeats` are of these files. The rest are the state's totals."""

    learned: int
    repeats: int
    events: int
    types: int
    rules: int
    rejected: int


def find_rules(engine: Engine, progress: Progress) -> None:
    """Bring the rules, routines and watches up to date with all that has been learned."""
    engine.adopt(engine.study(thorough=True).run(lambda *steps: progress("Finding rules", *steps)))


def train(
    paths: Sequence[Path],
    folder: Path,
    config: Config,
    options: FileOptions,
    progress: Progress,
    finish: Callable[[Path, Engine], None] | None = None,
) -> Trained:
    """Learn all of the files or, after an error, none. `finish` may install a model."""
    with Store(folder, write=True) as store:
        state = store.open_state(config)
        engine = start_engine(state, state.completing(config), store.models)
        read_before = [file for origin in state.knowledge.origins for file in origin.files]
        zone = engine.config.zone if state.site.timezone else options.zone
        reader = LogReader(replace(options, zone=zone, gauges=gauges_of(state.ledger)), read_before)
        events = reader.read(paths, progress)
        learned = engine.learn(counted(events, "Learning", progress))
        engine.note_files(reader.files)
        engine.note_rejected(reader.bad_rows)
        find_rules(engine, progress)
        if finish:
            finish(store.models, engine)
        recorder = Recorder(store, engine)
        recorder.write(engine.take())
        recorder.obey_queued()
    warn_of_unheard(state.site.manual, state.knowledge.names())
    return Trained(
        learned, len(events) - learned, state.knowledge.events, engine.types, len(state.rules), state.rejected
    )
