"""The kinds of watch at work: what each is lent and told, and where its findings go."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from edge_ne.edge.alerting import budget
from edge_ne.edge.alerting.alerts import Alert, Finding
from edge_ne.edge.alerting.budget import Offer
from edge_ne.edge.alerting.incidents import Incidents
from edge_ne.edge.alerting.notices import Notice
from edge_ne.edge.alerting.presence import Presence
from edge_ne.edge.alerting.stages import DropRepeats, Inhibit, Mute, Stage, Told
from edge_ne.edge.config import Config
from edge_ne.edge.engine import arming
from edge_ne.edge.engine.coverage import SLEEP, Coverage
from edge_ne.edge.engine.desk import EngineDesk
from edge_ne.edge.engine.failures import Failures
from edge_ne.edge.engine.matcher import Matcher
from edge_ne.edge.engine.noticing import Held, notices, notices_of_things
from edge_ne.edge.engine.state import State
from edge_ne.edge.engine.timers import Timers
from edge_ne.edge.engine.watch_books import LINKS, SIGNS, Watches, watch_books
from edge_ne.edge.ledger import Book
from edge_ne.edge.priors import Prior
from edge_ne.edge.watches.contract import ALL, Kind, Report
from edge_ne.edge.watches.outcomes import Expectation, Outcome, Result
from edge_ne.edge.watches.stuck import Stuck
from edge_ne.edge.watches.watch import Link, Watch
from edge_ne.firmware_bridge.instants import CLOCK_IS_SET
from edge_ne.trainer.core.events import Event
from edge_ne.trainer.core.names import parse_name
from edge_ne.trainer.core.timetext import Seconds
from edge_ne.trainer.core.units import UNIT, Unit, Units
from edge_ne.trainer.discovery.rules import Rule

_MOST_UNITS = 2000
_QUIET_CYCLES, _LONGEST_QUIET = 3, 2 * 3600  # For which a link must be normal before its incident closes.


class Watching:
    """
    Attributes:
        links: Those that are armed, with the limits that they are held to.
        alerting: The ids of the rules among them.
        expected: The expectations to publish, which the engine takes, as it does `alerts` and `notices`.
        tally: Told each outcome.
    """

    def __init__(self, state: State, config: Config) -> None:
        self.state, self.zone = state, config.zone
        self.timers = Timers(state.ledger, config.limits.expectations + config.limits.types)
        self.coverage = coverage = Coverage(state, self.timers)
        coverage.report = self.report
        self.signs: Book[str, bool] = state.ledger.book(SIGNS, bool)
        self.units = Units(state.site.units)
        self.matcher = Matcher(state, coverage, self, config.alerts.grace, config.limits.expectations)
        self.incidents = Incidents(state.ledger)
        self.links: dict[str, Link] = {}
        self.alerting: frozenset[str] = frozenset()
        self.graph = arming.Graph()
        self.expected: list[Expectation] = []
        self.alerts: list[Alert] = []
        self.notices: list[Notice] = []
        self.tally: Callable[[Outcome], None] | None = None
        self.failures = Failures(state.ledger, lambda: state.now, lambda notice: self.notices.append(notice))
        self._budget = config.alerts.budget
        told = Told(state.ledger, config.limits.expectations)
        self._presence = Presence(state.site.controls, state.knowledge.latest)
        self._stages: list[Stage] = [
            Mute(state.site.controls),
            self._presence,
            DropRepeats(told),
            Inhibit(told, self.incidents.is_disabled),
            self.incidents,
            told,
        ]
        self._kinds = {kind.name: kind(EngineDesk(self, kind)) for kind in config.alerts.kinds}
        self._guards = {name: self.failures.guard(f"the {name} watch") for name in self._kinds}
        self._matching = self.failures.guard("waiting for events")
        self._books = watch_books(state.ledger, config.alerts.kinds)
        self._chosen = state.ledger.book("chosen", bool)
        self._known_units: dict[Unit, None] = {}
        self._alerting: dict[str, Link] = {}
        self._by_event: dict[str, list[Kind[Any]]] = {}
        self._held: dict[str, Held] = {}
        self._by_result = {
            result: [kind for kind in self._kinds.values() if result in kind.results] for result in Result
        }

    @property
    def alerting_links(self) -> Collection[Link]:
        """All the watches of a pair that may alert, whether or not they are rules."""
        return self._alerting.values()

    @property
    def held(self) -> Collection[Held]:
        """The armed watches of single things."""
        return self._held.values()

    @property
    def reserves(self) -> list[float]:
        """The shares of the budget that are set aside, by the kinds that have anything to watch."""
        return [kind.reserve for name, kind in self._kinds.items() if self._books.get(name)]

    def watches(self) -> Watches:
        return {kind: dict(watches.items()) for kind, watches in self._books.items()}

    def guess(self, name: str, prior: Prior) -> None:
        """Give a new type its first watches, unless a model has brought it some."""
        for kind in self._kinds.values():
            with self._guards[kind.name]:
                for watch in kind.guess(name, prior):
                    self._books[kind.name].setdefault(watch.id, watch)

    def adopt(self, learned: Watches, keep: Collection[str] = ()) -> None:
        """Hold these watches, but for those of dropped types. Those of the types to `keep` are newer."""
        knowledge, newer = self.state.knowledge, {(name,) for name in keep}

        def is_known(watch: Watch) -> bool:
            return watch.brought or all(name in knowledge or UNIT in name for name in watch.names)

        for kind, watches in learned.items():
            book = self._books[kind]
            kept = {id_: each for id_, each in book.items() if each.names in newer}
            book.replace_all(kept | {id_: each for id_, each in watches.items() if is_known(each)})

    def find_units(self, names: Iterable[str], *, afresh: bool = False) -> bool:
        """Note the units that these types belong to, and say whether any is new."""
        if afresh:
            self.units, self._known_units = Units(self.state.site.units), {}
        before = len(self._known_units)
        for name in names if self.units else ():
            if (unit := self.units.split(name)[1]) and len(self._known_units) < _MOST_UNITS:
                self._known_units[unit] = None
        return len(self._known_units) > before

    def arm(self, rules: Sequence[Rule], now: Seconds, renewed: Collection[str] = ()) -> None:
        """Share out the budget, under the rules and the owner's controls as they now stand."""
        controls = self.state.site.controls
        real = {kind: list(arming.for_units(book, self._known_units)) for kind, book in self._books.items()}
        real |= {
            name: list(kind.standing().values()) for name, kind in self._kinds.items() if not kind.watch_type
        }
        self._presence.know(frozenset(self.signs))
        self.matcher.records.keep_only({rule.id for rule in rules})
        self.matcher.tallies.keep_only({each.id for each in real[LINKS]} | {rule.id for rule in rules})
        rules = [rule for rule in rules if not rule.muted]
        audible: dict[str, dict[str, Any]] = defaultdict(dict)
        for kind, watches in real.items():
            audible[kind] = {each.id: each for each in watches if not arming.is_named(each, controls.muted)}
        offers = [offer for name, kind in self._kinds.items() for offer in kind.offer(audible[name])]
        stuck = {watch.names[0]: watch.ceiling for watch in audible[Stuck.name].values()}
        links = {
            id_: each
            for id_, each in audible[LINKS].items()
            if arming.is_wanted(each, controls, stuck, lived_in=bool(self.signs))
        }
        offers += arming.offers(links.values())
        weights = {
            id_: controls.weight(each.names) for kind in audible.values() for id_, each in kind.items()
        }
        offers = [Offer(cost / weights[id_], id_) for cost, id_ in offers]
        to_spend = budget.for_strays(self._budget, self.reserves)
        # What was wrong before a freeze is normal by then, and has no claim on the budget.
        urgent = self.incidents.ailing if self._budget and ALL not in renewed else ()
        chosen = budget.choose(offers, to_spend, self._chosen, urgent)
        self._chosen.replace_all(
            {offer.watch: True for offer in offers if offer.cost and offer.watch in chosen}
        )
        self.links = arming.armed_links(links, rules, controls, chosen, self._budget, self.signs)
        self.alerting = frozenset(rule.id for rule in rules if rule.id in self.links)
        self.graph = arming.Graph(self.links.values())
        self.matcher.follow(arming.pairs(rules, self.links))
        self._arm_kinds(audible, chosen | self.links.keys())
        self._tell_of_changes(audible, chosen, renewed, now)

    def observe(self, event: Event, time: Seconds, arrival: Seconds, *, timed: bool) -> None:
        with self._matching:
            self.matcher.observe(event, time, arrival, timed=timed)
        if (kinds := self._by_event.get(event.name)) is None:
            kinds = self._by_event[event.name] = self._listening_to(event.name)
        for kind in kinds:
            if timed or (kind.hears_untimed and arrival > CLOCK_IS_SET):
                with self._guards[kind.name]:
                    kind.on_event(event, time, arrival)

    def report(self, report: Report) -> None:
        for kind in self._kinds.values():
            with self._guards[kind.name]:
                kind.on_report(report)

    @property
    def next_deadline(self) -> Seconds:
        return min(self.matcher.next_deadline, self.timers.next, self.incidents.next_deadline)

    def advance(self, now: Seconds) -> bool:
        """Say whether any source has gone offline."""
        overslept = False
        while (due := self.next_deadline) <= now:
            if due == self.matcher.next_deadline:
                with self._matching:
                    self.matcher.expire()
            elif due == self.timers.next:
                kind, name = self.timers.pop()
                if kind in self._kinds:
                    with self._guards[kind]:
                        self._kinds[kind].on_timer(name, due)
                elif kind == SLEEP:
                    self.coverage.overslept(name)
                    overslept = True
            else:
                self.incidents.expire()
        return overslept

    def accept(self, incident: str, now: Seconds) -> set[str]:
        """Close an incident, and give the ids of the stored watches that are to take it for normal."""
        watches = self.incidents.accept(incident, now)
        self.matcher.give_up(watches)
        for book in self._books.values():  # One unit's new normal is its own.
            for link in filter(None, map(self._alerting.get, watches)):
                if link.shared and link.shared in book:
                    book[link.id] = replace(book[link.shared], id=link.id, names=link.names)
        return set(watches)

    def tell(self, finding: Finding) -> bool:
        if link := self._alerting.get(finding.watch or ""):
            quiet = _QUIET_CYCLES * link.baseline.cycle
            group = self.graph.groups.get(link.body) or self.graph.groups.get(finding.head)
            finding = replace(finding, group=group, quiet=quiet if quiet <= _LONGEST_QUIET else 0)
        for stage in self._stages:
            if (admitted := stage.admit(finding)) is None:
                return False
            finding = admitted
        self.alerts.append(finding.as_alert())
        return True

    def on_expected(self, expectation: Expectation) -> None:
        self.expected.append(expectation)

    def on_outcome(self, outcome: Outcome) -> None:
        if self.tally:
            self.tally(outcome)
        for kind in self._by_result[outcome.result]:
            with self._guards[kind.name]:
                kind.on_outcome(outcome)

    def _arm_kinds(self, watches: Mapping[str, Mapping[str, Watch]], chosen: Collection[str]) -> None:
        for name, kind in self._kinds.items():
            with self._guards[name]:
                kind.arm(watches[name], chosen, kind.reserve * self._budget)
        self._by_event = {}

    def _listening_to(self, name: str) -> list[Kind[Any]]:
        signal, kinds = parse_name(name).signal, self._kinds.values()
        return [kind for kind in kinds if kind.hears_all or name in kind.hears or signal in kind.hears_things]

    def _tell_of_changes(
        self, audible: Watches, chosen: Collection[str], renewed: Collection[str], now: Seconds
    ) -> None:
        watches = {id_: each for kind in audible.values() for id_, each in kind.items() if id_ in chosen}
        alerting = {id_: each for id_, each in watches.items() if isinstance(each, Link)} | self.links
        self.notices += notices(self._alerting, alerting, renewed, now)
        held = {
            id_: Held(kind, audible[name][id_], limit)
            for name, kind in self._kinds.items()
            for id_, limit in kind.limits.items()
        }
        heads = {head for link in self.links.values() for head in link.heads}
        self.notices += notices_of_things(self._held, held, heads, renewed, now)
        self._alerting, self._held = alerting, held
        self.incidents.keep_only(watches.keys() | alerting.keys(), now)
