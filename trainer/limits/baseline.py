"""What is normal for one lag, kept apart from what the lag is now.

A baseline grows on the cases that keep to it. A *stray*, which does not, stops that until there is a verdict.
If so many strays are likely given how few cases the baseline rests on (25 of 25, then one in ten), they
refine it. If not (300 of 300, then one in twenty), they are a fault and teach nothing.
"""

import math
from dataclasses import dataclass
from typing import Annotated

import msgspec
import numpy as np
from msgspec.structs import replace

from edge_ne.trainer.core.arrays import Floats, Mask
from edge_ne.trainer.core.timetext import DAY, LATEST, Seconds
from edge_ne.trainer.limits.estimator import Band, fit_bands, slack_for

DEPENDABLE = 0.9
FEWEST_CASES = 20
SAMPLE = 400
DRIFTED = math.log(1.1)
"""A precise lag that has moved by this much, in the log, is no longer what it was."""

_DRIFT_IN_BAND = 0.4  # of the way from the usual lag to its limit
_LONG_TAIL = 5  # times the usual lag
_STEADY_PACE = 5  # The mean gap between bodies over the median, which nights and weekends raise.
_TAIL_HALF_LIFE = 30 * DAY
_PROVEN = 100  # cases without a stray, after which any stray is a fault
_SETTLED = 200  # cases, after which a precise baseline stands still, so that wear cannot creep into it
_RECURRING = 10  # strays, under which a few mishaps are never taken for a change
_FIRST_SIGNS = 5  # cases
_GROWTH = 0.1
_PLAUSIBLE = 0.05
_WIDE_MARGIN = 3  # times the longest wait
_TRIFLE, _LONGEST_TRIFLE = 0.005, 5.0  # of the time between bodies, and seconds
_FEWEST_APART = 10  # waits that do not overlap
_FAULTS_KEPT = 20
_SHORTEST_AVERAGE_DAYS = 7  # So that a young watch with a clean record may alert.
# Strays to be reckoned with beyond those in the sample. People are full of surprises.
_UNSEEN_BROAD, _UNSEEN_PROVEN, _UNSEEN_PRECISE = 1.0, 0.2, 0.02

_Count = Annotated[int, msgspec.Meta(ge=0, le=2**53)]
_Span = Annotated[float, msgspec.Meta(ge=0, le=LATEST)]
_Instant = Annotated[float, msgspec.Meta(ge=-LATEST, le=LATEST)]


@dataclass(frozen=True)
class Cases:
    """Bodies in order of time.

    Attributes:
        lags: To each one's own head, or infinite if it had none.
        waits: To the next head, whoever's it was.
        resolution: What the times are rounded to.
    """

    times: Floats
    lags: Floats
    waits: Floats
    resolution: Seconds

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, which: slice | Mask) -> "Cases":
        return Cases(self.times[which], self.lags[which], self.waits[which], self.resolution)

    @property
    def answered(self) -> Floats:
        return self.lags[np.isfinite(self.lags)]

    @property
    def is_dependable(self) -> bool:
        return len(self) >= FEWEST_CASES and len(self.answered) >= DEPENDABLE * len(self)

    @property
    def are_independent(self) -> bool:
        """Hundreds of waits that one batch job ended are little more than one case."""
        free, count = -math.inf, 0
        for time, lag in zip(self.times.tolist(), self.lags.tolist(), strict=True):
            if time >= free and lag < math.inf:
                free, count = time + lag, count + 1
        return count >= _FEWEST_APART


