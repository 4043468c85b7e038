"""From proposed windows to a rule: test against chance, fit the window to the lags, follow changes."""

import math
from collections.abc import Iterable

import numpy as np

from edge_ne.trainer.core.arrays import Ints
from edge_ne.trainer.discovery.changes import FEWEST_AFTER, lag_change, rate_change
from edge_ne.trainer.discovery.counting import all_lags, confidences, nearest_lags, surprise
from edge_ne.trainer.discovery.evidence import Evidence, Test
from edge_ne.trainer.discovery.rules import Rule, rule_id
from edge_ne.trainer.discovery.windows import Timeline, Window, Windows

MIN_SUPPORT = 6
MIN_ODDS_RATIO = 1.5

_FALSE_RULES = 0.05
_LARGEST_P = 1e-6
_KNOWN_PAIR_SURPRISE = -math.log(1e-5)
_WIDEST_MARGIN = 0.5
_CHANGES_FOLLOWED = 3
_BODIES_FOR_A_GUESS = 400
_SCREEN = 2.0
_AMPLE = 200


def least_surprise(types: int, windows: Windows) -> float:
    """-ln of the p-value that a new rule must beat.

    The allowance of false rules is shared among all pairs and windows. Counting overlapping windows as
    separate tests, and taking the largest of several chances, pays for testing again as events arrive.
    """
    return -math.log(min(_LARGEST_P, _FALSE_RULES / (max(types * (types - 1), 1) * windows.count)))


def best_test(evidence: Evidence, proposed: Iterable[Window], windows: Windows, needed: float) -> Test | None:
    """The most surprising window, if it passes. One that comes close is centred and tried again."""
    best = _most_surprising(evidence, proposed, needed / 4)
    if best and best.surprise < needed:
        lag = _densest_lag(evidence, best.window)
        ratios = (1.5, 2, 3) if best.window.broad else (1.03, 1.06, 1.1)
        centred = [windows.window(lag / ratio, lag * ratio, best.window.broad) for ratio in ratios]
        best = _most_surprising(evidence, centred, needed)
    return best


def _most_surprising(evidence: Evidence, windows: Iterable[Window], least: float) -> Test | None:
    best = None
    for window in windows:
        test = evidence.test(window, least)
        if test.surprise >= least and test.support >= MIN_SUPPORT and is_sizeable(test):
            best, least = test, test.surprise
            evidence.closest = max(evidence.closest, least)
    return best


def is_sizeable(test: Test) -> bool:
    """Whether the odds of an answer are enough above chance to be of use, however certain that is."""
    misses = test.bodies - test.support + 0.1
    return test.support * (1 - test.chance) >= MIN_ODDS_RATIO * test.chance * misses


