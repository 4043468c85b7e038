"""A head that is waited for, and how the wait can end. Times are epoch seconds."""

from enum import Enum, auto

import msgspec

from edge_ne.edge.watches.links import Link, Tally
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
        limit: When its watch wants the head by. `earliest` and `latest` are only the forecast.
        due: That, and the grace.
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
    limit: float | None = None
    due: float | None = None

    @property
    def last_moment(self) -> float:
        return self.latest if self.limit is None else self.limit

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
    """The head came too soon."""
    LATE = auto()
    """The head came too late, whether or not it had been given up."""
    MISSED = auto()
    UNHEARD = auto()
    """The head may have come while it could not be heard, or at an unknown time."""


class Pair(msgspec.Struct, frozen=True):
    """What the matcher follows: a rule to forecast by, a link to watch, or both."""

    id: str
    body: str
    heads: tuple[str, ...]
    window: tuple[float, float]
    rule: Rule | None
    link: Link | None

    @classmethod
    def of(cls, rule: Rule | None, link: Link | None) -> "Pair":
        if rule:
            return cls(rule.id, rule.body, rule.names[1:], (rule.lag_low, rule.lag_high), rule, link)
        assert link
        window = max(link.baseline.bands[0].low, link.pairing.floor), link.baseline.limit
        return cls(link.id, link.body, link.heads, window, None, link)


class Outcome(msgspec.Struct, frozen=True, gc=False):
    """
    Attributes:
        time: The head's, or the deadline if none came. `noticed` is when that became known.
        lag: Seconds, if the head came at a known time.
        tally: The link's, with this outcome counted.
    """

    result: Result
    pair: Pair
    expectation: Expectation
    key: str | None
    time: float
    noticed: float
    lag: float | None = None
    tally: Tally | None = None

    @property
    def tests_the_forecast(self) -> bool:
        return not self.expectation.overdue and self.result is not Result.UNHEARD

    @property
    def was_forecast(self) -> bool:
        """Whether the head came in the window that was published."""
        waited = self.expectation
        return self.lag is not None and waited.earliest - 0.002 <= self.time <= waited.latest
