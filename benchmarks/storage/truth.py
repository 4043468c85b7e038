"""What the stored forms are asked, and the exact answers that they are marked against."""

from collections.abc import Sequence
from typing import Protocol

import msgspec
import numpy as np
from msgspec.structs import replace

from edge_ne.benchmarks.paper.knowledge_graph import KnowledgeGraph
from edge_ne.benchmarks.paper.truth import Truth
from edge_ne.benchmarks.storage.counting import Index
from edge_ne.trainer.core.arrays import Floats, Ints, Mask
from edge_ne.trainer.discovery.rules import Rule
from edge_ne.trainer.embedding.decoders import THETA

_SAMPLED = 100


class Marks(msgspec.Struct, frozen=True):
    """The paper's measures, and the F1 of `follows`. Each is None if there is no pair to take it over."""

    precision: float | None = None
    recall: float | None = None
    f1: float | None = None
    r: float | None = None
    follows_f1: float | None = None


def _marks(claimed: Mask, valid: Mask, r: float | None) -> Marks:
    hits, claims, wanted = int((claimed & valid).sum()), int(claimed.sum()), int(valid.sum())
    precision = hits / claims if claims else None
    return (
        Marks(precision, hits / wanted, 2 * hits / (claims + wanted), r) if wanted else Marks(precision, r=r)
    )


class Exam(Protocol):
    """`bodies` and `heads` are the pairs asked about, as places in the stream's names."""

    bodies: Ints
    heads: Ints
    valid: Mask

    def mark(self, claimed: Mask, ticks: Floats, follows: Mask | None = None) -> Marks: ...


class GraphExam:
    """The paper's own pairs, at every lag."""

    def __init__(self, graph: KnowledgeGraph, names: Sequence[str]) -> None:
        recurring, row_of = graph.recurring(), {name: row for row, name in enumerate(names)}
        self._truth = Truth(recurring)
        rows = np.array([row_of[name] for name in recurring.names()], np.int64)
        self.bodies, self.heads = rows[self._truth.bodies], rows[self._truth.heads]
        self.valid = self._truth.valid()

    def mark(self, claimed: Mask, ticks: Floats, follows: Mask | None = None) -> Marks:
        return _marks(claimed, self.valid, self._truth.ratio(ticks) if self.valid.any() else None)


class LogExam:
    """Up to 100 pairs that are rules and 100 drawn at random, at lags 2% apart.

    A real log may have hardly any pair that is valid by the paper's test, so r is also taken over the rules.
    `follows` is right for the pairs that are rules.
    """

    def __init__(self, index: Index, names: Sequence[str], rules: Sequence[Rule]) -> None:
        self._index = index
        random, row_of = np.random.default_rng(0), {name: row for row, name in enumerate(names)}
        ruled = [(row_of[rules[at].body], row_of[rules[at].head]) for at in random.permutation(len(rules))]
        recurring = np.flatnonzero(index.counts >= 2)
        drawn = random.choice(recurring, (_SAMPLED * (len(recurring) > 1), 2)).tolist()
        pairs = dict.fromkeys([*ruled[:_SAMPLED], *((body, head) for body, head in drawn if body != head)])
        self.bodies, self.heads = np.array(list(pairs), np.int64).reshape(-1, 2).T.copy()
        self._is_rule = np.array([pair in set(ruled) for pair in pairs], bool)
        self._best = np.array([index.best_support(*pair) for pair in pairs], np.int64)
        self.valid = 2 * self._best > THETA * (index.counts[self.bodies] + index.counts[self.heads])
        self._timed = np.flatnonzero(
            (self.valid | (np.arange(len(pairs)) < len(ruled[:_SAMPLED]))) & (self._best > 0)
        )

    def mark(self, claimed: Mask, ticks: Floats, follows: Mask | None = None) -> Marks:
        shares = [
            0
            if np.isnan(ticks[at])
            else self._index.support(self.bodies[at], self.heads[at], np.array([round(ticks[at])]))
            / self._best[at]
            for at in self._timed
        ]
        # A lag between two of those counted can do a little better than either.
        marks = _marks(claimed, self.valid, float(np.minimum(shares, 1).mean()) if shares else None)
        return (
            marks if follows is None else replace(marks, follows_f1=_marks(follows, self._is_rule, None).f1)
        )