def _densest_lag(evidence: Evidence, window: Window) -> int:
    """The middle of the third of the window, on a log scale, in which the most heads lie."""
    lags = np.sort(
        all_lags(evidence.body.positions[-_BODIES_FOR_A_GUESS:], evidence.head.positions, *window[:2])
    )
    if not len(lags):
        return (window.low + window.high) // 2
    ends = lags.searchsorted(lags * min(window.high / window.low, 9) ** (1 / 3), "right")
    start = int((ends - np.arange(len(lags))).argmax())
    return int(lags[(start + ends[start]) // 2])


def screened(evidence: Evidence, proposed: Iterable[Window]) -> list[Window]:
    """The windows that look better than chance on the latest bodies alone, which is quick to count."""
    if len(evidence.body) <= _BODIES_FOR_A_GUESS:
        return list(proposed)
    evidence = evidence.since(np.sort(evidence.body.times)[-_BODIES_FOR_A_GUESS])
    return [window for window in proposed if evidence.test(window, _SCREEN).surprise >= _SCREEN]


def propose_for_pair(evidence: Evidence, windows: Windows) -> list[Window]:
    if not len(evidence.body):
        return []
    found = windows.promising(evidence.body.positions, Timeline.of([evidence.head.positions]))
    return found[0].windows if found else []


def confirm(evidence: Evidence, proposed: Iterable[Window], windows: Windows, needed: float) -> Rule | None:
    """The rule that holds now, if any window passes. Only what came after a clear change counts."""
    test = best_test(evidence, proposed, windows, needed)
    if test is None:
        return None
    window, lag = _fit_window(evidence, test, windows)
    for _ in range(_CHANGES_FOLLOWED):
        changed_at, dropped = _last_change(evidence, window, lag)
        if changed_at is None:
            break
        recent = evidence.since(changed_at)
        retest = best_test(
            recent, [*propose_for_pair(recent, windows), test.window], windows, _KNOWN_PAIR_SURPRISE
        )
        if retest is None and dropped:
            return None
        if retest is None:
            break
        evidence, test = recent, retest
        window, lag = _fit_window(evidence, test, windows)
    return _describe(evidence, test, window, lag)


def review(rule: Rule, evidence: Evidence, windows: Windows) -> Rule | None:
    """A known rule brought up to date, or None once its bodies go unanswered or chance explains it.

    Too little evidence never retires a rule: it may come from a pushed model, or from a time that
    the head's list of onsets no longer reaches.
    """
    window = windows.window(1000 * rule.lag_low, 1000 * rule.lag_high, rule.lag_high > 1.6 * rule.lag_low)
    proposed = [*windows.around(rule.lag, broad=False), *windows.around(rule.lag, broad=True), window]
    fresh = confirm(evidence, proposed, windows, _KNOWN_PAIR_SURPRISE)
    if fresh is None:
        recent = evidence.since(1000 * rule.since)
        fresh = confirm(recent, propose_for_pair(recent, windows), windows, _KNOWN_PAIR_SURPRISE)
    if contradicted(rule, evidence):
        return fresh
    if fresh is None:
        test = evidence.test(window)
        return None if test.bodies >= min(rule.bodies, _AMPLE) and not is_sizeable(test) else rule
    return rule if outweighs(rule, fresh) else fresh


def outweighs(known: Rule, fresh: Rule) -> bool:
    """Whether a fresh count only repeats a known rule on far less evidence."""
    agrees = known.lag_low <= fresh.lag <= known.lag_high and 0.9 < fresh.lag / known.lag < 1.1
    return (agrees or fresh.bodies < 3 * FEWEST_AFTER) and fresh.bodies < min(known.bodies / 2, _AMPLE)


def contradicted(rule: Rule, evidence: Evidence) -> bool:
    """Whether the latest bodies were answered less than half as often as the rule says."""
    evidence = evidence.since(1000 * rule.since)
    hits, trials = evidence.outcomes(round(1000 * rule.lag_low), round(1000 * rule.lag_high))
    latest_first = hits[trials][evidence.body.times[trials].argsort()][::-1]
    miss_rate = 1 - rule.support / (rule.bodies + 1)
    for count in (FEWEST_AFTER << doubling for doubling in range(9)):
        count, answers = min(count, len(latest_first)), int(latest_first[:count].sum())
        rare = count >= FEWEST_AFTER and answers < count * rule.confidence / 2
        if rare and surprise(count - answers, count, miss_rate) >= _KNOWN_PAIR_SURPRISE:
            return True
    return False


def _lags(evidence: Evidence, low: int, high: int, lag: int) -> Ints:
    return nearest_lags(evidence.body.positions, evidence.head.positions, low, high, lag)


def _fit_window(evidence: Evidence, test: Test, windows: Windows) -> tuple[Window, int]:
    """The window that the lags really fill, with a margin, and their median.

    It reaches into the tail for as long as heads come there at least twice as fast as by chance.
    """
    low, high, broad = test.window
    lags = _lags(evidence, low, high, _densest_lag(evidence, test.window))
    lower, middle, upper = np.log(_quantiles(lags[lags >= 0], 0.16, 0.5, 0.84))
    lag = round(math.exp(middle))
    low = max(min(low, int(lag * math.exp(3 * (lower - middle)))), windows.shortest)
    high = min(max(high, int(lag * math.exp(6 * (upper - middle)))), windows.longest)
    lags = _lags(evidence, low, high, lag)
    lags = np.sort(lags[lags >= 0])

    hazard = -math.log1p(-test.chance) / (test.window.high - test.window.low + 1)
    late = lags[len(lags) // 2 :]
    unanswered = max(test.bodies - len(lags), 0)
    waited = (np.diff(late, prepend=late[0]) * (unanswered + np.arange(len(late), 0, -1))).cumsum()
    lags = lags[lags <= late[(np.arange(len(late)) - 2 * hazard * waited).argmax()]]

    early, lag, slow = _quantiles(lags, 0.1, 0.5, 0.9)
    slack = max(lag // 50, 5 * windows.shortest)
    low = max(int(lags[len(lags) // 500]) * early // lag - slack, windows.shortest)
    slowest = int(lags[-1 - len(lags) // 500])
    margin = max(slow - lag, int(slowest * min(slow / lag - 1, _WIDEST_MARGIN)))
    return Window(min(low, lag), slowest + margin + slack, broad), lag


def _quantiles(lags: Ints, *shares: float) -> list[int]:
    ordered = np.sort(lags)
    return [int(ordered[int(share * len(ordered))]) for share in shares]


def _last_change(evidence: Evidence, window: Window, lag: int) -> tuple[int | None, bool]:
    """The time of the first body after a change, and whether answers became rarer there."""
    order = evidence.body.times.argsort(kind="stable")
    hits, trials = (each[order] for each in evidence.outcomes(window.low, window.high))
    times, hits = evidence.body.times[order], hits[trials]
    if (split := rate_change(hits)) is not None:
        return int(times[trials][split]), bool(hits[split:].mean() < hits.mean())
    lags = _lags(evidence, window.low, window.high, lag)[order]
    if (split := lag_change(lags[lags >= 0])) is not None:
        return int(times[lags >= 0][split]), False
    return None, False


def _describe(evidence: Evidence, test: Test, window: Window, lag: int) -> Rule | None:
    hits, trials = evidence.outcomes(window.low, window.high)
    support, times = int(hits.sum()), evidence.body.times[trials]
    if not support:
        return None
    heads = max(int(np.count_nonzero(evidence.head.times >= times.min())), support)
    confidence, coverage, general = (round(each, 4) for each in confidences(support, len(times), heads))
    return Rule(
        id=rule_id(evidence.body.name, evidence.head.name),
        body=evidence.body.name,
        head=evidence.head.name,
        lag=lag / 1000,
        lag_low=window.low / 1000,
        lag_high=window.high / 1000,
        support=support,
        bodies=len(times),
        confidence=confidence,
        coverage=coverage,
        general_confidence=general,
        lift=round(test.support / (test.bodies * test.chance), 2),
        p_value=float(f"{math.exp(-test.surprise):.3g}"),
        since=int(times.min()) / 1000,
        until=int(times.max()) / 1000,
    )
