"""`overdue`: a head has not come."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence

import numpy as np

from edge_ne.edge.alerting.alerts import Claim, Evidence, Finding, alert_id, keyed
from edge_ne.edge.alerting.budget import Offer
from edge_ne.edge.watches.contract import Desk, Kind, Lesson, Watch
from edge_ne.edge.watches.outcomes import Expectation, Outcome, Result, TrackRecord
from edge_ne.trainer.core.names import parse_name
from edge_ne.trainer.core.timetext import DAY, format_instant, say_duration
from edge_ne.trainer.discovery.rules import Rule
from edge_ne.trainer.memory.knowledge import Knowledge

DEPENDABLE = 0.9
FEWEST_BODIES = 20

_SHORTEST_AVERAGE_DAYS = 7  # So that a young rule with a clean record may alert.
_FEWEST_UNSEEN, _MOST_UNSEEN = 0.25, 2.0  # misses


class ReopeningWatch(Watch, frozen=True, kw_only=True):
    """A rule counts a burst of bodies as one. These are the bodies within one that came after an answer."""

    reopened: int
    unanswered: int

    @property
    def is_dependable(self) -> bool:
        return self.unanswered <= (1 - DEPENDABLE) * self.reopened


def is_dependable(rule: Rule) -> bool:
    return rule.bodies >= FEWEST_BODIES and rule.confidence >= DEPENDABLE


def false_alerts_a_day(rule: Rule, record: TrackRecord) -> float:
    """How often it would have alerted, with some misses added for those not yet seen.

    A window is fitted to the lags so far, which hides misses, and more so where lags have a long tail.
    """
    lapses = sum(time >= rule.since for time in record.lapses)
    unseen = min(max(math.log(rule.lag_high / rule.lag), _FEWEST_UNSEEN), _MOST_UNSEEN)
    days = max((rule.until - rule.since) / DAY, _SHORTEST_AVERAGE_DAYS)
    return (max(rule.bodies - rule.support, lapses) + unseen) / days


class Overdue(Kind[ReopeningWatch]):
    name = "overdue"
    title = "Overdue"
    ending = "resolved"
    watch_type = ReopeningWatch
    results = (Result.MISSED, Result.LATE)

    def __init__(self, desk: Desk) -> None:
        super().__init__(desk)
        self._chosen: Collection[str] = ()
        self._once_a_burst: set[str] = set()

    @staticmethod
    def learn(lesson: Lesson, known: Mapping[str, ReopeningWatch]) -> Iterator[ReopeningWatch]:
        return (_reopening(rule, lesson.knowledge) for rule in lesson.rules if is_dependable(rule))

    def offer(self, watches: Mapping[str, ReopeningWatch], rules: Sequence[Rule]) -> Iterator[Offer]:
        for rule in rules:
            if rule.manual or rule.pinned:
                yield Offer(False, 0.0, rule.id)
            elif is_dependable(rule):
                cost = false_alerts_a_day(rule, self.desk.record(rule))
                yield Offer(rule.folded_into is not None, cost, rule.id)

    def arm(self, watches: Mapping[str, ReopeningWatch], chosen: Collection[str], reserved: float) -> None:
        self._chosen = chosen
        self._once_a_burst = {id_ for id_, watch in watches.items() if not watch.is_dependable}

    def alerts_for(self, rule: Rule, *, reopened: bool) -> bool:
        return rule.id in self._chosen and (rule.manual or not reopened or rule.id not in self._once_a_burst)

    def on_outcome(self, outcome: Outcome) -> None:
        if not (expectation := outcome.expectation) or not expectation.alerting:
            return
        if outcome.result is Result.MISSED:
            self._raise(expectation, outcome.rule, outcome.time)
        elif expectation.overdue:
            self._resolve(expectation, outcome)

    def _raise(self, expectation: Expectation, rule: Rule, time: float) -> None:
        others = self.desk.times_of(rule.head, expectation.key, expectation.body_time)
        # Where windows overlap, nobody can say whose head is whose. Only a key or the owner demands one each.
        if not rule.manual and expectation.key is None and others and others[-1] >= expectation.earliest:
            return
        waited, within = time - expectation.body_time, expectation.latest - expectation.body_time
        evidence: dict[str, float | int] = {"waited": round(waited, 3), "limit": round(within, 3)}
        basis = f"the config says it comes within {say_duration(within)}"
        if not rule.manual:
            evidence |= {"usual": rule.lag, "answered": rule.support, "cases": rule.bodies}
            basis = f"it came within {say_duration(within)} in {rule.support} of {rule.bodies} cases"
        head, ago = keyed(rule.head, expectation.key), say_duration(waited)
        message = f"{head} has not come: {rule.body} was {ago} ago, and {basis}"
        if others:
            evidence["other_heads"] = len(others)
            message = (
                f"{head} is one short: each since {rule.body} {ago} ago answered an earlier one, and {basis}"
            )
        finding = _finding(self.name, expectation, time, message, evidence, _claims(expectation, rule))
        if self.desk.tell(finding):
            self.desk.keep_waiting(expectation)

    def _resolve(self, expectation: Expectation, outcome: Outcome) -> None:
        lag, head = outcome.time - expectation.body_time, keyed(expectation.head, expectation.key)
        message = f"{head} came after all, {say_duration(lag)} after {expectation.body}"
        began = format_instant(expectation.body_time)
        raised = alert_id(self.name, expectation.rule, expectation.head, expectation.key, began)
        evidence = {"lag": round(lag, 3)}
        self.desk.tell(_finding("resolved", expectation, outcome.noticed, message, evidence, (), raised))


def _finding(
    kind: str,
    expectation: Expectation,
    time: float,
    message: str,
    evidence: Evidence,
    claims: tuple[Claim, ...],
    resolves: str | None = None,
) -> Finding:
    return Finding(
        kind=kind,
        time=time,
        watch=expectation.rule,
        body=expectation.body,
        head=expectation.head,
        key=expectation.key,
        body_time=expectation.body_time,
        message=message,
        evidence=evidence,
        claims=claims,
        resolves=resolves,
    )


def _claims(expectation: Expectation, rule: Rule) -> tuple[Claim, ...]:
    """A miss repeats one of its rule or a near-copy, of its head, or of its head's sensor after its body."""
    began, earliest, latest = expectation.body_time, expectation.earliest, expectation.latest
    return (
        Claim(f"rule {rule.folded_into or rule.id}", earliest, latest),
        Claim(f"head {rule.head}", began, latest),
        Claim(f"sensor {parse_name(rule.head).signal} after {began}", earliest, latest),
    )


def _reopening(rule: Rule, knowledge: Knowledge) -> ReopeningWatch:
    bodies, heads = knowledge.unmerged(rule.body), knowledge.unmerged(rule.head)
    bodies = bodies[bodies.times < knowledge.newest - 1000 * rule.lag_high]
    body_at, head_at = np.sort(bodies.positions), np.sort(heads.positions)
    before = head_at.searchsorted(body_at, "right")
    reopened = (np.diff(body_at) <= knowledge.merging_gap(rule.body)) & (np.diff(before) > 0)
    unanswered = (head_at.searchsorted(body_at + round(1000 * rule.lag_high), "right") == before)[1:]
    return ReopeningWatch(
        id=rule.id,
        names=(rule.body, rule.head),
        reopened=int(reopened.sum()),
        unanswered=int((reopened & unanswered).sum()),
    )
