"""Temporal knowledge graphs in their usual public layout, as events.

A folder holds any of train.txt, valid.txt and test.txt, whose lines start with the numbers of a subject,
a relation and an object, and a time. entity2id.txt and relation2id.txt may give the numbers names.
Each (subject, relation, object) is one event type.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import permutations
from pathlib import Path

import numpy as np

from edge_ne.trainer.core.arrays import Ints
from edge_ne.trainer.core.errors import EdgeNeError
from edge_ne.trainer.core.events import Event
from edge_ne.trainer.core.settings import Settings
from edge_ne.trainer.core.timetext import DAY
from edge_ne.trainer.embedding.spectrum import Spectrum
from edge_ne.trainer.embedding.table import Table

SPLITS = "train.txt", "valid.txt", "test.txt"
MAX_TICKS = 10_000

_START = 1_388_534_400  # The files give no date, so their first tick is put at 2014-01-01.


@dataclass(frozen=True)
class KnowledgeGraph:
    """All splits together. A tick is the step between time stamps, and is taken to be a day.

    Attributes:
        triples: The subject, relation and object of each type.
        rows: The type of each event, ascending.
        ticks: The time of each event from the first, ascending within a type.
        span: The number of time points, the paper's T_a.
    """

    folder: Path
    triples: Ints
    rows: Ints
    ticks: Ints
    span: int

    @cached_property
    def counts(self) -> Ints:
        return np.bincount(self.rows)

    def settings(self, dim: int = 400) -> Settings:
        """Those of `train --tick 1d --max-lag 365d`, with a longer lag only for a longer data set."""
        return Settings(tick=DAY, max_lag=max(365, self.span) * DAY, dim=dim)

    def table(self, spectrum: Spectrum) -> Table:
        sums = spectrum.sums(self.ticks * (1000 * DAY), self.rows, len(self.triples))
        return Table(sums, self.counts.astype(np.float64))

    def names(self) -> list[str]:
        """`subject|relation|object` for each type, in words where the folder has them."""
        entities, relations = (_labels(self.folder / f"{kind}2id.txt") for kind in ("entity", "relation"))
        return [
            f"{entities.get(who, who)}|{relations.get(does, does)}|{entities.get(whom, whom)}"
            for who, does, whom in self.triples.tolist()
        ]

    def events(self) -> Iterator[Event]:
        """In order of time."""
        names, order = self.names(), self.ticks.argsort(kind="stable")
        for row, tick in zip(self.rows[order].tolist(), self.ticks[order].tolist(), strict=True):
            yield Event(names[row], float(_START + tick * DAY))

    def recurring(self) -> "KnowledgeGraph":
        """Without the types seen only once, which are in none of the `pairs`."""
        kept = self.counts >= 2
        events = kept[self.rows]
        rows = (kept.cumsum() - 1)[self.rows[events]]
        return replace(self, triples=self.triples[kept], rows=rows, ticks=self.ticks[events])

    def pairs(self) -> tuple[Ints, Ints]:
        """The paper's queries: ordered pairs of types seen at least twice, between the same two entities."""
        groups = defaultdict(list)
        recurring = np.flatnonzero(self.counts >= 2)
        for row, (subject, _, other) in zip(
            recurring.tolist(), self.triples[recurring].tolist(), strict=True
        ):
            groups[min(subject, other), max(subject, other)].append(row)
        pairs = [pair for rows in groups.values() for pair in permutations(rows, 2)]
        bodies, heads = np.array(pairs, np.int64).reshape(-1, 2).T.copy()
        return bodies, heads


def read_graph(folder: Path) -> KnowledgeGraph:
    files = [folder / name for name in SPLITS if (folder / name).is_file() and (folder / name).stat().st_size]
    if not files:
        raise EdgeNeError(f"{folder} is not a knowledge graph: it has no facts in {', '.join(SPLITS)}")
    facts = np.concatenate([_facts(file) for file in files])
    elapsed = facts[:, 3] - facts[:, 3].min()
    ticks = elapsed // max(1, np.gcd.reduce(elapsed))
    if not 2 <= (span := int(ticks.max()) + 1) <= MAX_TICKS:
        raise EdgeNeError(f"{folder} must span from 2 to {MAX_TICKS:,} time steps, not {span:,}")
    order = np.lexsort([ticks, *facts[:, 2::-1].T])
    triples, ticks = facts[order, :3], ticks[order]
    new_type = np.r_[True, (triples[1:] != triples[:-1]).any(axis=1)]
    distinct = new_type | np.r_[True, ticks[1:] != ticks[:-1]]
    return KnowledgeGraph(folder, triples[new_type], (new_type.cumsum() - 1)[distinct], ticks[distinct], span)


def _facts(file: Path) -> Ints:
    try:
        return np.loadtxt(file, np.int64, usecols=range(4), ndmin=2, encoding="utf-8")
    except ValueError as error:
        raise EdgeNeError(f"each line of {file} must start with four whole numbers: {error}") from None


def _labels(file: Path) -> dict[int, str]:
    lines = file.read_text(encoding="utf-8", errors="replace").splitlines() if file.is_file() else []
    fields = (line.split("\t") for line in lines)
    return {int(each[1]): each[0] for each in fields if len(each) > 1 and each[1].strip().isdecimal()}
