"""The paper's detection and query, for pairs of names."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Protocol

import msgspec
import numpy as np

from edge_ne.trainer.core.arrays import Floats
from edge_ne.trainer.core.settings import Settings
from edge_ne.trainer.discovery.rules import Rule
from edge_ne.trainer.embedding.decoders import query_rows
from edge_ne.trainer.embedding.scorer import Scorer
from edge_ne.trainer.embedding.table import Table

_PAIRS_PER_TILE = 2000


class Answer(msgspec.Struct, frozen=True):
    """What the vectors say of a pair.

    Attributes:
        valid: Whether nearly every body has its head and nearly every head its body, at one lag.
        score: At most 1. None if a type is unknown.
        lag: Seconds, positive when the head comes later. None if a type is unknown.
        rule: The id of the confirmed rule from the body to the head, if there is one.
    """

    body: str
    head: str
    valid: bool
    score: float | None
    lag: float | None
    rule: str | None


class Tabled(Protocol):
    @property
    def settings(self) -> Settings: ...
    @property
    def omega(self) -> Floats: ...

    def table(self, names: Sequence[str]) -> Table: ...


def answer(
    source: Tabled, scorer: Scorer, rules: Iterable[Rule], pairs: Iterable[tuple[str, str]]
) -> Iterator[Answer]:
    ids = {(rule.body, rule.head): rule.id for rule in rules}
    pairs = iter(pairs)
    while tile := list(islice(pairs, _PAIRS_PER_TILE)):
        rows = {name: row for row, name in enumerate({name for pair in tile for name in pair})}
        bodies, heads = np.array([(rows[body], rows[head]) for body, head in tile]).T
        verdicts = query_rows(scorer, source.table(list(rows)), bodies, heads).listed()
        for (body, head), (valid, score, lag) in zip(tile, verdicts, strict=True):
            yield Answer(
                body, head, valid, score and round(score, 6), lag and round(lag, 3), ids.get((body, head))
            )
