"""What may be known of the engine from outside. Nothing that it gives can change the state."""

from collections.abc import Container, Iterable, Mapping
from copy import copy, deepcopy
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

import msgspec

from edge_ne.edge.engine.engine import Engine
from edge_ne.edge.engine.models import for_any_version, own_rules
from edge_ne.edge.engine.queries import Answer, answer
from edge_ne.edge.engine.state import Site, State
from edge_ne.edge.engine.study import prior_of
from edge_ne.edge.engine.watch_books import LINKS
from edge_ne.edge.priors import Habit, Prior
from edge_ne.edge.watches.outcomes import Expectation
from edge_ne.trainer.core.errors import Problem
from edge_ne.trainer.discovery.rules import Rule
from edge_ne.trainer.memory.origin import Origin

_MOST_CLOCKS = 20


class Status(msgspec.Struct, frozen=True):
    events: int
    types: int
    rules: int
    rejected: int
    online: bool
    provider: str
    model: int | None
    alerting_rules: int
    expectations: int
    overdue: int
    refused_expectations: int
    evicted_types: int
    unheard_rules: int
    incidents: int
    frozen: bool
    healthy: bool
    problems: tuple[Problem, ...]
    clock_offsets: dict[str, float]


@dataclass(frozen=True)
class Snapshot:
    """Taking one only copies references. Sorting and searching are left to the thread that reads it."""

    status: Status
    site: Site
    learned: tuple[Rule, ...]
    alerting: frozenset[str]
    expectations: tuple[Expectation, ...]
    habits: Mapping[str, Habit]

    @cached_property
    def rules(self) -> list[Rule]:
        return self.site.controls.apply(self.learned, self.site.manual)


class EngineView:
    """Call it on the engine's thread, `prior` apart. What it gives may go to any other."""

    def __init__(self, engine: Engine) -> None:
        self._engine, self._state = engine, engine.state

    @property
    def revision(self) -> int:
        """Rises whenever the rules may have changed."""
        return self._engine.revision

    def status(self, *, online: bool = True, problems: tuple[Problem, ...] = ()) -> Status:
        engine, state, matcher = self._engine, self._state, self._engine.watching.matcher
        return Status(
            events=state.knowledge.events,
            types=engine.types,
            rules=len({rule.id for rule in (*state.learned, *state.site.manual)}),
            rejected=state.rejected,
            online=online,
            provider=engine.scorer.provider,
            model=state.site.model.version if state.site.model else None,
            alerting_rules=len(engine.watching.alerting),
            expectations=len(matcher.open),
            overdue=matcher.overdue,
            refused_expectations=matcher.refused,
            evicted_types=engine.evicted,
            unheard_rules=sum(bool(rule.unheard) for rule in state.site.manual),
            incidents=len(engine.watching.incidents.open),
            frozen=state.site.frozen,
            healthy=online and not any(problem.grave for problem in problems),
            problems=problems,
            clock_offsets=dict(islice(engine.clocks.offsets.items(), _MOST_CLOCKS)),
        )

    def site(self) -> Site:
        site = self._state.site
        return msgspec.structs.replace(
            site,
            manual=list(site.manual),
            routines=list(site.routines),
            controls=deepcopy(site.controls),
            filters=list(site.filters),
            offline=set(site.offline),
            renewals=set(site.renewals),
        )

    def rules(self) -> list[Rule]:
        return self._state.rules

    def alerting(self) -> frozenset[str]:
        """The ids of the rules that alert."""
        return self._engine.watching.alerting

    def snapshot(self, *, online: bool = True, problems: tuple[Problem, ...] = ()) -> Snapshot:
        watching = self._engine.watching
        return Snapshot(
            self.status(online=online, problems=problems),
            self.site(),
            tuple(self._state.learned),
            watching.alerting,
            tuple(watching.matcher.open.values()),
            dict(self._engine.habits),
        )

    def answer(self, body: str, head: str) -> Answer:
        state = self._state
        rules = (*state.learned, *state.site.manual)
        return next(answer(state.knowledge, self._engine.scorer, rules, [(body, head)]))

    def prior(self, name: str) -> Prior:
        return prior_of(self._engine.priors, self._engine.config, name)

    def event_counts(self) -> dict[str, int]:
        """The events of each type. One that is known only from a model has none."""
        knowledge = self._state.knowledge
        counts = dict.fromkeys(
            knowledge.model.rows.keys() - knowledge.forgotten_types if knowledge.model else (), 0
        )
        for origin in knowledge.origins:
            for name, history in origin.histories.items():
                counts[name] = counts.get(name, 0) + history.events
        return counts

    def own_learning(self) -> State:
        """A copy of all that has been learned, with the rules that it would hold without its model."""
        state = self._state
        return State(
            state.knowledge.frozen(), learned=for_any_version(own_rules(state)), rejected=state.rejected
        )

    def state_of(self, *names: str) -> State:
        """A copy of the state that holds only these types' events."""

        def narrow(origin: Origin) -> Origin:
            held = {name: origin.histories[name] for name in names if name in origin.histories}
            return replace(origin, histories=held)

        state, part = self._state, copy(self._state.knowledge)
        part.own, part.others = narrow(part.own), {id_: narrow(each) for id_, each in part.others.items()}
        ledger = state.ledger.copy_of(lambda book: book == f"{LINKS} watches")
        return State(part.frozen(), self.site(), list(state.learned), ledger=ledger)


def listed(rules: Iterable[Rule], alerting: Container[str]) -> list[dict[str, object]]:
    """Rules as `rules --json` and the `rules` topic give them."""
    return [msgspec.structs.asdict(rule) | {"alerting": rule.id in alerting} for rule in rules]
