"""What a kind of watch is, and what the engine lends it. docs/architecture.md works through an example."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import tzinfo
from functools import partial
from typing import Any, ClassVar, Generic, Protocol, TypeVar

import msgspec

from edge_ne.edge.alerting.alerts import Finding
from edge_ne.edge.alerting.budget import Offer
from edge_ne.edge.alerting.controls import Mode
from edge_ne.edge.ledger import Book
from edge_ne.edge.priors import Habit, Prior
from edge_ne.edge.watches.outcomes import Expectation, Outcome, Result
from edge_ne.edge.watches.plots import Case, Plot
from edge_ne.edge.watches.watch import Link, Watch
from edge_ne.trainer.core.arrays import Floats
from edge_ne.trainer.core.dividing import Divide, undivided
from edge_ne.trainer.core.events import Event
from edge_ne.trainer.core.units import Units
from edge_ne.trainer.discovery.rules import Rule
from edge_ne.trainer.discovery.series import Pool
from edge_ne.trainer.habits.census import Census
from edge_ne.trainer.habits.things import Span, Thing
from edge_ne.trainer.limits.baseline import Baseline, Cases
from edge_ne.trainer.limits.upkeep import conclude, refine, renew
from edge_ne.trainer.memory.knowledge import Knowledge

_Row = TypeVar("_Row")
_Watch = TypeVar("_Watch", bound=Watch)


ALL = "*"
"""Among the renewals, it stands for every watch: the site is being frozen."""

_Old = TypeVar("_Old")
_New = TypeVar("_New")


@dataclass(frozen=True)
class Terms:
    """How far a study may change the watches.

    Attributes:
        allowance: The needless alerts a day for the tail of each.
        renewals: The ids of those whose trouble the owner has accepted as normal.
        changes_before: A change that began before this time, and goes on, is normal by now.
        breaks: When the owner was away or had guests.
        limits: Those in force for single things, by id.
        recount: Count every pair that is proposed, however lately it has failed.
    """

    allowance: float
    frozen: bool
    renewals: frozenset[str]
    changes_before: float
    thorough: bool
    breaks: tuple[Span, ...] = ()
    limits: Mapping[str, float] = field(default_factory=dict)
    recount: bool = False

    @property
    def is_freezing(self) -> bool:
        return ALL in self.renewals

    @property
    def may_learn(self) -> bool:
        return not self.frozen or self.is_freezing

    def keep_up(self, watch: str, baseline: Baseline, cases: Cases) -> Baseline | None:
        """A baseline after these cases, or None if nothing is left to watch."""
        if watch in self.renewals:
            return renew(baseline, cases, self.allowance)
        if self.frozen:
            return baseline
        baseline = refine(baseline, cases, self.allowance)
        if baseline.changed_since is not None and baseline.changed_since < self.changes_before:
            return conclude(baseline, cases, self.allowance)
        return baseline


@dataclass(frozen=True)
class Lesson:
    """What a study has to learn from. Nothing in it changes meanwhile."""

    knowledge: Knowledge
    pool: Pool
    rules: Sequence[Rule]
    links: Mapping[str, Link]
    habits: Mapping[str, Habit]
    terms: Terms
    census: Census
    prior: Callable[[str], Prior]
    divide: Divide = undivided

    def fit_each(self, fit: "_Fit[_Old, _New]", things: Mapping[str, _Old]) -> dict[str, list[_New]]:
        """By signal, what `fit` makes of each thing and what is known of it. A cluster may share that out."""
        return dict(
            zip(things, self.divide(partial(_fit_some, fit), self, list(things.items())), strict=True)
        )


_Fit = Callable[[Lesson, Thing, _Old], Iterable[_New]]


def _fit_some(
    fit: _Fit[_Old, _New], lesson: Lesson, things: Sequence[tuple[str, _Old]]
) -> Iterator[list[_New]]:
    return (list(fit(lesson, lesson.census.things[signal], old)) for signal, old in things)


class Report(msgspec.Struct, frozen=True, array_like=True):
    """What a source has said of itself, for one `kind` of watch.

    Attributes:
        name: What it is about: the source, or one of its fields.
        patience: Seconds for which it may be bad and yet be only asleep.
    """

    kind: str
    source: str
    name: str
    is_bad: bool
    time: float
    level: float | None = None
    patience: float = 0.0


class Desk(Protocol):
    """The engine's services to one kind. Times are epoch seconds."""

    @property
    def zone(self) -> tzinfo: ...
    @property
    def units(self) -> Units: ...

    def book(self, name: str, kind: type[_Row]) -> Book[Any, _Row]:
        """Rows of the kind's own, which are stored with the events that changed them."""

    def set_timer(self, name: str, time: float | None) -> None:
        """Have `on_timer` called once all has been heard up to a time. None cancels. Timers are stored."""

    def has_timer(self, name: str) -> bool: ...

    def weight(self, names: Iterable[str]) -> float:
        """How much these types matter to the owner, where 1 is as much as any."""

    def ordinary_since(self, name: str, start: float, now: float, *, away: bool = False) -> float:
        """`start`, or the end of the last outage of this type since. With `away`, of the last absence too."""

    def latest(self, name: str) -> float:
        """When this type last came, or minus infinity."""

    def has_come(self, name: str, time: float) -> bool:
        """Whether an event is on record at this time or later, as an untimed one is not."""

    def onsets(self, name: str, start: float) -> Floats:
        """When bursts of this type have begun, after a time."""

    def count_between(self, name: str, start: float, now: float) -> int:
        """The events of this type since a time. Where some have been merged, the pace of the rest says."""

    def types_of(self, source: str) -> tuple[str, ...]:
        """Some of those that a source, and any below it, has sent."""

    def linked_with(self, name: str) -> tuple[str, ...]:
        """Some of the types in the same chain of links."""

    def was_heard(self, name: str, start: float, end: float) -> bool:
        """Whether an event of this type would have been heard, had it come between two times."""

    def times_of(self, name: str, key: str | None, start: float) -> list[float]:
        """When this type has lately come with this key, after a time."""

    def last_time(self, name: str, key: str | None, end: float) -> float | None:
        """When this type last came with this key, up to a time, as far as is remembered."""

    def remembers(self, name: str, start: float) -> bool:
        """Whether this type has come at all, and each of its events since a time is remembered."""

    def is_awaited(self, name: str, key: str | None) -> bool:
        """Whether this type will be told as overdue if it does not come."""

    def is_overdue(self, name: str, key: str | None) -> bool:
        """Whether this type has been told as overdue, and has not come since."""

    def grace_for(self, link: Link) -> float: ...

    def leading_to(self, name: str) -> tuple[str, ...]:
        """The types from which a chain of links leads to this one."""

    def recover(
        self, watch: str, key: str | None, time: float, *, any_key: bool = False, words: str = ""
    ) -> None:
        """A watch is normal. Its incident may close, and its last alert is `cleared` if it had this key."""

    def tell(self, finding: Finding) -> bool:
        """Raise an alert, or end one, and say whether it passed the stages."""

    def keep_waiting(self, expectation: Expectation) -> None:
        """After a miss, have the head's arrival told as `LATE`."""


