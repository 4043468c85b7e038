"""Whether one type follows another, and the paper's detection and query, for pairs of names."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Protocol

import msgspec
import numpy as np

from edge_ne.trainer.core.arrays import Floats
from edge_ne.trainer.core.settings import Settings
from edge_ne.trainer.discovery.rules import Rule
from edge_ne.trainer.embedding.decoders import following, follows, query_rows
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
        follows: Whether the head comes after the body clearly more often than by chance.
        follow_score: How clearly, in standard deviations. None if a type is unknown.
        follow_lag: Seconds after the body at which it does so most. None if a type is unknown.
    """

    body: str
    head: str
    valid: bool
    score: float | None
    lag: float | None
    rule: str | None
    follows: bool = False
    follow_score: float | None = None
    follow_lag: float | None = None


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
        table = source.table(list(rows))
        verdicts = query_rows(scorer, table, bodies, heads).listed()
        scores, lags = following(scorer, table.sums[bodies], table.sums[heads])
        after = follows(source.settings, scores, table.counts[bodies], table.counts[heads]) & (
            bodies != heads
        )
        leads = zip(
            after.tolist(), scores.astype(float).round(3).tolist(), lags.round(3).tolist(), strict=True
        )
        for pair, (valid, score, lag), lead in zip(tile, verdicts, leads, strict=True):
            if score is None or lag is None:
                yield Answer(*pair, valid, None, None, ids.get(pair))
            else:
                yield Answer(*pair, valid, round(score, 6), round(lag, 3), ids.get(pair), *lead)


def followers(
    source: Tabled, scorer: Scorer, rules: Sequence[Rule], body: str, names: Iterable[str]
) -> list[Answer]:
    """The heads of a type's rules in their order, then those that only the vectors show, clearest first."""
    ruled = {head: rule.id for rule in reversed(rules) if rule.body == body for head in rule.names[1:]}
    place = {rule.id: index for index, rule in enumerate(rules)}
    found = (
        msgspec.structs.replace(each, rule=ruled.get(each.head))
        for each in answer(source, scorer, (), ((body, head) for head in {**dict.fromkeys(names), **ruled}))
        if each.follows or each.head in ruled
    )
    return sorted(found, key=lambda each: (place.get(each.rule or "", len(place)), -(each.follow_score or 0)))
