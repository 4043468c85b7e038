"""What teacher and student are trained on: tuples as sentences and as bare names, and table rows."""

import random
from collections import Counter
from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from edge_ne.trainer.core.arrays import Floats
from edge_ne.trainer.tacolm.labels import soft_target
from edge_ne.trainer.tacolm.surveys import read_surveys
from edge_ne.trainer.tacolm.tables import SITE_EVENTS, Row, read_table
from edge_ne.trainer.tacolm.tuples import TemporalTuple, read_tuples

_TABLE_SHARE, _BARE_NAME_SHARE = 0.3, 0.1
_DIMENSION_SHARES = {
    "hour_of_day": 0.1,
    "time_of_day": 0.26,
    "weekday": 0.04,
    "month": 0.05,
    "season": 0.09,
    "duration": 0.28,
    "frequency": 0.2,
    "upper_bound": 0.05,
    "hierarchy": 0.03,
}
# Hours are what a device uses most, and only tables teach them.
_TABLE_DIMENSION_SHARES = {"hour_of_day": 14, "duration": 4, "frequency": 2}
_RARITY_POWER, _HEAVIEST_LABEL = 0.7, 6.0


class Example(NamedTuple):
    words: Sequence[str]
    verb_index: int
    dimension: str
    target: Floats
    label: str | None = None
    """None for a table's row, which has a distribution and no single value."""


def label_weights(tuples: Sequence[TemporalTuple]) -> list[float]:
    """How often to draw each tuple. Rare labels weigh more, since writers seldom state the obvious."""
    counts = Counter((mined.dimension, mined.label) for mined in tuples)
    weights: dict[tuple[str, str], float] = {}
    for dimension in {dimension for dimension, _ in counts}:
        own = {key: count for key, count in counts.items() if key[0] == dimension}
        mean = sum(own.values()) / len(own)
        raw = {key: min((mean / count) ** _RARITY_POWER, _HEAVIEST_LABEL) for key, count in own.items()}
        total = sum(raw[key] * count for key, count in own.items())
        weights |= {key: _DIMENSION_SHARES[dimension] * weight / total for key, weight in raw.items()}
    return [weights[mined.dimension, mined.label] for mined in tuples]


class Curriculum:
    """An endless seeded supply of examples. Held-out tuples are never among them."""

    def __init__(self, tuples: Sequence[TemporalTuple], rows: Sequence[Row]) -> None:
        self.tuples = [mined for mined in tuples if not mined.held_out]
        self.held_out = [mined for mined in tuples if mined.held_out]
        self.rows = rows
        self._tuple_weights = list(accumulate(label_weights(self.tuples)))
        self._row_weights = list(accumulate(min(len(row.names), 8) for row in rows))

    @classmethod
    def read(cls, tuples: Path, surveys: Path | None = None, tables: Sequence[Path] = ()) -> "Curriculum":
        rows = [row for table in (SITE_EVENTS, *tables) for row in read_table(table)]
        return cls(read_tuples(tuples), rows + (read_surveys(surveys) if surveys else []))

    def draw_tuple(self, rng: random.Random) -> TemporalTuple:
        return rng.choices(self.tuples, cum_weights=self._tuple_weights)[0]

    def draw_table_name(self, rng: random.Random) -> tuple[list[str], dict[str, Floats]]:
        return rng.choices(self.rows, cum_weights=self._row_weights)[0].draw(rng)

    def draw(self, rng: random.Random) -> Example:
        kind = rng.random()
        if kind < _TABLE_SHARE:
            name, targets = self.draw_table_name(rng)
            [dimension] = rng.choices(list(targets), [_TABLE_DIMENSION_SHARES.get(key, 1) for key in targets])
            return Example(name, 0, dimension, targets[dimension])
        mined = self.draw_tuple(rng)
        bare = kind < _TABLE_SHARE + _BARE_NAME_SHARE and mined.name
        words, verb_index = (mined.name.split(), 0) if bare else (mined.words, mined.verb_index)
        return Example(
            words, verb_index, mined.dimension, soft_target(mined.dimension, mined.label), mined.label
        )
