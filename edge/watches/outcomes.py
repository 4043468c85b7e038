"""A head that is waited for, and how the wait can end. Times are epoch seconds."""

from enum import Enum, auto
from typing import NamedTuple

import msgspec

from edge_ne.trainer.core.timetext import format_instant
from edge_ne.trainer.discovery.rules import Rule


class Expectation(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """A head that is waited for.

    Attributes:
        alerting: Its lapse is worth an alert.
        guess: It comes from the duration prior, and not from a rule.
        excused: The head came, though before the window or at an unknown time.
        overdue: It has lapsed and raised an alert, which a late head resolves.
        reopened: Its body came within a burst, after the one before had been answered.
    """

    id: int
    rule: str
    body: str
    head: str
    key: str | None
    body_time: float
    earliest: float
    latest: float
    probability: float
    alerting: bool
    guess: bool = False
    excused: bool = False
    overdue: bool = False
    reopened: bool = False

    def published(self) -> dict[str, object]:
        return {
            "rule": None if self.guess else self.rule,
            "body": self.body,
            "head": self.head,
            "key": self.key,
            "body_time": format_instant(self.body_time),
            "earliest": format_instant(self.earliest),
            "latest": format_instant(self.latest),
            "probability": round(self.probability, 4),
            "alerting": self.alerting,
            "guess": self.guess,
        }


class Result(Enum):
    ON_TIME = auto()
    EARLY = auto()
    """The head came before the window."""
    LATE = auto()
    """The head came after the window, whether or not it had been given up."""
    MISSED = auto()
    UNHEARD = auto()
    """The head may have come while it could not be heard, or at an unknown time."""
    NO_BODY = auto()
    """The head came, and nothing was waiting for it."""


class Outcome(NamedTuple):
    """`time` is the head's, or the deadline if none came. `noticed` is when that became known."""

    result: Result
    rule: Rule
    expectation: Expectation | None
    key: str | None
    time: float
    noticed: float


class TrackRecord(msgspec.Struct, frozen=True, array_like=True):
    """How a rule's expectations have turned out.

    Attributes:
        lag: The rule's lag when the record began. A new lag starts a new record.
        trials: Expectations that ended, with the older ones weighing less.
        hits: Those whose head came in the window, weighed alike.
        lapses: The body times of the latest ones whose head did not come at all.
    """

    lag: float
    trials: float = 0.0
    hits: float = 0.0
    lapses: tuple[float, ...] = ()
