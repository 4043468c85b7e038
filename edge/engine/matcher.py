"""Expecting heads when bodies occur, and noticing the ones that do not come.

It has no clock of its own. `observe` is told each event's arrival, and `advance` the time up to which
everything has been heard, so the daemon and a backtest run the same code.
"""

import heapq
from collections import OrderedDict, defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

from edge_ne.edge.alerting import alerts, budget
from edge_ne.edge.alerting.alerts import Alert, Expectation
from edge_ne.edge.engine.state import Record, State
from edge_ne.trainer.core.events import Event
from edge_ne.trainer.core.timetext import DAY
from edge_ne.trainer.discovery.arrange import same_source
from edge_ne.trainer.discovery.rules import Rule
from edge_ne.trainer.memory.occurrences import key_hash

GUESS = "guess"
"""The mark of a stand-in rule that comes from the duration prior."""

_RESOLVABLE_FOR = 7 * DAY
_TOLERATED_OUTAGE = 0.02


@dataclass
class Output:
    """What has happened since the last `take`. In `changes`, None means that the expectation is over."""

    expected: list[Expectation] = field(default_factory=list)
    alerts: list[Alert] = field(default_factory=list)
    changes: dict[int, Expectation | None] = field(default_factory=dict)


class Watcher:
    """Keeps the open expectations.

    Attributes:
        refused: Expectations that were not opened because `limit` were open already.
        on_outcome: Told each expectation that ends, and whether its head came in the window.
    """

    def __init__(self, state: State, grace: float, limit: int, restored: Iterable[Expectation] = ()) -> None:
        self.state, self.grace, self.limit = state, grace, limit
        self.alerting: set[str] = set()
        self.open: dict[int, Expectation] = {}
        self.refused = 0
        self.on_outcome: Callable[[Expectation, bool], None] = lambda expectation, hit: None
        self._output = Output()
        self._rules: dict[str, Rule] = {}
        self._by_body: dict[str, list[Rule]] = {}
        self._by_head: dict[str, list[Rule]] = {}
        self._gaps: dict[str, float] = {}
        self._waiting: dict[tuple[str, str | None], list[Expectation]] = {}
        self._overdue: dict[tuple[str, str | None], list[Expectation]] = {}
        self._deadlines: list[tuple[float, int]] = []
        self._last_bodies: OrderedDict[tuple[str, str | None], float] = OrderedDict()
        self._told: deque[tuple[Rule, Expectation]] = deque(maxlen=32)
        self._last_id = self._last_stored_id = 0
        for expectation in restored:
            self._index(expectation)
            self._last_bodies[expectation.body, expectation.key] = (
                expectation.body_time
            )  # Its burst may go on.
            self._last_id = self._last_stored_id = max(self._last_id, expectation.id)

    @property
    def overdue(self) -> int:
        """How many heads have raised an alert and have still not come."""
        return len(self._overdue)

    def set_rules(self, rules: Iterable[Rule], false_alerts_a_day: float) -> None:
        """Watch these rules from now on. Expectations of any others end in silence."""
        self._rules = {rule.id: rule for rule in rules if not rule.muted}
        self.state.records = {
            id_: budget.record_for(rule, self.state.records) for id_, rule in self._rules.items()
        }
        self.alerting = budget.choose_alerting(self._rules.values(), self.state.records, false_alerts_a_day)
        self._by_body, self._by_head, self._gaps = defaultdict(list), defaultdict(list), {}
        for rule in self._rules.values():
            # A near-copy says nothing new, unless it is the one to notice a missing head.
            if rule.folded_into not in self._rules or rule.id in self.alerting:
                self._by_body[rule.body].append(rule)
            self._by_head[rule.head].append(rule)

    def observe(self, event: Event, time: float, arrival: float, *, timed: bool = True) -> None:
        """Take an event. If it is not `timed`, it happened at some unknown time before its arrival."""
        if event.name in self._by_head or self._overdue:
            self._answer(event, time, arrival, timed)
        if timed and event.name in self._by_body and self._is_onset(event, time) and not event.historical:
            for rule in self._by_body[event.name]:
                if time + rule.lag_high + self.grace > arrival:
                    self._expect(rule, event.key, time)

    def is_due(self, now: float) -> bool:
        while self._deadlines and self._deadlines[0][1] not in self.open:
            heapq.heappop(self._deadlines)
        return bool(self._deadlines) and self._deadlines[0][0] <= now

    def advance(self, now: float) -> None:
        """End the expectations whose time is up."""
        while self.is_due(now):
            due, id_ = heapq.heappop(self._deadlines)
            expectation = self.open[id_]
            if expectation.overdue or expectation.rule not in self._rules or self._was_blind(expectation):
                self._close(expectation)
            else:
                self._lapse(expectation, due)

    def abandon(self) -> None:
        """End every wait in silence, as when the clock that they were timed by has jumped."""
        for expectation in [each for each in self.open.values() if not each.overdue]:
            self._close(expectation)
        self._last_bodies.clear()

    def take(self) -> Output:
        output, self._output, self._last_stored_id = self._output, Output(), self._last_id
        return output

    def _is_onset(self, event: Event, time: float) -> bool:
        knowledge, place = self.state.knowledge, (event.name, event.key)
        if event.name not in self._gaps:
            self._gaps[event.name] = knowledge.merging_gap(event.name) / 1000
        previous = self._last_bodies.pop(place, None)
        self._last_bodies[place] = time if previous is None else max(time, previous)
        oldest = next(iter(self._last_bodies.values()))
        while oldest < time - knowledge.settings.burst_gap or len(self._last_bodies) > max(self.limit, 1):
            self._last_bodies.popitem(last=False)
            oldest = next(iter(self._last_bodies.values()))
        return previous is None or abs(time - previous) > self._gaps[event.name]

    def _expect(self, rule: Rule, key: str | None, time: float) -> None:
        knowledge = self.state.knowledge
        if knowledge.outages.ongoing(rule.head):
            return
        if len(self.open) >= self.limit:
            self.refused += 1
            return
        guess = rule.mark == GUESS
        chance = rule.confidence if guess else budget.probability(rule, self.state.records[rule.id])
        self._last_id += 1
        window = time + rule.lag_low, time + rule.lag_high
        alerting = rule.id in self.alerting
        expectation = Expectation(
            self._last_id, rule.id, rule.body, rule.head, key, time, *window, chance, alerting, guess
        )
        # The head may have arrived before its body did.
        heads = knowledge.own.histories.get(rule.head)
        if heads and heads.first_after(round(1000 * time), key_hash(key)) is not None:
            expectation.excused = True
        self._index(expectation)
        self._output.changes[expectation.id] = expectation
        if rule.folded_into not in self._rules:
            self._output.expected.append(expectation)

    def _answer(self, event: Event, time: float, arrival: float, timed: bool) -> None:
        on_time = set()
        for rule in self._by_head.get(event.name, ()):
            waiting = self._waiting.get((rule.id, event.key), ())
            hit = next((each for each in _until(waiting, time) if timed and time <= each.latest), None)
            if hit:
                on_time.add(rule.id)
                self._finish(hit, hit=True)
            elif early := next(
                (each for each in waiting if not each.excused and each.body_time <= time), None
            ):
                early.excused = True
                self._output.changes[early.id] = early
        for expectation in list(self._overdue.get((event.name, event.key), ())):
            if expectation.body_time <= time:
                # A head that answers a later body ends the wait, but it is not the missing one.
                if expectation.rule not in on_time:
                    self._output.alerts.append(alerts.resolved(expectation, time, arrival))
                self._close(expectation)

    def _was_blind(self, expectation: Expectation) -> bool:
        """Whether the head may have come unheard. A short restart within a long window is let pass."""
        outages, head = self.state.knowledge.outages, expectation.head
        if not outages.spans:
            return False
        earliest, latest = round(1000 * expectation.earliest), round(1000 * expectation.latest)
        return outages.within(head, latest, latest + 1) > 0 or outages.within(
            head, earliest, latest
        ) > _TOLERATED_OUTAGE * (latest - earliest)

    def _lapse(self, expectation: Expectation, due: float) -> None:
        rule = self._rules[expectation.rule]
        self._finish(expectation, hit=False)
        if expectation.alerting and not expectation.excused and not self._is_told(expectation, rule):
            self._output.alerts.append(alerts.overdue(expectation, rule, due))
            self._told.append((rule, expectation))
            expectation.overdue = True
            self._index(expectation)
            self._output.changes[expectation.id] = expectation

    def _is_told(self, expectation: Expectation, rule: Rule) -> bool:
        """Whether an alert has told of the same missing head, or of one that comes with it."""
        for other in self._overdue.get((rule.head, expectation.key), ()):
            if (expectation.earliest if other.rule == rule.id else expectation.body_time) <= other.latest:
                return True
        return any(
            told.id != rule.id
            and other.key == expectation.key
            and expectation.earliest <= other.latest
            and (
                (told.folded_into or told.id) == (rule.folded_into or rule.id)
                or (other.body_time == expectation.body_time and same_source(told.head, rule.head))
            )
            for told, other in self._told
        )

    def _finish(self, expectation: Expectation, *, hit: bool) -> None:
        record = self.state.records.get(expectation.rule) or Record(1)
        lapsed = not hit and not expectation.excused
        budget.note_outcome(record, hit=hit, lapsed_body=expectation.body_time if lapsed else None)
        self.on_outcome(expectation, hit)
        self._close(expectation)

    def _shelf(
        self, expectation: Expectation
    ) -> tuple[dict[tuple[str, str | None], list[Expectation]], tuple[str, str | None]]:
        if expectation.overdue:
            return self._overdue, (expectation.head, expectation.key)
        return self._waiting, (expectation.rule, expectation.key)

    def _index(self, expectation: Expectation) -> None:
        shelf, place = self._shelf(expectation)
        shelf.setdefault(place, []).append(expectation)
        self.open[expectation.id] = expectation
        due = expectation.latest + (_RESOLVABLE_FOR if expectation.overdue else self.grace)
        heapq.heappush(self._deadlines, (due, expectation.id))
        if len(self._deadlines) > 2 * len(self.open) + 1000:
            self._deadlines = sorted(entry for entry in self._deadlines if entry[1] in self.open)

    def _close(self, expectation: Expectation) -> None:
        shelf, place = self._shelf(expectation)
        shelf[place].remove(expectation)
        if not shelf[place]:
            del shelf[place]
        del self.open[expectation.id]
        if expectation.id <= self._last_stored_id:
            self._output.changes[expectation.id] = None
        else:
            self._output.changes.pop(expectation.id, None)


def _until(waiting: Iterable[Expectation], time: float) -> Iterator[Expectation]:
    """Those whose window has opened."""
    return (expectation for expectation in waiting if expectation.earliest <= time)