class Baseline(msgspec.Struct, frozen=True, kw_only=True):
    """
    Attributes:
        wide: The limit to fall back on where the budget cannot pay for the strays. None if there is none.
        slack: Seconds that mean nothing.
        cases: How many it rests on, of which `strays` were outside its bands, over `days`.
        fitted_on: How many it had when its bands were fitted, at `fitted_until`. None, if they were stated.
        began: When it was first fixed. A refinement keeps this, and a new normal does not.
        until: The last body that it has judged.
        changed_since: The first body of a fault that is going on.
        faults: Spans of bodies that must teach nothing.
        tolerant: The owner has said that its strays are normal.
    """

    bands: Annotated[tuple[Band, ...], msgspec.Meta(min_length=1, max_length=16)]
    precise: bool = False
    wide: _Span | None = None
    slack: _Span = 0.0
    cases: _Count = 0
    strays: _Count = 0
    days: _Span = 0.0
    fitted_on: _Count = 0
    fitted_until: _Instant = 0.0
    began: _Instant = 0.0
    until: _Instant = 0.0
    changed_since: _Instant | None = None
    faults: tuple[tuple[_Instant, _Instant], ...] = ()
    tolerant: bool = False

    @property
    def limit(self) -> Seconds:
        return self.bands[-1].high

    @property
    def cycle(self) -> Seconds:
        """The mean time between bodies."""
        return self.days * DAY / max(self.cases, 1)

    @property
    def has_long_tail(self) -> bool:
        """As what people do has. A head that is merely slow is then no fault, but more of the tail."""
        return not self.precise and self.limit > _LONG_TAIL * (self.bands[0].usual + self.slack)

    @property
    def is_proven(self) -> bool:
        return self.cases >= _PROVEN and not self.strays

    @property
    def cost(self) -> float:
        """Needless alerts a day, within its bands."""
        unseen = _UNSEEN_PRECISE if self.precise else _UNSEEN_PROVEN if self.is_proven else _UNSEEN_BROAD
        return self.strays / max(self.days, 1 / 1440) + unseen / max(self.days, _SHORTEST_AVERAGE_DAYS)

    def nearest(self, lag: Seconds) -> Band:
        if len(self.bands) == 1:
            return self.bands[0]
        return min(self.bands, key=lambda band: abs(self.offset(lag, band)))

    def offset(self, lag: Seconds, band: Band) -> float:
        """How much longer a lag is than a band's usual one, in the log."""
        return math.log((max(lag, 0) + self.slack) / (band.usual + self.slack))

    def shifted(self, band: Band, shift: float) -> Seconds:
        """The lag that has this `offset`."""
        return max((band.usual + self.slack) * math.exp(shift) - self.slack, 0)

    def is_drift(self, band: Band, shift: float) -> bool:
        """Whether a lasting offset is large, and more than the lags' own scatter and rounding."""
        moved = abs(self.shifted(band, shift) - band.usual)
        return abs(shift) > DRIFTED and moved > _DRIFT_IN_BAND * (band.high - band.usual)

    def widened(self) -> "Baseline | None":
        if self.wide is None:
            return None
        return replace(self, bands=(Band(0, self.bands[-1].usual, self.wide),), precise=False)


def fit_baseline(cases: Cases, allowance: float) -> Baseline:
    """`allowance` is the needless alerts a day that the tail beyond the limits may cause."""
    cases = cases[-SAMPLE:]
    days = float(cases.times[-1] - cases.times[0]) / DAY
    trifle = min(_TRIFLE * days * DAY / len(cases), _LONGEST_TRIFLE)
    bands, precise = fit_bands(cases.answered, allowance * days / len(cases), cases.resolution, trifle)
    longest = max(float(cases.waits.max()), bands[-1].high)
    return Baseline(
        bands=bands,
        precise=precise,
        wide=round(_WIDE_MARGIN * longest, 3) if longest < math.inf else None,
        slack=slack_for(cases.resolution),
        cases=len(cases),
        strays=int(_strays(bands, cases.lags).sum()),
        days=days,
        fitted_on=len(cases),
        fitted_until=float(cases.times[-1]),
        began=float(cases.times[-1]),
        until=float(cases.times[-1]),
    )