class Kind(Generic[_Watch]):
    """A kind of watch. All but `learn` runs on the engine's thread, so it must be quick.

    Attributes:
        name: The `kind` of its alerts.
        title: That name as the page shows it.
        ending: The `kind` that ends one of its alerts, if they end.
        watch_type: What `learn` gives. A kind without one judges the outcomes of the links.
        travels: Its watches go along in a model.
        reserve: The share of the budget that it spends at its own pace. With none, its watches compete.
        results: The outcomes that `on_outcome` is told of.
        hears: The types that `on_event` is told of, unless it `hears_all`. `arm` sets both.
        hears_things: The same by signal, for whatever states they turn out to have.
        hears_untimed: It is told of a backlog's events too, with their arrival for their time.
        excused_by: What the owner can say that excuses its alerts, where they are of people.
        limits: By id, the limit of each armed watch that `describe` can tell of.
    """

    name: ClassVar[str]
    title: ClassVar[str]
    ending: ClassVar[str | None] = None
    watch_type: type[_Watch] | None = None
    travels: ClassVar[bool] = True
    reserve: ClassVar[float] = 0.0
    results: ClassVar[Collection[Result]] = ()
    hears_untimed: ClassVar[bool] = False
    excused_by: ClassVar[tuple[Mode, ...]] = ()

    def __init__(self, desk: Desk) -> None:
        self.desk = desk
        self.hears: Collection[str] = ()
        self.hears_things: Collection[str] = ()
        self.hears_all = False
        self.limits: dict[str, float] = {}

    @classmethod
    def guess(cls, name: str, prior: Prior) -> Iterable[_Watch]:
        """The watches that a type has from its first event."""
        return ()

    @classmethod
    def learn(cls, lesson: Lesson, known: Mapping[str, _Watch]) -> Iterable[_Watch]:
        """All of the kind's watches. It is pure, and runs on the study thread."""
        raise NotImplementedError

    def standing(self) -> Mapping[str, _Watch]:
        """Its watches, if it keeps them itself and does not `learn` them."""
        return {}

    def describe(self, id_: str) -> str:
        """What would make an armed watch alert, in words that can follow its thing's name."""
        raise NotImplementedError

    @staticmethod
    def plot(case: Case) -> Plot | None:
        """The quantity behind one of its alerts, if there is one to show. It runs on any thread."""
        return None

    def offer(self, watches: Mapping[str, _Watch]) -> Iterable[Offer]:
        """The watches that could alert, each with its cost."""
        return (Offer(0.0, id_) for id_ in watches)

    def arm(self, watches: Mapping[str, _Watch], chosen: Collection[str], reserved: float) -> None:
        """Alert for the `chosen` watches from now on. `reserved` is its own needless alerts a day."""

    def on_event(self, event: Event, time: float, arrival: float) -> None:
        """An event has come whose time is known."""

    def on_report(self, report: Report) -> None: ...

    def on_timer(self, name: str, time: float) -> None: ...

    def on_outcome(self, outcome: Outcome) -> None: ...
