"""What a smaller table costs, as its agreement with the full one.

Nearly all pairs are plainly unrelated, and any table agrees on those. So the sample is the pairs that
matter: each of some bodies with its likeliest followers, and the pairs of the rules.
"""

from collections.abc import Callable, Sequence

import msgspec
import numpy as np

from edge_ne.export.precision import Precision
from edge_ne.export.quantise import quantise
from edge_ne.trainer.core.arrays import Ints, Mask
from edge_ne.trainer.discovery.rules import Rule
from edge_ne.trainer.embedding.decoders import query_rows
from edge_ne.trainer.embedding.scan import propose
from edge_ne.trainer.embedding.scorer import NumpyScorer
from edge_ne.trainer.embedding.table import Table

RowReader = Callable[[Sequence[str]], Table]

_BODIES = 128
_HEADS = 1024
_FOLLOWERS = 4
_RULES = 256
_ABOVE_NOISE = 6.0


class Agreement(msgspec.Struct, frozen=True):
    """A table's answers beside those of the full float32 one.

    Attributes:
        pairs: The size of the sample.
        verdicts: The share of it that is still answered, and with the same `valid`.
        lags: Of the pairs that have a clear lag, the share with the same one within a tenth or a tick.
        score_error: The mean difference in score. A type that was left out scores zero.
    """

    pairs: int
    verdicts: float
    lags: float
    score_error: float

    @property
    def merit(self) -> float:
        return self.verdicts + self.lags - self.score_error


class Sample:
    """Pairs among `names`, with the full table's answers."""

    def __init__(
        self, scorer: NumpyScorer, rows: RowReader, names: Sequence[str], rules: Sequence[Rule]
    ) -> None:
        drawn = [names[index] for index in np.random.default_rng(0).permutation(len(names))[:_HEADS]]
        ruled = [(rule.body, rule.head) for rule in rules[:_RULES]]
        self.names = list(dict.fromkeys([*drawn, *(name for pair in ruled for name in pair)]))
        self._scorer, self._table = scorer, rows(self.names)
        sums = self._table.sums
        clear = {
            (body, each.head): each.score > _ABOVE_NOISE
            for body, proposals in enumerate(propose(scorer, sums[:_BODIES], sums, _FOLLOWERS))
            for each in reversed(proposals)
            if each.head != body
        }
        clear |= {(self.names.index(body), self.names.index(head)): True for body, head in ruled}
        clear = clear or {(0, 0): True}
        self._pairs = np.array(list(clear), np.int64).T
        self._full = query_rows(scorer, self._table, *self._pairs)
        self._clear = (self._full.valid | list(clear.values())) & ~np.isnan(self._full.lags)

    def agreement(self, kept: Mask, dense: Mask, columns: Ints, precision: Precision) -> Agreement:
        """`kept` says of each of the sample's names whether the smaller table has it, and `dense` how."""
        settings, full = self._scorer.settings, self._full
        sums = np.ascontiguousarray(self._table.sums[:, columns])
        sums[dense] = quantise(sums[dense], precision)[:]
        sums[~kept] = 0
        scorer = NumpyScorer(settings, self._scorer.omega[columns])
        small = query_rows(scorer, Table(sums, self._table.counts), *self._pairs)
        leeway = np.maximum(0.1 * np.abs(full.lags), settings.tick)
        near = np.abs(small.lags - full.lags) <= 1.0001 * leeway
        return Agreement(
            pairs=len(near),
            verdicts=float(
                np.mean((small.valid == full.valid) & (np.isnan(small.scores) == np.isnan(full.scores)))
            ),
            lags=float(near[self._clear].mean()) if self._clear.any() else 1.0,
            score_error=float(np.abs(np.nan_to_num(small.scores) - np.nan_to_num(full.scores)).mean()),
        )
