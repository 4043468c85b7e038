"""What a kind of watch is, and what the engine lends it. docs/architecture.md works through an example."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import tzinfo
from typing import Any, ClassVar, Generic, Protocol, TypeVar

import msgspec

from edge_ne.edge.alerting.alerts import Finding
from edge_ne.edge.alerting.budget import Offer
from edge_ne.edge.ledger import Book
from edge_ne.edge.priors import Habit
from edge_ne.edge.watches.outcomes import Expectation, Outcome, Result, TrackRecord
from edge_ne.trainer.core.events import Event
from edge_ne.trainer.discovery.rules import Rule
from edge_ne.trainer.memory.knowledge import Knowledge


class Watch(msgspec.Struct, frozen=True, kw_only=True):
    """What has been learned of one watched quantity, which involves the types in `names`. It is stored."""

    id: str
    names: tuple[str, ...]


_Row = TypeVar("_Row")
_Watch = TypeVar("_Watch", bound=Watch)


@dataclass(frozen=True)
class Lesson:
    """What a study has to learn from. Nothing in it changes meanwhile."""

    knowledge: Knowledge
    rules: Sequence[Rule]
    habits: Mapping[str, Habit]


class Desk(Protocol):
    """The engine's services to one kind. Times are epoch seconds."""

    @property
    def zone(self) -> tzinfo: ...

    def book(self, name: str, kind: type[_Row]) -> Book[Any, _Row]:
        """Rows of the kind's own, which are stored with the events that changed them."""

    def set_timer(self, name: str, time: float | None) -> None:
        """Have `on_timer` called once all has been heard up to a time. None cancels. Timers are stored."""

    def was_heard(self, name: str, start: float, end: float) -> bool:
        """Whether an event of this type would have been heard, had it come between two times."""

    def times_of(self, name: str, key: str | None, start: float) -> list[float]:
        """When this type has lately come with this key, after a time."""

    def record(self, rule: Rule) -> TrackRecord: ...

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
        watch_type: What `learn` gives.
        reserve: The share of the budget that it spends at its own pace. With none, its watches compete.
        results: The outcomes that `on_outcome` is told of.
        hears: The types that `on_event` is told of. `arm` sets it.
    """

    name: ClassVar[str]
    title: ClassVar[str]
    ending: ClassVar[str | None] = None
    watch_type: type[_Watch]
    reserve: ClassVar[float] = 0.0
    results: ClassVar[Collection[Result]] = ()

    def __init__(self, desk: Desk) -> None:
        self.desk = desk
        self.hears: Collection[str] = ()

    @staticmethod
    def learn(lesson: Lesson, known: Mapping[str, _Watch]) -> Iterable[_Watch]:
        """All of the kind's watches. It is pure, and runs on the study thread."""
        raise NotImplementedError

    def offer(self, watches: Mapping[str, _Watch], rules: Sequence[Rule]) -> Iterable[Offer]:
        """The watches that could alert, each with its cost."""
        return (Offer(False, 0.0, id_) for id_ in watches)

    def arm(self, watches: Mapping[str, _Watch], chosen: Collection[str], reserved: float) -> None:
        """Alert for the `chosen` watches from now on. `reserved` is its own needless alerts a day."""

    def alerts_for(self, rule: Rule, *, reopened: bool) -> bool:
        """Whether it would alert if a new expectation of this rule lapsed."""
        return False

    def on_event(self, event: Event, time: float, arrival: float) -> None:
        """An event has come whose time is known."""

    def on_timer(self, name: str, time: float) -> None: ...

    def on_outcome(self, outcome: Outcome) -> None: ...
