"""The kinds of watch at work: what each is lent and told, and where its findings go."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import tzinfo
from typing import Any, TypeVar

from edge_ne.edge.alerting import budget
from edge_ne.edge.alerting.alerts import Alert, Finding
from edge_ne.edge.alerting.stages import DropRepeats, Mute, Stage
from edge_ne.edge.config import Config
from edge_ne.edge.engine.coverage import Coverage
from edge_ne.edge.engine.matcher import Matcher
from edge_ne.edge.engine.state import State
from edge_ne.edge.engine.timers import Deadlines
from edge_ne.edge.ledger import Book
from edge_ne.edge.watches.contract import Kind, Watch
from edge_ne.edge.watches.outcomes import Expectation, Outcome, Result, TrackRecord
from edge_ne.trainer.core.events import Event
from edge_ne.trainer.core.timetext import Seconds, millis
from edge_ne.trainer.discovery.rules import Rule
from edge_ne.trainer.memory.occurrences import key_hash

_Row = TypeVar("_Row")
Watches = Mapping[str, Mapping[str, Watch]]
"""By kind, and then by id."""


class Watching:
    """
    Attributes:
        alerting: The ids of the rules that may alert.
        expected: The expectations to publish, which the engine takes, as it does `alerts`.
        tally: Told each outcome.
    """

    def __init__(self, state: State, config: Config, coverage: Coverage) -> None:
        self.state, self.coverage, self.zone = state, coverage, config.zone
        self.matcher = Matcher(state, coverage, self, config.alerts.grace, config.limits.expectations)
        self.alerting: frozenset[str] = frozenset()
        self.expected: list[Expectation] = []
        self.alerts: list[Alert] = []
        self.tally: Callable[[Outcome], None] | None = None
        self._budget = config.alerts.budget
        self._stages: list[Stage] = [
            Mute(state.site.controls),
            DropRepeats(state.ledger, config.limits.expectations),
        ]
        self._timers: Book[str, float] = state.ledger.book("timers", float)
        self._timer_order = Deadlines(self._timers.items())
        self._kinds = {kind.name: kind(_Desk(self, kind.name)) for kind in config.alerts.kinds}
        self._watches: dict[str, Book[str, Watch]] = {
            name: state.ledger.book(f"{name} watches", kind.watch_type) for name, kind in self._kinds.items()
        }
        self._by_event: dict[str, list[Kind[Any]]] = {}
        self._by_result = {
            result: [kind for kind in self._kinds.values() if result in kind.results] for result in Result
        }

    def watches(self) -> Watches:
        return {kind: dict(watches.items()) for kind, watches in self._watches.items()}

    def adopt(self, learned: Watches) -> None:
        """Hold these watches, but for those whose types have been dropped."""
        knowledge = self.state.knowledge
        for kind, watches in learned.items():
            self._watches[kind].replace_all(
                {id_: each for id_, each in watches.items() if all(name in knowledge for name in each.names)}
            )

    def arm(self, rules: Sequence[Rule]) -> None:
        """Share out the budget, under the rules and the owner's controls as they now stand."""
        self.matcher.records.keep_only({rule.id for rule in rules})
        rules, muted = [rule for rule in rules if not rule.muted], self.state.site.controls.muted
        audible = {
            kind: {id_: each for id_, each in watches.items() if muted.isdisjoint((id_, *each.names))}
            for kind, watches in self._watches.items()
        }
        offers = [offer for name, kind in self._kinds.items() for offer in kind.offer(audible[name], rules)]
        shared = 1 - sum(kind.reserve for kind in self._kinds.values())
        chosen, by_event = budget.choose(offers, shared * self._budget), defaultdict(list)
        for name, kind in self._kinds.items():
            kind.arm(audible[name], chosen, kind.reserve * self._budget)
            for heard in kind.hears:
                by_event[heard].append(kind)
        self._by_event = dict(by_event)
        self.alerting = frozenset(rule.id for rule in rules if self.alerts_for(rule, reopened=False))
        self.matcher.set_rules(rules, self.alerting)

    def observe(self, event: Event, time: Seconds, arrival: Seconds, *, timed: bool) -> None:
        self.matcher.observe(event, time, arrival, timed=timed)
        for kind in self._by_event.get(event.name, ()) if timed else ():
            kind.on_event(event, time, arrival)

    @property
    def next_deadline(self) -> Seconds:
        return min(self.matcher.next_deadline, self._timer_order.next)

    def advance(self, now: Seconds) -> None:
        while (due := self.next_deadline) <= now:
            if due == self.matcher.next_deadline:
                self.matcher.expire()
                continue
            timer, _ = self._timer_order.pop()
            del self._timers[timer]
            kind, _, name = timer.partition(" ")
            if kind in self._kinds:
                self._kinds[kind].on_timer(name, due)

    def set_timer(self, timer: str, time: Seconds | None) -> None:
        if time is None:
            self._timers.pop(timer, None)
            self._timer_order.cancel(timer)
        else:
            self._timers[timer] = time
            self._timer_order.set(timer, time)

    def tell(self, finding: Finding) -> bool:
        for stage in self._stages:
            if (admitted := stage.admit(finding)) is None:
                return False
            finding = admitted
        self.alerts.append(finding.as_alert())
        return True

    def alerts_for(self, rule: Rule, *, reopened: bool) -> bool:
        return any(kind.alerts_for(rule, reopened=reopened) for kind in self._by_result[Result.MISSED])

    def on_expected(self, expectation: Expectation) -> None:
        self.expected.append(expectation)

    def on_outcome(self, outcome: Outcome) -> None:
        if self.tally:
            self.tally(outcome)
        for kind in self._by_result[outcome.result]:
            kind.on_outcome(outcome)


@dataclass(frozen=True)
class _Desk:
    _watching: Watching
    _kind: str

    @property
    def zone(self) -> tzinfo:
        return self._watching.zone

    def book(self, name: str, kind: type[_Row]) -> Book[Any, _Row]:
        return self._watching.state.ledger.book(f"{self._kind} {name}", kind)

    def set_timer(self, name: str, time: Seconds | None) -> None:
        self._watching.set_timer(f"{self._kind} {name}", time)

    def was_heard(self, name: str, start: Seconds, end: Seconds) -> bool:
        return self._watching.coverage.was_heard(name, start, end)

    def times_of(self, name: str, key: str | None, start: Seconds) -> list[Seconds]:
        history = self._watching.state.knowledge.own.histories.get(name)
        times: Iterable[int] = history.times_after(millis(start), key_hash(key)) if history else ()
        return [time / 1000 for time in times]

    def record(self, rule: Rule) -> TrackRecord:
        return self._watching.matcher.records.of(rule)

    def tell(self, finding: Finding) -> bool:
        return self._watching.tell(finding)

    def keep_waiting(self, expectation: Expectation) -> None:
        self._watching.matcher.keep_waiting(expectation)
