"""An event's way through the product. `serve` and `backtest` feed it from different sources and clocks."""

import heapq
import logging
from collections.abc import Iterable

from edge_ne.edge.alerting.alerts import Alert, Expectation
from edge_ne.edge.config import Config
from edge_ne.edge.engine.matcher import Output, Watcher
from edge_ne.edge.engine.state import State
from edge_ne.edge.engine.study import Analyst, Habit, Insight, Task, guess_rule, prior_of
from edge_ne.edge.priors import PriorModel, end_name
from edge_ne.edge.watches.unusual_time import UnusualTimes
from edge_ne.trainer.core.events import Event
from edge_ne.trainer.discovery.rules import Rule
from edge_ne.trainer.discovery.search import EVER
from edge_ne.trainer.embedding.scorer import Scorer
from edge_ne.trainer.memory.knowledge import Knowledge

_UNUSUAL_SHARE = 0.2
_EVICTED_SHARE = 0.25
_LEAST_ROOM = 5
_MOST_SOURCES_OFFLINE = 10_000
_MOST_FIRST_GUESSES = 20  # Between passes. Each takes a few milliseconds of the stream's time.

log = logging.getLogger(__name__)


class Pipeline:
    """Learns, expects and alerts. The slow work goes out as a `Task` and comes back as an `Insight`.

    Attributes:
        types: How many are known.
        evicted: How many have been dropped to stay within the limit.
    """

    def __init__(
        self,
        state: State,
        config: Config,
        scorer: Scorer,
        priors: PriorModel | None,
        restored: Iterable[Expectation] = (),
    ) -> None:
        self.state, self.config, self.scorer, self.priors = state, config, scorer, priors
        state.site.provider = scorer.provider
        state.site.manual = [rule.as_rule() for rule in config.rule]
        self.watcher = Watcher(state, config.alerts.grace, config.limits.expectations, restored)
        unusual_budget = _UNUSUAL_SHARE * config.alerts.budget if config.alerts.unusual_time else 0
        self._unusual = UnusualTimes(unusual_budget)
        self._overdue_budget = config.alerts.budget - unusual_budget
        self.habits: dict[str, Habit] = {}
        self.evicted = 0
        self._guesses: list[Rule] = []
        self._first_guesses = 0
        self._unusual_alerts: list[Alert] = []
        self.restart()

    def restart(self) -> None:
        """Study everything afresh, after the state was changed by other means than events."""
        names = self.state.knowledge.names()
        self.types = len(names)
        self.analyst = Analyst(self.state, self.config, self.scorer, self.priors)
        self.changed = dict.fromkeys(names, EVER)
        self._frozen: Knowledge | None = None
        self._inherited = sum(map(self.state.knowledge.is_inherited, names))
        self._room = self._inherited + self.config.limits.types
        self._guesses = [guess for guess in self._guesses if guess.body in self.state.knowledge]
        self.watch_rules()

    def accept(self, event: Event, arrival: float, *, timed: bool = True) -> bool:
        """Take an event, unless it is a repeat. If not `timed`, its arrival says nothing of when it was."""
        knowledge, name = self.state.knowledge, event.name
        is_new = name not in knowledge
        if not knowledge.learn(event, arrival if timed else None):
            return False
        if is_new:
            self._welcome(name)
        if event.source:
            self._note_source(name, event.source, arrival)
        time, timed = (arrival, timed) if event.time is None else (event.time, True)
        if (millis := round(1000 * time)) < self.changed.get(name, millis + 1):
            self.changed[name] = millis
        self.watcher.observe(event, time, arrival, timed=timed)
        muted = name in self.state.site.controls.muted
        if timed and not muted and (alert := self._unusual.check(event, time, arrival)):
            self._unusual_alerts.append(alert)
        return True

    def set_available(self, source: str, online: bool, time: float) -> bool:
        """Suspend or resume what is expected of a source and those below it. Says whether that is news."""
        offline = self.state.site.offline
        if online != (source in offline):
            return False
        if online:
            offline.remove(source)
        elif len(offline) < _MOST_SOURCES_OFFLINE:
            offline.add(source)
        outages = self.state.knowledge.outages
        for name, own in self.state.sources.items():
            if any(path in offline for path in _paths_to(own)):
                if not outages.ongoing(name) and source in _paths_to(own):
                    outages.begin(name, round(1000 * time))
            else:
                outages.end(name, round(1000 * time))
        return True

    def take(self) -> Output:
        output = self.watcher.take()
        output.alerts += self._unusual_alerts
        self._unusual_alerts.clear()
        return output

    def task(self, *, thorough: bool) -> Task:
        changed, self.changed, self._first_guesses = self.changed, {}, 0
        self._frozen = self.state.knowledge.frozen(self._frozen, changed)
        return Task(self._frozen, changed, self.state.pinned, thorough)

    def adopt(self, insight: Insight) -> None:
        self.state.learned, self.state.site.routines = insight.findings
        fresh = [guess for guess in self._guesses if guess.body not in insight.habits]
        self._guesses, self.habits = insight.guesses + fresh, insight.habits
        self._unusual.set_habits(insight.habits)
        self.watch_rules()

    def watch_rules(self) -> None:
        """Apply the rules and the owner's controls as they now stand."""
        site = self.state.site
        guesses = [guess for guess in self._guesses if not {guess.body, guess.head} & site.controls.muted]
        self.watcher.set_rules([*guesses, *self.state.rules], self._overdue_budget)

    @property
    def is_full(self) -> bool:
        return self.types > self._room

    def evict(self, limit: str) -> None:
        """Drop the quarter of the own types that have been seen least. Those in rules, or pinned, stay."""
        state, knowledge = self.state, self.state.knowledge
        protected = state.site.controls.pinned.union(*((rule.body, rule.head) for rule in state.rules))
        histories = knowledge.own.histories
        candidates = (
            name for name in histories if name not in protected and not knowledge.is_inherited(name)
        )
        count = int((self.types - self._inherited) * _EVICTED_SHARE)
        names = heapq.nsmallest(
            count, candidates, lambda name: (histories[name].events, histories[name].newest)
        )
        state.forget_types(set(names))
        self.changed.update(dict.fromkeys(names, knowledge.newest))
        if self._frozen:
            self.changed = {
                name: time for name, time in self.changed.items() if name in knowledge or name in self._frozen
            }
        self.types -= len(names)
        self.evicted += len(names)
        self._room = max(self._room, self.types + _LEAST_ROOM)  # In case all that is left is protected.
        log.warning("dropped the %d rarest types to stay within %s", len(names), limit)

    def _welcome(self, name: str) -> None:
        self.types += 1
        if self._first_guesses < _MOST_FIRST_GUESSES and end_name(name):
            self._first_guesses += 1
            if guess := guess_rule(name, prior_of(self.priors, self.config, name)):
                self._guesses.append(guess)
                self.watch_rules()

    def _note_source(self, name: str, source: str, time: float) -> None:
        self.state.sources[name] = source
        if self.state.site.offline:
            for path in _paths_to(source):  # It has just spoken, so it is online whatever was said of it.
                self.set_available(path, True, time)


def _paths_to(source: str) -> list[str]:
    levels = source.split("/")
    return ["/".join(levels[: depth + 1]) for depth in range(len(levels))]
