"""Adding states together.

A state is a set of origins, and of two copies of one origin the later holds the earlier. So a merge
keeps the latest copy of each, and neither order nor repetition changes what it counts. Different origins that
hold the same events are refused.
"""

from collections.abc import Iterable, Mapping
from itertools import combinations
from pathlib import Path

import numpy as np

from edge_ne.edge.engine.models import own_rules
from edge_ne.edge.engine.state import State
from edge_ne.edge.engine.watch_tables import levels_table
from edge_ne.trainer.core.errors import EdgeNeError
from edge_ne.trainer.discovery.confirm import MIN_SUPPORT
from edge_ne.trainer.memory.duplicates import Side, find_duplicates
from edge_ne.trainer.memory.knowledge import Knowledge
from edge_ne.trainer.memory.origin import Origin
from edge_ne.trainer.memory.outages import SITE


def add_states(state: State, folder: Path, parts: Mapping[Path, State]) -> list[str]:
    """Add these states to one that no engine holds yet, and give notes on what was left out."""
    knowledge, reference = state.knowledge, folder
    if not knowledge.events:
        reference = next(iter(parts))
        knowledge.take_settings(parts[reference].knowledge.settings)
    held = {source: _copies(each) for source, each in (*parts.items(), (folder, state))}
    for source, part in parts.items():
        _check_settings(part.knowledge, source, knowledge, reference)
        _add(state, part)
    notes = _drop_repeated_files(knowledge)
    _refuse_duplicates(knowledge, held)
    return notes + [note for source, part in parts.items() if (note := _model_note(source, part, knowledge))]


def closed_outages(knowledge: Knowledge) -> dict[str, list[tuple[int, int]]]:
    """The outages up to the newest event. One that is still going on must not void another site's future."""
    closed = {
        name: [(start, min(end, knowledge.newest)) for start, end in spans if start < knowledge.newest]
        for name, spans in knowledge.outages.spans.items()
    }
    return {name: spans for name, spans in closed.items() if spans}


def _check_settings(added: Knowledge, source: Path, knowledge: Knowledge, reference: Path) -> None:
    differences = added.settings.differences(knowledge.settings)
    if not differences and not np.allclose(
        added.spectrum.omega, knowledge.spectrum.omega, rtol=1e-12, atol=0
    ):
        differences = ["frequencies differ"]
    if differences:
        raise EdgeNeError(
            f"{source} was learned with other settings than {reference}: its {'; '.join(differences)}. "
            "Only states with equal settings add"
        )


def _add(state: State, part: State) -> None:
    knowledge, added = state.knowledge, part.knowledge
    for origin in added.origins:
        if origin.id == knowledge.own.id:
            if origin.sequence <= knowledge.own.sequence:
                continue
            knowledge.fork()
        if origin.sequence > knowledge.others.get(origin.id, Origin()).sequence:
            knowledge.others[origin.id] = origin
    knowledge.newest = max(knowledge.newest, added.newest)
    _add_outages(knowledge, added)
    for id_, time in added.forgotten_pairs.items():
        knowledge.forgotten_pairs[id_] = max(time, knowledge.forgotten_pairs.get(id_, time))
    # These are only where discovery starts from. It counts each again, on all of the events.
    rules = sorted((*state.learned, *own_rules(part)), key=lambda rule: rule.bodies)
    voids = knowledge.forgotten_pairs
    state.learned = list(
        {
            rule.id: rule for rule in rules if rule.id not in voids or 1000 * rule.since >= voids[rule.id]
        }.values()
    )
    state.sources = part.sources | state.sources
    levels, theirs = levels_table(state.ledger), levels_table(part.ledger)
    levels.update({field: each for field, each in theirs.items() if field not in levels and not each.brought})


def _add_outages(knowledge: Knowledge, added: Knowledge) -> None:
    """When one site was down, only its own types may have been missed."""
    outages, spans = closed_outages(added), knowledge.outages.spans
    for name in added.names():
        missed = [*outages.get(SITE, ()), *outages.get(name, ())]
        if missed and added.events_of(name) >= MIN_SUPPORT:
            spans[name] = _joined([*spans.get(name, ()), *missed])


def _joined(spans: Iterable[tuple[int, int]]) -> list[tuple[int, int]]:
    """
    >>> _joined([(5, 9), (1, 2), (6, 7), (9, 12)])
    [(1, 2), (5, 12)]
    """
    joined: list[tuple[int, int]] = []
    for start, end in sorted(spans):
        if joined and start <= joined[-1][1]:
            joined[-1] = joined[-1][0], max(end, joined[-1][1])
        else:
            joined.append((start, end))
    return joined


def _drop_repeated_files(knowledge: Knowledge) -> list[str]:
    """Keep one of the origins that are the same files read in separate states."""
    notes: list[str] = []
    readers: dict[str, list[Origin]] = {}
    for origin in knowledge.origins:
        rivals = [
            (file, other)
            for file in origin.files
            for other in readers.get(file.sha256, ())
            if file.events and not other.histories.keys().isdisjoint(origin.histories)
        ]
        if not rivals:
            for file in origin.files:
                readers.setdefault(file.sha256, []).append(origin)
        elif any(_content(origin) == _content(other) for _, other in rivals):
            del knowledge.others[origin.id]
            names = ", ".join(file.name for file in origin.files)
            notes.append(f"More than one state has learned {names}, which counts once.")
        else:
            raise EdgeNeError(
                f"two of the states have each learned the file {rivals[0][0].name}, mixed with other "
                "events or read in another way, so it would count twice: leave one state out, or train it "
                "again without that file"
            )
    return notes


def _copies(state: State) -> set[tuple[str, int]]:
    return {(origin.id, origin.sequence) for origin in state.knowledge.origins}


def _refuse_duplicates(knowledge: Knowledge, held: Mapping[Path, set[tuple[str, int]]]) -> None:
    """`held` has the origins of each folder. Two that have shared a folder were compared when they met."""
    origins = [origin for origin in knowledge.origins if origin.sequence]
    sides = [
        ([path for path in held if (origin.id, origin.sequence) in held[path]], Side.of(origin, knowledge))
        for origin in (origins if len(origins) > 1 else ())
    ]
    for (folders, side), (other_folders, other) in combinations(sides, 2):
        if set(folders).isdisjoint(other_folders) and (
            found := find_duplicates(side, other, knowledge.settings)
        ):
            raise EdgeNeError(
                f"{folders[0]} and {other_folders[0]} overlap: each has learned {found}, which would count "
                "twice. Leave one out, `forget` those types in one, or train one state on all of the logs"
            )


def _content(origin: Origin) -> object:
    return {name: (history.events, history.newest) for name, history in origin.histories.items()}


def _model_note(source: Path, part: State, knowledge: Knowledge) -> str | None:
    if (model := part.knowledge.model) is None:
        return None
    held = knowledge.sequences
    twins = {id_ for each, id_ in model.fingerprints.items() if each in knowledge.fingerprints}
    lacking = sum(
        max(count - held.get(id_, 0), 0) for id_, count in model.sequences.items() if id_ not in twins
    )
    if not lacking:
        return None
    return (
        f"The model in {source} includes {lacking:,} events that none of these states holds. Models are not "
        "merged: add the state that it was exported from."
    )