def refine(baseline: Baseline, cases: Cases, allowance: float) -> Baseline:
    """Take in the cases since the baseline last judged any. Older ones may be among them."""
    new = cases[cases.times > baseline.until]
    if not len(new):
        return baseline
    strays = np.flatnonzero(_strays(baseline.bands, new.lags))
    if has_drifted(baseline, cases):
        return replace(
            baseline, changed_since=baseline.changed_since or float(cases.times[-FEWEST_CASES // 2])
        )
    if has_drifted(baseline, cases, _FIRST_SIGNS):  # Too soon for a verdict, and no time to learn.
        return baseline
    only_slow = np.isfinite(new.lags[strays]).all() and len(strays) <= max(len(new) // 2, 1)
    if len(strays) and only_slow and not baseline.precise and not _is_machine(baseline, cases):
        return _refitted(baseline, cases, allowance) or baseline
    if not len(strays) and not baseline.changed_since:
        return _grown(baseline, cases, new, allowance)
    since = float(new.times[strays].min(initial=baseline.changed_since or math.inf))
    trials, horizon = int((new.times >= since).sum()), max(min(baseline.cases, _SETTLED) // 2, FEWEST_CASES)
    if len(strays) and trials >= horizon and _is_plausible(baseline, len(strays), trials):
        return _refitted(baseline, cases, allowance) or replace(baseline, changed_since=since)
    last = float(new.times[strays[-1] if len(strays) else -1])
    if not len(strays) or (new.times > last).sum() >= horizon:  # The fault is over.
        return _past_fault(baseline, since, last)
    return replace(baseline, changed_since=since)


def conclude(baseline: Baseline, cases: Cases, allowance: float) -> Baseline | None:
    """A change has had its time. It is normal if it is still going on, and otherwise a fault that is past."""
    since = baseline.changed_since or baseline.until
    new = cases[cases.times >= since]
    strays = _strays(baseline.bands, new.lags)
    recurs = strays.sum() >= _RECURRING and strays[len(new) // 2 :].any()
    if recurs or has_drifted(baseline, cases):
        return renew(baseline, cases, allowance)
    if not len(new) or strays[-1]:  # Too few cases have come to say.
        return baseline
    return _past_fault(baseline, since, float(new.times[strays].max(initial=since)))


def renew(baseline: Baseline, cases: Cases, allowance: float) -> Baseline | None:
    """Take what has been happening for normal. None if that leaves nothing to watch."""
    latest = cases[-FEWEST_CASES:]
    if len(latest) < FEWEST_CASES:  # Too few to fit to, as under a pushed model, so it only makes room.
        wide = _WIDE_MARGIN * max(float(latest.waits.max(initial=0)), baseline.limit)
        strays = max(baseline.strays, 1)
        eased = replace(baseline, wide=wide, strays=strays, cases=max(baseline.cases, strays), tolerant=True)
        return replace(eased, changed_since=None) if wide < math.inf else None
    if has_drifted(baseline, latest) or _strays(baseline.bands, latest.lags).mean() > 0.5:
        moved = latest[_strays(baseline.bands, latest.lags) | has_drifted(baseline, latest)]
        if len(moved.answered) < DEPENDABLE * len(moved):
            return None
        before = ((-LATEST, float(moved.times[0]) - 0.001),)
        return replace(fit_baseline(moved, allowance), faults=before)
    fresh = fit_baseline(cases, allowance) if len(cases.answered) else None
    return fresh and (replace(fresh, tolerant=True) if fresh.wide or not fresh.strays else None)


def has_drifted(baseline: Baseline, cases: Cases, count: int = FEWEST_CASES) -> bool:
    latest = cases[-count:].answered.tolist()
    if not baseline.precise or len(latest) < count:
        return False
    shift = float(np.median([baseline.offset(lag, baseline.nearest(lag)) for lag in latest]))
    return baseline.is_drift(baseline.nearest(latest[-1]), shift)


def _past_fault(baseline: Baseline, start: Seconds, end: Seconds) -> Baseline:
    faults = (*baseline.faults[1 - _FAULTS_KEPT :], (start, end))
    return replace(baseline, changed_since=None, faults=faults, until=max(end, baseline.until))


def _is_machine(baseline: Baseline, cases: Cases) -> bool:
    """Whether a broad lag has kept to its limit for long, at a steady pace rather than in sittings."""
    gaps = np.diff(cases.times)
    steady = len(gaps) > 0 and gaps.mean() <= _STEADY_PACE * np.median(gaps)
    return bool(baseline.is_proven and steady and not baseline.has_long_tail)


def _strays(bands: tuple[Band, ...], lags: Floats) -> Mask:
    inside: Mask = np.any([(lags >= band.low) & (lags <= band.high) for band in bands], axis=0)
    return ~inside


def _grown(baseline: Baseline, cases: Cases, new: Cases, allowance: float) -> Baseline:
    until = float(new.times[-1])
    days = baseline.days + min(until - baseline.until, 2 * (until - float(new.times[0])) + DAY) / DAY
    grown = replace(baseline, cases=baseline.cases + len(new), days=days, until=until)
    if (baseline.precise and baseline.fitted_on >= _SETTLED) or grown.cases < (
        1 + _GROWTH
    ) * baseline.fitted_on:
        return grown
    if not (fresh := _refitted(grown, cases, allowance)):
        return grown
    if len(cases) < grown.cases and not fresh.strays and not grown.strays:  # Its whole record is clean.
        fresh = replace(fresh, cases=grown.cases, days=grown.days)
    return replace(fresh, fitted_on=fresh.cases)


def _refitted(baseline: Baseline, cases: Cases, allowance: float) -> Baseline | None:
    for start, end in baseline.faults:
        cases = cases[(cases.times < start) | (cases.times > end)]
    if len(cases.answered) < max(min(baseline.fitted_on, _SETTLED) // 2, FEWEST_CASES // 2):
        return None
    fresh = fit_baseline(cases, allowance)
    if baseline.has_long_tail and not fresh.precise:  # A busy sensor's latest cases are those of one sitting.
        kept = 0.5 ** ((fresh.until - baseline.fitted_until) / _TAIL_HALF_LIFE)
        bands = (Band(0, fresh.bands[0].usual, round(max(fresh.limit, kept * baseline.limit), 3)),)
        wide = fresh.wide and round(max(fresh.wide, kept * (baseline.wide or 0), bands[0].high), 3)
        strays = int(_strays(bands, cases[-SAMPLE:].lags).sum())
        fresh = replace(fresh, bands=bands, wide=wide, strays=strays)
    return replace(fresh, began=baseline.began, faults=baseline.faults, tolerant=baseline.tolerant)


def _is_plausible(baseline: Baseline, strays: int, trials: int) -> bool:
    """Whether at least this many strays are likely, by the beta-binomial of the baseline's record."""
    if baseline.is_proven:
        return False
    scale = min(SAMPLE / max(baseline.cases, 1), 1)
    bad, good = scale * baseline.strays + 1, scale * (baseline.cases - baseline.strays) + 1

    def log_beta(a: float, b: float) -> float:
        return math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)

    fewer = sum(
        math.exp(
            log_beta(bad + count, good + trials - count)
            - log_beta(bad, good)
            - log_beta(count + 1, trials - count + 1)
            - math.log(trials + 1)
        )
        for count in range(strays)
    )
    return 1 - fewer >= _PLAUSIBLE
