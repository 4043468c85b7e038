"""Keeping known rules up to date, at a cost that follows how much their evidence has changed.

A rule is *refitted*, which is nearly as much work as finding it, only when its body has doubled or the rule
has stopped behaving as before. In between, its counts are brought up to date in the window that it has.
"""

import numpy as np
from msgspec.structs import replace

from edge_ne.trainer.discovery.changes import FEWEST_AFTER
from edge_ne.trainer.discovery.confirm import (
    AMPLE,
    KNOWN_PAIR_SURPRISE,
    confirm,
    describe,
    is_sizeable,
    last_change,
    outweighs,
    propose_for_pair,
)
from edge_ne.trainer.discovery.counting import match, surprise
from edge_ne.trainer.discovery.evidence import Evidence, Extent
from edge_ne.trainer.discovery.rules import Rule
from edge_ne.trainer.discovery.tracks import Tracks
from edge_ne.trainer.discovery.windows import Window, Windows

_REFIT_GROWTH = 0.5, 1.0  # of the body's onsets: while it is young, and after
_BROAD = 1.6  # A window's end over its start.


class Reviews:
    def __init__(self, tracks: Tracks) -> None:
        self._tracks = tracks
        self._fitted_on: dict[str, Extent] = {}
        self._glanced_at: dict[str, int] = {}  # The time of the last body that has been looked at.

    def note_fit(self, rule: Rule) -> None:
        self._fitted_on[rule.id] = extent = Extent.of(self._tracks[rule.body])
        self._glanced_at[rule.id] = extent.until - round(1000 * rule.lag_high)

    def keep_only(self, rules: set[str]) -> None:
        """Any other rule is refitted at its next review."""
        for id_ in self._fitted_on.keys() - rules:
            del self._fitted_on[id_], self._glanced_at[id_]

    def review(self, rule: Rule, windows: Windows, *, recount: bool) -> Rule | None:
        """The rule as it stands now, or None if it no longer holds. Without `recount` its counts may lag."""
        body, fitted_on = self._tracks[rule.body], self._fitted_on.get(rule.id)
        is_due = not fitted_on or fitted_on.is_outgrown_by(body, _REFIT_GROWTH)
        if not (is_due or recount or self._is_faltering(rule)):
            return rule
        own = Evidence(body, self._tracks[rule.head], self._tracks.knowledge, round(1000 * rule.since))
        window = _window_of(rule)
        is_contradicted = _is_contradicted(rule, own)
        if is_due or is_contradicted or last_change(own, window, round(1000 * rule.lag))[0] is not None:
            self.note_fit(rule)
            return _refit(rule, own, windows, is_contradicted=is_contradicted)
        fresh = describe(own, window, round(1000 * rule.lag))
        if not fresh or outweighs(rule, fresh):
            return rule
        return replace(fresh, lift=rule.lift, p_value=rule.p_value)

    def _is_faltering(self, rule: Rule) -> bool:
        """Whether the bodies since the last glance were answered less than half as often as the rule says."""
        body, (low, high, _) = self._tracks[rule.body], _window_of(rule)
        since, until = self._glanced_at[rule.id], self._tracks.knowledge.newest - high
        count = body.count_after(since) - body.count_after(until)
        if count * rule.confidence < FEWEST_AFTER / 2:  # Too few answers are due for their lack to tell.
            return False
        self._glanced_at[rule.id] = until
        bodies = body.positions[(body.times > since) & (body.times <= until)]
        answers = np.count_nonzero(match(bodies, self._tracks[rule.head].positions, low, high) >= 0)
        return bool(answers < count * rule.confidence / 2)


def _window_of(rule: Rule) -> Window:
    return Window(
        round(1000 * rule.lag_low), round(1000 * rule.lag_high), rule.lag_high > _BROAD * rule.lag_low
    )


def _refit(rule: Rule, evidence: Evidence, windows: Windows, *, is_contradicted: bool) -> Rule | None:
    """None once its bodies go unanswered, or chance explains it.

    Too little evidence never retires a rule: it may come from a pushed model, or from a time that
    the head's list of onsets no longer reaches.
    """
    window = windows.window(*_window_of(rule))
    proposed = [*windows.around(rule.lag, broad=False), *windows.around(rule.lag, broad=True), window]
    fresh = confirm(evidence, proposed, windows, KNOWN_PAIR_SURPRISE)
    if fresh is None:
        fresh = confirm(evidence, propose_for_pair(evidence, windows), windows, KNOWN_PAIR_SURPRISE)
    if is_contradicted:
        return fresh
    if fresh is None:
        test = evidence.test(window)
        return None if test.bodies >= min(rule.bodies, AMPLE) and not is_sizeable(test) else rule
    return rule if outweighs(rule, fresh) else fresh


def _is_contradicted(rule: Rule, evidence: Evidence) -> bool:
    """Whether the latest bodies were answered less than half as often as the rule says."""
    order = evidence.body.order
    hits, trials = evidence.outcomes(*_window_of(rule)[:2])
    answered = hits[order][trials[order]][::-1].cumsum()
    miss_rate = 1 - rule.support / (rule.bodies + 1)
    counts = {min(FEWEST_AFTER << doubling, len(answered)) for doubling in range(9)}
    return any(
        (answers := int(answered[count - 1])) < count * rule.confidence / 2
        and surprise(count - answers, count, miss_rate) >= KNOWN_PAIR_SURPRISE
        for count in counts
        if count >= FEWEST_AFTER
    )
