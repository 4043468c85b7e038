"""An upper limit on a quantity with a long tail, such as how long a door stays open.

After d days, a new record comes about once in d days, whatever the distribution. Beyond the record the tail
is taken to be exponential in the log, as in `estimator`, and the limit lies where the allowance is spent.
Only the largest cases matter, so they are all that is kept, and a busy sensor is remembered for months.

>>> days = np.arange(300) / 10
>>> seconds = np.random.default_rng(0).lognormal(2.5, 0.8, 300)
>>> seconds[200] = 7200  # left open once
>>> ceiling = fit_ceiling(Sample(days * DAY, seconds, 0, 30 * DAY), floor=0)
>>> round(ceiling.longest), round(ceiling.limit(allowance=0.01))
(142, 255)
"""

import math
from typing import Annotated, NamedTuple

import msgspec
import numpy as np
from msgspec.structs import replace

from edge_ne.trainer.core.arrays import Floats
from edge_ne.trainer.core.timetext import DAY, LATEST, Seconds
from edge_ne.trainer.limits.baseline import FEWEST_CASES

_PEAKS = 12
_REMEMBERED_FOR = 90 * DAY  # A season, so that a limit follows the year.
_STEADY_DAYS = 14  # Habits change, so a longer record than this makes a new record no rarer.
_USUALLY = 0.9
_LEAST_MARGIN = 1.25  # times the record. Nearer than this is not worth a word.
# In the log. What people do ends with their day, so tails are lighter far out than the largest cases suggest.
_HEAVIEST_TAIL = 0.3
_TAIL_DOUBT = 3  # cases' worth of belief that a tail is the heaviest
_FAULT_ALLOWANCE = 0.004  # a day. A case that is rarer than this, going by the smaller ones, is a fault.
PROVEN_AFTER = 7 * DAY
RECURRING = 3  # faults, under which a few mishaps are never taken for a change
_ACCEPTED_ROOM = 2  # times the limit

_Amount = Annotated[float, msgspec.Meta(ge=0, le=LATEST)]
_Instant = Annotated[float, msgspec.Meta(ge=-LATEST, le=LATEST)]


class Sample(NamedTuple):
    """The cases that were seen from `since` to `until`, each with the time when it began."""

    times: Floats
    values: Floats
    since: Seconds
    until: Seconds


class Ceiling(msgspec.Struct, frozen=True, kw_only=True):
    """
    Attributes:
        floor: The least limit: what is not worth a word, or a guess that stands in for cases.
        usual: Nine in ten cases are under this.
        longest: The largest case that was no fault, and `tail` the scale of those below it, in the log.
        peaks: The largest cases, faults included, each as its time and its size.
        accepted: The owner has said that all up to this time is normal, and so is anything under `granted`.
    """

    floor: _Amount = 0.0
    usual: _Amount = 0.0
    longest: _Amount = 0.0
    tail: Annotated[float, msgspec.Meta(ge=0, le=1)] = _HEAVIEST_TAIL
    peaks: Annotated[tuple[tuple[_Instant, _Amount], ...], msgspec.Meta(max_length=_PEAKS)] = ()
    cases: Annotated[int, msgspec.Meta(ge=0, le=2**53)] = 0
    since: _Instant = 0.0
    until: _Instant = 0.0
    accepted: _Instant = -LATEST
    granted: _Amount = 0.0

    @property
    def days(self) -> float:
        return min(max(self.until - self.since, 0), _REMEMBERED_FOR) / DAY

    def limit(self, allowance: float, floor_factor: float = 1.0) -> float:
        """`allowance` is the needless alerts a day that it may cause."""
        margin = max((min(max(self.days, 1), _STEADY_DAYS) * allowance) ** -self.tail, _LEAST_MARGIN)
        return float(max(self.longest * margin, self.floor * floor_factor, self.granted))

    def accepting(self, now: Seconds) -> "Ceiling":
        """The case at fault may not be over, so room is made for it without knowing its size."""
        granted = min(_ACCEPTED_ROOM * self.limit(_FAULT_ALLOWANCE), LATEST)
        return replace(self, accepted=now, granted=granted)

    def as_of(self, now: Seconds) -> "Ceiling":
        """One that was fitted under a clock far ahead would take in nothing until then."""
        return self.afresh() if self.until > now + DAY else self

    def afresh(self) -> "Ceiling":
        """Without its cases, which are to be measured again."""
        return Ceiling(accepted=self.accepted, granted=self.granted)


def fit_ceiling(
    sample: Sample, floor: float, old: Ceiling | None = None, changes_before: Seconds = -math.inf
) -> Ceiling:
    """Add new cases to a ceiling. Faults that began before `changes_before`, and recur, are normal by now."""
    old, count = old or Ceiling(), len(sample.values)
    sizes = {time: size for time, size in old.peaks if time > sample.until - _REMEMBERED_FOR}
    for index in sample.values.argsort()[-_PEAKS:].tolist():
        time = float(sample.times[index])
        sizes[time] = max(round(float(sample.values[index]), 3), sizes.get(time, 0))
    peaks = sorted(((time, size) for time, size in sizes.items() if size > 0), key=lambda peak: -peak[1])
    usual = float(np.quantile(sample.values, _USUALLY, method="higher")) if count else 0
    share = count / max(count + min(old.cases, 10 * FEWEST_CASES), 1)
    ceiling = replace(
        old,
        floor=float(floor),
        peaks=tuple(peaks[:_PEAKS]),
        cases=old.cases + count,
        since=old.since if old.until else float(sample.since),
        until=float(sample.until),
    )
    normal = _without_largest(ceiling, _count_faults(ceiling, changes_before))
    return replace(normal, usual=round(share * min(usual, normal.longest) + (1 - share) * old.usual, 3))


def _without_largest(ceiling: Ceiling, count: int) -> Ceiling:
    """The tail is fitted as Hill did (1975), by the mean excess of the top quarter's logs."""
    logs = [math.log(size) for _, size in ceiling.peaks[count : count + ceiling.cases // 4 + 1]]
    excess = sum(each - logs[-1] for each in logs) + _TAIL_DOUBT * _HEAVIEST_TAIL
    tail = min(excess / (max(len(logs) - 1, 0) + _TAIL_DOUBT), _HEAVIEST_TAIL)
    return replace(ceiling, longest=ceiling.peaks[count][1] if logs else 0, tail=round(tail, 3))


def _count_faults(ceiling: Ceiling, changes_before: Seconds) -> int:
    """How many of the largest cases lie far beyond the rest, and are not simply how the thing behaves.

    One such case is always a fault. Several are faults only after a clean record, and for a time.
    """
    peaks = ceiling.peaks
    for count in range(min(len(peaks), _PEAKS - 1), 0, -1):
        rest = _without_largest(ceiling, count)
        if peaks[count - 1][1] <= rest.limit(_FAULT_ALLOWANCE) or not (rest.longest or rest.floor):
            continue
        times = [time for time, _ in peaks[:count]]
        clean = min(times) - ceiling.since
        cases_before = ceiling.cases * clean / max(ceiling.until - ceiling.since, 1)
        was_proven = clean >= PROVEN_AFTER and cases_before >= FEWEST_CASES
        has_lasted = count >= RECURRING and min(times) < changes_before
        if min(times) > ceiling.accepted and (count == 1 or (was_proven and not has_lasted)):
            return count
    return 0
