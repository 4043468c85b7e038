"""From proposed windows to a rule: test against chance, fit the window to the lags, follow changes."""

import heapq
import math
from collections.abc import Iterable, Iterator

import numpy as np
from msgspec.structs import replace

from edge_ne.trainer.core.arrays import Ints
from edge_ne.trainer.discovery.changes import FEWEST_AFTER, lag_change, rate_change
from edge_ne.trainer.discovery.counting import all_lags, confidences, nearest_lags
from edge_ne.trainer.discovery.evidence import Evidence, Test
from edge_ne.trainer.discovery.rules import Rule, rule_id
from edge_ne.trainer.discovery.windows import Timeline, Window, Windows

MIN_SUPPORT = 6
MIN_ODDS_RATIO = 1.5

_FALSE_RULES = 0.05
_LARGEST_P = 1e-6
KNOWN_PAIR_SURPRISE = -math.log(1e-5)
_WIDEST_MARGIN = 0.5
_CHANGES_FOLLOWED = 3
_BODIES_FOR_A_GUESS = 400
_SCREEN = 2.0
AMPLE = 200  # bodies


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
    """Each further chance can only lower a window's surprise, so only the leader is ever tested further."""
    queue: list[tuple[float, int, Test | None, Iterator[Test]]] = [
        (-math.inf, place, None, evidence.ever_harder_tests(window))
        for place, window in enumerate(dict.fromkeys(windows))
    ]
    while queue:
        _, place, leader, tests = heapq.heappop(queue)
        if (test := next(tests, None)) is None:
            evidence.closest = max(evidence.closest, leader.surprise if leader else 0)
            return leader
        if test.surprise >= least and test.support >= MIN_SUPPORT and is_sizeable(test):
            heapq.heappush(queue, (-test.surprise, place, test, tests))
    return None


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
    evidence = evidence.since(evidence.body.ordered_times[-_BODIES_FOR_A_GUESS])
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
        changed_at, dropped = last_change(evidence, window, lag)
        if changed_at is None:
            break
        recent = evidence.since(changed_at)
        retest = best_test(
            recent, [*propose_for_pair(recent, windows), test.window], windows, KNOWN_PAIR_SURPRISE
        )
        if retest is None and dropped:
            return None
        if retest is None:
            break
        evidence, test = recent, retest
        window, lag = _fit_window(evidence, test, windows)
    rule = describe(evidence, window, lag)
    lift, p_value = test.support / (test.bodies * test.chance), math.exp(-test.surprise)
    return rule and replace(rule, lift=round(lift, 2), p_value=float(f"{p_value:.3g}"))


def outweighs(known: Rule, fresh: Rule) -> bool:
    """Whether a fresh count only repeats a known rule on far less evidence."""
    agrees = known.lag_low <= fresh.lag <= known.lag_high and 0.9 < fresh.lag / known.lag < 1.1
    return (agrees or fresh.bodies < 3 * FEWEST_AFTER) and fresh.bodies < min(known.bodies / 2, AMPLE)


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


def last_change(evidence: Evidence, window: Window, lag: int) -> tuple[int | None, bool]:
    """The time of the first body after a change, and whether answers became rarer there."""
    order = evidence.body.order
    hits, trials = (each[order] for each in evidence.outcomes(window.low, window.high))
    times, hits = evidence.body.ordered_times, hits[trials]
    if (split := rate_change(hits)) is not None:
        return int(times[trials][split]), bool(hits[split:].mean() < hits.mean())
    lags = _lags(evidence, window.low, window.high, lag)[order]
    if (split := lag_change(lags[lags >= 0])) is not None:
        return int(times[lags >= 0][split]), False
    return None, False


def describe(evidence: Evidence, window: Window, lag: int) -> Rule | None:
    """The counts in a window, without their test against chance."""
    hits, trials = evidence.outcomes(window.low, window.high)
    support, times = int(hits.sum()), evidence.body.times[trials]
    if not support:
        return None
    heads = max(evidence.head.count_after(int(times.min()) - 1), support)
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
        since=int(times.min()) / 1000,
        until=int(times.max()) / 1000,
    )
