"""Keeping a baseline up to date without learning a fault.

A baseline grows on the cases that keep to it. A *stray*, which does not, stops that until there is a verdict.
If so many strays are likely given how few cases the baseline rests on (25 of 25, then one in ten), they
refine it. If not (300 of 300, then one in twenty), they are a fault and teach nothing.
"""

import math

import numpy as np
from msgspec.structs import replace

from edge_ne.trainer.core.timetext import DAY, LATEST, Seconds
from edge_ne.trainer.limits.baseline import (
    DEPENDABLE,
    FEWEST_CASES,
    SAMPLE,
    WIDE_MARGIN,
    Baseline,
    Cases,
    fit_baseline,
    outside,
)
from edge_ne.trainer.limits.estimator import Band

_STEADY_PACE = 5  # The mean gap between bodies over the median, which nights and weekends raise.
_TAIL_HALF_LIFE = 30 * DAY
_SETTLED = 200  # cases, after which a precise baseline stands still, so that wear cannot creep into it
_SETTLED_DAYS = 10  # The same for one that has only a few cases a day.
_RECURRING = 10  # strays, under which a few mishaps are never taken for a change
_FIRST_SIGNS = 5  # cases
_GROWTH = 0.1
_PLAUSIBLE = 0.05
_FAULTS_KEPT = 20


def refine(baseline: Baseline, cases: Cases, allowance: float) -> Baseline:
    """Take in the cases since the baseline last judged any. Older ones may be among them."""
    new = cases[cases.times > baseline.until]
    if not len(new):
        return baseline
    strays = np.flatnonzero(outside(baseline.bands, new.lags))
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
    strays = outside(baseline.bands, new.lags)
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
        wide = WIDE_MARGIN * max(float(latest.waits.max(initial=0)), baseline.limit)
        strays = max(baseline.strays, 1)
        eased = replace(baseline, wide=wide, strays=strays, cases=max(baseline.cases, strays), tolerant=True)
        return replace(eased, changed_since=None) if wide < math.inf else None
    if has_drifted(baseline, latest) or outside(baseline.bands, latest.lags).mean() > 0.5:
        moved = latest[outside(baseline.bands, latest.lags) | has_drifted(baseline, latest)]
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


def _grown(baseline: Baseline, cases: Cases, new: Cases, allowance: float) -> Baseline:
    until = float(new.times[-1])
    days = baseline.days + min(until - baseline.until, 2 * (until - float(new.times[0])) + DAY) / DAY
    grown = replace(baseline, cases=baseline.cases + len(new), days=days, until=until)
    is_old = baseline.fitted_on >= 2 * FEWEST_CASES and baseline.days >= _SETTLED_DAYS
    is_settled = baseline.precise and (baseline.fitted_on >= _SETTLED or is_old)
    if is_settled or grown.cases < (1 + _GROWTH) * baseline.fitted_on:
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
        strays = int(outside(bands, cases[-SAMPLE:].lags).sum())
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
