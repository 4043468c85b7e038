"""What the storage benchmark is run on: a user's log, a knowledge graph or a simulation, as arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from edge_ne.benchmarks.paper.knowledge_graph import KnowledgeGraph
from edge_ne.trainer.core.arrays import Ints, Mask
from edge_ne.trainer.core.errors import EdgeNeError
from edge_ne.trainer.core.events import Event
from edge_ne.trainer.core.settings import Settings
from edge_ne.trainer.core.timetext import DAY
from edge_ne.trainer.memory.knowledge import Knowledge
from edge_ne.trainer.memory.occurrences import key_hash

EVENTS_A_DAY = 20
MOST_SIMULATED = 50_000_000

_START_MS = 1_704_067_200_000


@dataclass(frozen=True)
class Stream:
    """Events in order of time.

    Attributes:
        rows: Each event's place in `names`.
        times: In milliseconds.
        keys: A number for each event's key, or 0 for none.
        triples: The subject, relation and object of each type, if it is a knowledge graph.
    """

    label: str
    settings: Settings
    names: list[str]
    rows: Ints
    times: Ints
    keys: Ints
    triples: Ints | None = None

    @property
    def ticks(self) -> Ints:
        return (self.times - int(self.times[0])) // round(1000 * self.settings.tick)

    def learned(self, keep: int) -> Knowledge:
        knowledge, hashes = (
            Knowledge(self.settings, keep=keep),
            [0, *map(key_hash, map(str, range(self.keys.max())))],
        )
        keys = np.array(hashes)[self.keys]
        order = np.lexsort([keys, self.times, self.rows])
        for name, own in zip(self.names, np.split(order, np.bincount(self.rows).cumsum()[:-1]), strict=True):
            knowledge.learn_in_order(name, self.times[own], keys[own])
        return knowledge

    def as_csv(self) -> bytes:
        lines = zip(self.times.tolist(), self.rows.tolist(), self.keys.tolist(), strict=True)
        return "".join(f"{time / 1000},{self.names[row]},{key or ''}\n" for time, row, key in lines).encode()

    def earliest(self, share: float) -> "Stream":
        return self._only(np.arange(len(self.rows)) < share * len(self.rows))

    def _only(self, kept: Mask) -> "Stream":
        types, rows = np.unique(self.rows[kept], return_inverse=True)
        return replace(
            self,
            names=[self.names[row] for row in types.tolist()],
            rows=rows,
            times=self.times[kept],
            keys=self.keys[kept],
            triples=None if self.triples is None else self.triples[types],
        )


def from_events(label: str, settings: Settings, events: Sequence[Event]) -> Stream:
    """`events` are in order of time."""
    names = sorted({event.name for event in events})
    row_of = {name: row for row, name in enumerate(names)}
    key_of: dict[str | None, int] = {None: 0}
    rows = np.array([row_of[event.name] for event in events])
    times = np.array([round(1000 * (event.time or 0)) for event in events])
    keys = np.array([key_of.setdefault(event.key, len(key_of)) for event in events])
    return Stream(label, settings, names, rows, times, keys)


def from_graph(graph: KnowledgeGraph, dim: int) -> Stream:
    stream = from_events(graph.folder.resolve().name, graph.settings(dim), list(graph.events()))
    row_of = {name: row for row, name in enumerate(graph.names())}
    return replace(stream, triples=graph.triples[[row_of[name] for name in stream.names]])


def simulated(settings: Settings, types: int, days: int) -> Stream:
    """Pairs of busy types. Each head answers 60 to 100% of its bodies, at a lag of its own ± 2%."""
    if types * days * EVENTS_A_DAY > MOST_SIMULATED:
        raise EdgeNeError(f"that is over {MOST_SIMULATED:,} simulated events: lower --types or --days")
    random, count = np.random.default_rng(0), days * EVENTS_A_DAY
    times = random.uniform(0, days * DAY, (types, count))
    for head in range(1, types, 2):
        lag = settings.max_lag * 10 ** random.uniform(-2.5, -0.5)
        answers = random.random(count) < random.uniform(0.6, 1)
        times[head, answers] = (times[head - 1] + lag * random.normal(1, 0.02, count))[answers]
    order = times.argsort(axis=None)
    names = [f"line{row // 2:04}/{'done' if row % 2 else 'start'}" for row in range(types)]
    millis = _START_MS + (1000 * times.ravel()[order]).astype(np.int64)
    return Stream("a busy site, simulated", settings, names, order // count, millis, np.zeros_like(millis))
