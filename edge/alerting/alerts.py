"""What the device says: expectations, and alerts in plain words."""

import msgspec

from edge_ne.trainer.core.timetext import format_instant, say_duration
from edge_ne.trainer.discovery.rules import Rule


class Expectation(msgspec.Struct, array_like=True, gc=False):
    """A head that is waited for. Times are epoch seconds.

    Attributes:
        alerting: Its lapse is worth an alert.
        guess: It comes from the duration prior, and not from a rule.
        excused: The head came, though outside the window or at an unknown time.
        overdue: It has lapsed and raised an alert, which a late head resolves.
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


class Alert(msgspec.Struct, frozen=True):
    """`kind` is `overdue`, `resolved` or `unusual_time`. Times are RFC 3339."""

    kind: str
    time: str
    rule: str | None
    body: str | None
    head: str
    key: str | None
    body_time: str | None
    message: str


def overdue(expectation: Expectation, rule: Rule, time: float) -> Alert:
    within = say_duration(expectation.latest - expectation.body_time)
    evidence = f"it came within {within} in {rule.support} of {rule.bodies} cases"
    if rule.manual:
        evidence = f"the config says it comes within {within}"
    ago = say_duration(time - expectation.body_time)
    message = f"{_subject(expectation)} has not come: {expectation.body} was {ago} ago, and {evidence}"
    return _alert("overdue", expectation, time, message)


def resolved(expectation: Expectation, head_time: float, time: float) -> Alert:
    lag = say_duration(head_time - expectation.body_time)
    return _alert(
        "resolved",
        expectation,
        time,
        f"{_subject(expectation)} came after all, {lag} after {expectation.body}",
    )


def _subject(expectation: Expectation) -> str:
    return expectation.head if expectation.key is None else f"{expectation.head} for {expectation.key}"


def _alert(kind: str, expectation: Expectation, time: float, message: str) -> Alert:
    body_time = format_instant(expectation.body_time)
    rule, body, head, key = expectation.rule, expectation.body, expectation.head, expectation.key
    return Alert(kind, format_instant(time), rule, body, head, key, body_time, message)
