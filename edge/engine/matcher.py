"""Expecting heads when bodies come, and telling how each wait ends.

It has no clock. `observe` is told each event's arrival, and `expire` is called once all has been heard up to
`next_deadline`. What an outcome is worth is for the kinds of watch to say.
"""

from collections import OrderedDict, defaultdict
from collections.abc import Collection, Iterable
from typing import Protocol

from msgspec.structs import replace

from edge_ne.edge.engine.bursts import Bursts
from edge_ne.edge.engine.coverage import Coverage
from edge_ne.edge.engine.forecast import TrackRecords
from edge_ne.edge.engine.state import State
from edge_ne.edge.engine.timers import Deadlines
from edge_ne.edge.ledger import Book
from edge_ne.edge.watches.outcomes import Expectation, Outcome, Result
from edge_ne.trainer.core.events import Event
from edge_ne.trainer.core.timetext import DAY
from edge_ne.trainer.discovery.rules import Rule
from edge_ne.trainer.memory.occurrences import key_hash

GUESS = "guess"
"""The mark of a stand-in rule that comes from the duration prior."""

_RESOLVABLE_FOR = 7 * DAY

_Queues = dict[tuple[str, str | None], dict[int, Expectation]]


class Listener(Protocol):
    def alerts_for(self, rule: Rule, *, reopened: bool) -> bool: ...
    def on_expected(self, expectation: Expectation) -> None: ...
    def on_outcome(self, outcome: Outcome) -> None: ...


