"""Learning from files into a state."""

from collections.abc import Callable, Sequence
from pathlib import Path

import msgspec

from edge_ne.edge.config import Config
from edge_ne.edge.engine.state import State
from edge_ne.edge.offline.logs import LogReader, Progress, counted
from edge_ne.edge.storage.corrections import apply_pending
from edge_ne.edge.storage.store import Store
from edge_ne.export.runtime import open_scorer
from edge_ne.firmware_bridge.files.options import FileOptions
from edge_ne.trainer.discovery.search import discover


class Trained(msgspec.Struct):
    """`learned` and `repeats` are of these files. The rest are the state's totals."""

    learned: int
    repeats: int
    events: int
    types: int
    rules: int
    rejected: int


def find_rules(state: State, config: Config, progress: Progress) -> None:
    """Bring the state's rules and routines up to date with all that it has learned."""
    scorer = open_scorer(state.knowledge.settings, state.knowledge.omega, config.provider)
    state.site.provider = scorer.provider
    state.learned, state.site.routines = discover(
        state.knowledge,
        scorer,
        state.learned,
        config.zone,
        state.pinned,
        lambda *steps: progress("Finding rules", *steps),
    )


def train(
    paths: Sequence[Path],
    folder: Path,
    config: Config,
    options: FileOptions,
    progress: Progress,
    finish: Callable[[Store, State], None] | None = None,
) -> Trained:
    """Learn all of the files or, after an error, none. `finish` may change the state before it is stored."""
    with Store(folder, write=True) as store:
        state = store.open_state(config)
        knowledge = state.knowledge
        reader = LogReader(options, [file for origin in knowledge.origins for file in origin.files])
        events = reader.read(paths, progress)
        learned = sum(map(knowledge.learn, counted(events, "Learning", progress)))
        knowledge.own.files += reader.files
        state.rejected += reader.bad_rows
        if config.rule:
            state.site.manual = [rule.as_rule() for rule in config.rule]
        find_rules(state, config, progress)
        if finish:
            finish(store, state)
        store.checkpoint(state)
        apply_pending(store, state)
        totals = store.totals()
        return Trained(
            learned, len(events) - learned, totals.events, totals.types, len(state.rules), totals.rejected
        )
