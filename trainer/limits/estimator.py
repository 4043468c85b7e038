"""How rare a large value is. Every learned limit comes from here.

The largest cases are taken to exceed the next one by amounts that are exponential in the log (Hill, 1975).
The scale of that is known only roughly, so the estimate is averaged over all scales. With k cases of n above
a threshold, by S in all, a new case exceeds the threshold by more than x with the probability

    (k + 1) / (n + 1) · (1 + x / S) ^ -k

A sample that mixes two habits, such as a door that is mostly shut at once and sometimes left open, has a
huge S, which says nothing of what lies beyond its longest case. A new record has the probability 1 / (n + 1)
whatever the distribution, and beyond it the tail is taken to be no heavier than any that people have.

>>> seconds = np.random.default_rng(0).lognormal(2.5, 0.8, 300)
>>> tail = Tail.of(np.log(seconds), cases=300)
>>> round(seconds.max()), round(math.exp(tail.exceeded_with(0.001)))
(142, 250)
"""

import math
from typing import NamedTuple

import numpy as np

from edge_ne.trainer.core.arrays import Floats

PEAKS = 12
"""How many of the largest cases are fitted. More would bend the estimate towards the bulk of the sample."""

_FARTHEST = 300  # times the record's length. Its cases say nothing of what is rarer than that.
_HEAVIEST = 0.5  # The scale, in the log, beyond a long record. Any heavier, and the variance is infinite.


class Tail(NamedTuple):
    """`fitted` of `cases` logs lay above the `threshold`, by `excess` in all, and up to the `record`."""

    threshold: float
    record: float
    excess: float
    fitted: int
    cases: int

    @classmethod
    def of(cls, logs: Floats, cases: int) -> "Tail":
        """`logs` holds at least the largest of the `cases`, in any order. At most a quarter is fitted."""
        top = np.sort(logs)[::-1][: min(PEAKS, max(cases // 4, 1)) + 1].tolist()
        return cls(top[-1], top[0], sum(top) - len(top) * top[-1], max(len(top) - 1, 1), max(cases, len(top)))

    def exceeded_with(self, probability: float) -> float:
        records = min(1 / max(probability * (self.cases + 1), 1e-9), _FARTHEST)
        fitted = self.threshold + self.excess * (max(records * (self.fitted + 1), 1) ** (1 / self.fitted) - 1)
        return float(min(fitted, self.record + self._heaviest * math.log(max(records, 1))))

    def probability(self, log: float) -> float:
        beyond = max(log - self.threshold, 0) / self.excess if self.excess > 0 else math.inf
        records = (self.fitted + 1) * (1 + beyond) ** -self.fitted
        if log > self.record:
            records = min(records, math.exp((self.record - log) / self._heaviest))
        return float(max(records, 1 / _FARTHEST) / (self.cases + 1))

    @property
    def _heaviest(self) -> float:
        """A short record ends nearer to the bulk, where any tail is heavier."""
        return _HEAVIEST + PEAKS / self.cases
