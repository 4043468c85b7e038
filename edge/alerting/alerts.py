"""What a watch has found, and the alert that tells of it."""

from collections.abc import Mapping
from hashlib import blake2b

import msgspec

from edge_ne.edge.alerting.controls import Mode
from edge_ne.trainer.core.timetext import format_instant

Evidence = Mapping[str, float | int | str | None]


class Alert(msgspec.Struct, frozen=True):
    """One finding, as it is published. Times are RFC 3339.

    Attributes:
        kind: The kind of watch, such as `overdue`, or the word that ends one of its alerts.
        rule: The watch's id.
        body: The event that began the wait, if one did, at `body_time`.
        head: The event that the alert is about.
        id: The same for the same finding, so that a copy can be recognised.
        subjects: The event types at fault.
        evidence: The figures behind the message. Durations are seconds.
        resolves: The id of the alert that this one ends.
        incident: The id of the incident that it belongs to.
    """

    kind: str
    time: str
    rule: str | None
    body: str | None
    head: str
    key: str | None
    body_time: str | None
    message: str
    id: str = ""
    subjects: tuple[str, ...] = ()
    evidence: Evidence = {}
    resolves: str | None = None
    incident: str | None = None


class Claim(msgspec.Struct, frozen=True, array_like=True):
    """What a finding is about, in any words that its repeats would use too, and over what time."""

    about: str
    since: float
    until: float

    @classmethod
    def missing(cls, name: str, since: float, until: float) -> "Claim":
        return cls(f"missing {name}", since, until)


class Finding(msgspec.Struct, frozen=True, kw_only=True):
    """An alert before the stages, with times in epoch seconds.

    Attributes:
        depends_on: Types whose absence, at any time after `since` or else the body, would explain it.
        rests_on: Types whose sensors must be sound for it to mean anything.
        group: What it shares with its neighbours in the graph of links.
        lasts: Its incident stays open until its watch is normal again, and for `quiet` seconds at least.
        cause: What it has in common with any other alert, for as long as their incident is open.
        excused_by: As its kind's, unless it is given.
        disables: Its subjects are not sound until it ends.
        whole_site: Its subject is only the last thing heard, and has nothing wrong with it.
    """

    kind: str
    time: float
    watch: str | None
    head: str
    key: str | None
    message: str
    evidence: Evidence
    body: str | None = None
    body_time: float | None = None
    subjects: tuple[str, ...] = ()
    claims: tuple[Claim, ...] = ()
    resolves: str | None = None
    depends_on: tuple[str, ...] = ()
    rests_on: tuple[str, ...] = ()
    since: float | None = None
    group: str | None = None
    lasts: bool = False
    quiet: float = 0.0
    cause: str | None = None
    excused_by: tuple[Mode, ...] | None = None
    disables: bool = False
    whole_site: bool = False
    incident: str | None = None

    @property
    def at_fault(self) -> tuple[str, ...]:
        return self.subjects or (self.head,)

    def as_alert(self) -> Alert:
        time = format_instant(self.time)
        body_time = None if self.body_time is None else format_instant(self.body_time)
        id_ = alert_id(self.kind, self.watch, self.head, self.key, body_time or time)
        if self.kind == "cleared":  # It may end one of several kinds.
            id_ = alert_id(self.kind, self.resolves, self.head, self.key, time)
        return Alert(
            *(self.kind, time, self.watch, self.body, self.head, self.key, body_time, self.message),
            id=id_,
            subjects=self.at_fault,
            evidence=self.evidence,
            resolves=self.resolves,
            incident=self.incident,
        )


def alert_id(kind: str, watch: str | None, head: str, key: str | None, began: str) -> str:
    """`began` is the body's time, or else the alert's own."""
    return blake2b(msgspec.json.encode([kind, watch, head, key, began]), digest_size=8).hexdigest()


def keyed(name: str, key: str | None) -> str:
    """
    >>> keyed("tank/full", None), keyed("job/done", "17")
    ('tank/full', 'job/done for 17')
    """
    return name if key is None else f"{name} for {key}"
