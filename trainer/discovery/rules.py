"""What discovery finds."""

from functools import lru_cache
from hashlib import blake2b

import msgspec

from edge_ne.trainer.core.timetext import say_duration
from edge_ne.trainer.limits.cases import DEPENDABLE, FEWEST_CASES


@lru_cache(4096)
def rule_id(body: str, *heads: str) -> str:
    """The same for a pair on every device and at every time, whatever its lag.

    >>> rule_id("pump/on", "tank/full") == rule_id("pump/on", "tank/full") != rule_id("tank/full", "pump/on")
    True
    """
    return blake2b(msgspec.json.encode([body, *sorted(heads)]), digest_size=6).hexdigest()


class Rule(msgspec.Struct, frozen=True, kw_only=True):
    """`head` follows `body` after about `lag` seconds, more often than chance explains.

    Attributes:
        lag: The median of the observed lags.
        lag_low: The start of the window in which the head is expected.
        lag_high: Its end.
        support: Bodies that a head answered within the window, matched one to one.
        bodies: Bodies that the rule was counted on.
        confidence: The share of bodies that were answered.
        coverage: The share of heads that were an answer.
        general_confidence: The harmonic mean of those two.
        lift: Support over what chance would give.
        p_value: How likely chance is to give this support.
        since: The time of the first body counted, in epoch seconds.
        until: The time of the last.
        folded_into: The id of the rule that this one is a near-copy of.
        mark: Why it ranks low: `same_source`, or `chain` when it runs through the type `via`.
        manual: Written in the config rather than learned.
        muted: It raises no expectation and no alert.
        pinned: It is never retired, and alerts whatever the budget.
        alternatives: Other heads, any of which answers the body as well.
        exact: It is a step, found by exact counting rather than by the vectors.
        unheard: The names in a written rule that have never come, as when one is misspelled.
    """

    id: str
    body: str
    head: str
    lag: float
    lag_low: float
    lag_high: float
    support: int = 0
    bodies: int = 0
    confidence: float = 0.0
    coverage: float = 0.0
    general_confidence: float = 0.0
    lift: float = 0.0
    p_value: float = 1.0
    since: float = 0.0
    until: float = 0.0
    folded_into: str | None = None
    mark: str | None = None
    via: str | None = None
    manual: bool = False
    muted: bool = False
    pinned: bool = False
    alternatives: tuple[str, ...] = ()
    exact: bool = False
    unheard: tuple[str, ...] = ()

    @property
    def names(self) -> tuple[str, ...]:
        return self.body, self.head, *self.alternatives

    @property
    def is_dependable(self) -> bool:
        return self.bodies >= FEWEST_CASES and self.confidence >= DEPENDABLE

    def sentence(self) -> str:
        record = "written by hand" if self.manual else f"{self.support} of {self.bodies} times"
        window = f"{say_duration(self.lag_low)} to {say_duration(self.lag_high)}"
        heads = " or ".join(self.names[1:])
        return f"{heads} follows {self.body} after about {say_duration(self.lag)} ({window}; {record})"

    def notes(self) -> list[str]:
        """What sets it apart from an ordinary rule, in a few words each."""
        notes = {
            f"never heard: {', '.join(self.unheard)}": self.unheard,
            "muted": self.muted,
            "pinned": self.pinned,
            "same source": self.mark == "same_source",
            f"by way of {self.via}": self.via,
            "repeats a stronger rule": self.folded_into,
        }
        return [note for note, applies in notes.items() if applies]


class Routine(msgspec.Struct, frozen=True, kw_only=True):
    """A type that comes every `period` seconds: if daily, `at` seconds after local midnight."""

    event: str
    period: float
    at: int | None = None
    support: int
    confidence: float

    def sentence(self) -> str:
        when = f"every {say_duration(self.period)}"
        if self.at is not None:
            minutes = round(self.at / 60) % 1440
            when = f"daily at {minutes // 60:02}:{minutes % 60:02}"
        return f"{self.event} comes {when} ({self.support} times)"