class Matcher:
    """Owns the expectations. At most `limit` wait at once, and as many again are overdue.

    Attributes:
        refused: Expectations that were not opened because of the limit.
    """

    def __init__(
        self, state: State, coverage: Coverage, listener: Listener, grace: float, limit: int
    ) -> None:
        self._knowledge, self._coverage, self._listener = state.knowledge, coverage, listener
        self._grace, self._limit = grace, limit
        self.records = TrackRecords(state.ledger)
        self.open: Book[int, Expectation] = state.ledger.book("expectations", Expectation)
        self.refused = 0
        self._bursts = Bursts(state.knowledge, limit)
        self._rules: dict[str, Rule] = {}
        self._by_body: dict[str, list[Rule]] = {}
        self._by_head: dict[str, list[Rule]] = {}
        self._waiting: _Queues = {}  # by rule and key
        self._overdue: _Queues = {}  # by head and key
        self._overdue_ids: OrderedDict[int, None] = OrderedDict()
        self._deadlines: Deadlines[int] = Deadlines()
        self._last_id = max(self.open, default=0)
        for expectation in self.open.values():
            self._index(expectation)

    @property
    def overdue(self) -> int:
        """How many heads have raised an alert and have still not come."""
        return len(self._overdue)

    @property
    def next_deadline(self) -> float:
        return self._deadlines.next

    def set_rules(self, rules: Iterable[Rule], alerting: Collection[str]) -> None:
        """Follow these rules from now on. Expectations of any others end in silence."""
        self._rules = {rule.id: rule for rule in rules}
        by_body, by_head = defaultdict(list), defaultdict(list)
        for rule in self._rules.values():
            # A near-copy says nothing new, unless it is the one to notice a missing head.
            if rule.folded_into not in self._rules or rule.id in alerting:
                by_body[rule.body].append(rule)
            by_head[rule.head].append(rule)
        self._by_body, self._by_head = dict(by_body), dict(by_head)
        self._bursts.follow(by_body.keys() | by_head.keys())

    def observe(self, event: Event, time: float, arrival: float, *, timed: bool = True) -> None:
        """Take an event. If it is not `timed`, it happened at some unknown time before its arrival."""
        name, key = event.name, event.key
        if name in self._by_head or self._overdue:
            self._answer(event, time, arrival, timed)
        if not timed or not (name in self._by_body or name in self._by_head):
            return
        previous = self._bursts.note(name, key, time)
        for rule in () if event.historical else self._by_body.get(name, ()):
            is_news = time + rule.lag_high + self._grace > arrival
            if is_news and (previous is None or self._was_answered(rule, key, previous)):
                self._expect(rule, key, time, reopened=previous is not None)

    def expire(self) -> None:
        """End the wait whose deadline is next."""
        id_, due = self._deadlines.pop()
        expectation = self.open[id_]
        rule = self._rules.get(expectation.rule)
        if expectation.overdue or not rule:
            return self._close(expectation)
        result = Result.EARLY if expectation.excused else Result.MISSED
        if not self._coverage.was_heard(expectation.head, expectation.earliest, expectation.latest):
            result = Result.UNHEARD
        return self._finish(expectation, Outcome(result, rule, expectation, expectation.key, due, due))

    def keep_waiting(self, missed: Expectation) -> None:
        self._put(replace(missed, overdue=True))
        if len(self._overdue_ids) > self._limit:
            self._close(self.open[next(iter(self._overdue_ids))])

    def abandon(self) -> None:
        """End every wait in silence, as when the clock that they were timed by has jumped."""
        for expectation in [each for each in self.open.values() if not each.overdue]:
            self._close(expectation)
        self._bursts.clear()

    def _was_answered(self, rule: Rule, key: str | None, body_time: float) -> bool:
        last = next(reversed(self._waiting.get((rule.id, key), {}).values()), None)
        return self._bursts.has_come(rule.head, key, body_time) and (last is None or last.excused)

    def _expect(self, rule: Rule, key: str | None, time: float, *, reopened: bool) -> None:
        if self._knowledge.outages.ongoing(rule.head):
            return
        if len(self.open) - len(self._overdue_ids) >= self._limit:
            self.refused += 1
            return
        guess, heads = rule.mark == GUESS, self._knowledge.own.histories.get(rule.head)
        self._last_id += 1
        expectation = Expectation(
            *(self._last_id, rule.id, rule.body, rule.head, key, time),
            earliest=time + rule.lag_low,
            latest=time + rule.lag_high,
            probability=rule.confidence if guess else self.records.probability(rule, reopened=reopened),
            alerting=self._listener.alerts_for(rule, reopened=reopened),
            guess=guess,
            # The head may have arrived before its body did.
            excused=bool(heads and heads.first_after(round(1000 * time), key_hash(key)) is not None),
            reopened=reopened,
        )
        self._put(expectation)
        if rule.folded_into not in self._rules:
            self._listener.on_expected(expectation)

    def _answer(self, event: Event, time: float, arrival: float, timed: bool) -> None:
        results = {
            rule.id: self._match(rule, event.key, time, arrival, timed)
            for rule in self._by_head.get(event.name, ())
        }
        if not (overdue := self._overdue.get((event.name, event.key))):
            return
        missed = [each for each in overdue.values() if each.body_time <= time]
        # A head that answers a later body ends these waits, but it is not the missing one.
        for expectation in missed:
            if results.get(expectation.rule) is Result.ON_TIME:
                self._close(expectation)
        if latest := next((each for each in reversed(missed) if each.id in self.open), None):
            self._close(latest)
            if rule := self._rules.get(latest.rule):
                self._listener.on_outcome(Outcome(Result.LATE, rule, latest, event.key, time, arrival))

    def _match(self, rule: Rule, key: str | None, time: float, arrival: float, timed: bool) -> Result | None:
        """Give a head to the oldest wait whose window holds it, or else to the oldest that has had none."""
        waiting = self._waiting.get((rule.id, key))
        if not waiting:
            if timed and (rule.head, key) not in self._overdue:
                self._listener.on_outcome(Outcome(Result.NO_BODY, rule, None, key, time, arrival))
            return None
        hit = next((each for each in waiting.values() if time <= each.latest), None) if timed else None
        if hit and hit.earliest <= time:
            self._finish(hit, Outcome(Result.ON_TIME, rule, hit, key, time, arrival))
            if not hit.excused:
                return Result.ON_TIME
        unanswered = next((each for each in waiting.values() if not each.excused), None)
        if unanswered and unanswered.body_time <= time:
            if timed and time > unanswered.latest:
                self._finish(unanswered, Outcome(Result.LATE, rule, unanswered, key, time, arrival))
            else:  # It goes on waiting, since a busy head often comes again within the window.
                self._put(replace(unanswered, excused=True))
        return Result.ON_TIME if hit and hit.earliest <= time else None

    def _finish(self, expectation: Expectation, outcome: Outcome) -> None:
        if outcome.result is not Result.UNHEARD:
            self.records.note(outcome.rule, expectation, outcome.result)
        self._close(expectation)
        self._listener.on_outcome(outcome)

    def _queue_of(self, expectation: Expectation) -> tuple[_Queues, tuple[str, str | None]]:
        if expectation.overdue:
            return self._overdue, (expectation.head, expectation.key)
        return self._waiting, (expectation.rule, expectation.key)

    def _put(self, expectation: Expectation) -> None:
        self.open[expectation.id] = expectation
        self._index(expectation)

    def _index(self, expectation: Expectation) -> None:
        queues, place = self._queue_of(expectation)
        queues.setdefault(place, {})[expectation.id] = expectation
        if expectation.overdue:
            self._overdue_ids[expectation.id] = None
        patience = _RESOLVABLE_FOR if expectation.overdue else self._grace
        self._deadlines.set(expectation.id, expectation.latest + patience)

    def _close(self, expectation: Expectation) -> None:
        queues, place = self._queue_of(expectation)
        del queues[place][expectation.id], self.open[expectation.id]
        if not queues[place]:
            del queues[place]
        self._overdue_ids.pop(expectation.id, None)
        self._deadlines.cancel(expectation.id)
