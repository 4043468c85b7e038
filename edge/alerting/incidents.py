"""Alerts with one cause become one incident, which is what a person is told of.

An alert joins an open incident if it is of the same watch or the same sensor, or if it comes soon after one
of a neighbour in the graph of links. The incident closes once each of its watches has been normal again, and
it has been quiet for a while.
"""

import math
from collections.abc import Collection, Iterator
from typing import Literal

import msgspec
from msgspec.structs import replace

from edge_ne.edge.alerting.alerts import Finding
from edge_ne.edge.deadlines import Deadlines
from edge_ne.edge.ledger import Book, Ledger
from edge_ne.trainer.core.names import parse_name
from edge_ne.trainer.core.timetext import Seconds, format_instant

ALERTS_AN_HOUR = 1000
"""Of one incident. Past that, only its count grows."""

_QUIET = 600  # seconds, unless the watch's own cycle asks for more
_GROWTH_TOLD_EVERY = 10  # seconds
_MOST_NAMED = 100  # watches and subjects of one incident
_CLOSED_KEPT = 200
_ID_LENGTH = 8


class Incident(msgspec.Struct, frozen=True, kw_only=True):
    """As it is published. `kind`, `message` and `cause` are its first alert's. Times are RFC 3339."""

    id: str
    state: Literal["open", "closed"]
    kind: str
    message: str
    cause: str
    subjects: tuple[str, ...]
    alerts: int
    opened: str
    updated: str
    closed: str | None = None
    acknowledged: bool = False
    accepted: bool = False
    snoozed_until: str | None = None


class OpenIncident(msgspec.Struct, kw_only=True):
    """
    Attributes:
        ties: What another alert may share with it.
        standing: By kind and watch, the latest alert of each that has not been normal since.
        last: The time of its last finding, and `ends` the soonest that it may close.
        hour: When the hour began in which `sent` of its alerts have been let through.
        told: When it was last published, with a count of `alerts_told`.
    """

    incident: Incident
    ties: list[str] = []
    watches: list[str] = []
    standing: dict[str, Finding] = {}
    last: float = 0.0
    ends: float = 0.0
    snoozed: float = -math.inf
    hour: float = -math.inf
    sent: int = 0
    told: float = -math.inf
    alerts_told: int = 0


def open_incidents(ledger: Ledger) -> Book[str, OpenIncident]:
    return ledger.book("incidents", OpenIncident)


def closed_incidents(ledger: Ledger) -> Book[int, Incident]:
    return ledger.book("closed incidents", Incident)


class Incidents:
    """
    Attributes:
        causes: By incident, its first finding.
        news: The incidents to publish, as they now stand. The engine takes them.
    """

    def __init__(self, ledger: Ledger) -> None:
        self.open, self.closed = open_incidents(ledger), closed_incidents(ledger)
        self.causes: Book[str, Finding] = ledger.book("causes", Finding)
        self.news: list[Incident] = []
        self._by_tie = {tie: id_ for id_, row in self.open.items() for tie in row.ties}
        self._standing = {place: id_ for id_, row in self.open.items() for place in row.standing}
        self._deadlines = Deadlines((id_, _deadline(row)) for id_, row in self.open.items())

    @property
    def next_deadline(self) -> Seconds:
        return self._deadlines.next

    @property
    def ailing(self) -> set[str]:
        """The watches that are in an open incident."""
        return {watch for row in self.open.values() for watch in row.watches}

    def is_disabled(self, name: str) -> bool:
        """Whether this type's sensor has been told of as dead or chattering."""
        row = self.open.get(self._by_tie.get(f"sensor {parse_name(name).signal}", ""))
        return bool(row and any(each.disables and name in each.at_fault for each in row.standing.values()))

    def admit(self, finding: Finding) -> Finding | None:
        ties = list(_ties(finding))
        row = next(filter(None, (self._joinable(tie, finding.time) for tie in ties)), None)
        if finding.resolves:
            return replace(finding, incident=row.incident.id) if row else finding
        row = self._grow(row, finding) if row else self._begin(finding)
        finding = replace(finding, incident=row.incident.id)
        if len(row.watches) < _MOST_NAMED:
            row.ties += [tie for tie in ties if tie not in row.ties]
            row.watches += [finding.watch] if finding.watch and finding.watch not in row.watches else []
            self._by_tie.update(dict.fromkeys(ties, row.incident.id))
        if finding.time >= row.hour + 3600:
            row.hour, row.sent = finding.time, 0
        passes = row.sent < ALERTS_AN_HOUR and finding.time >= row.snoozed
        place = f"{finding.kind} {finding.watch}"
        if finding.lasts and (passes or place not in row.standing):
            row.standing[place] = replace(finding, claims=(), depends_on=())
            self._standing[place] = row.incident.id
        row.sent, row.last = row.sent + passes, max(row.last, finding.time)
        row.ends = max(row.ends, finding.time + max(finding.quiet, _QUIET))
        self._store(row, finding.time if finding.time >= row.told + _GROWTH_TOLD_EVERY else None)
        return finding if passes else None

    def recover(self, kind: str, watch: str | None, time: Seconds) -> Finding | None:
        """A watch is normal again. Gives its last alert, if it had been in trouble."""
        if not self._standing or not (id_ := self._standing.pop(f"{kind} {watch}", None)):
            return None
        row = self.open[id_]
        finding, row.ends = row.standing.pop(f"{kind} {watch}"), max(row.ends, time)
        self._store(row)
        return finding

    def keep_only(self, watches: Collection[str], time: Seconds) -> None:
        """A watch that is gone, or muted, holds no incident open."""
        for row in list(self.open.values()):
            for finding in [each for each in row.standing.values() if each.watch not in watches]:
                self.recover(finding.kind, finding.watch, time)

    def expire(self) -> None:
        """Tell of the growth of the incident whose deadline is next, or else close it."""
        id_, due = self._deadlines.pop()
        if (row := self.open[id_]).incident.alerts > row.alerts_told:
            self._store(row, due)
        else:
            self._close(row, due)

    def acknowledge(self, id_: str, time: Seconds) -> None:
        if row := self.open.get(id_):
            row.incident = replace(row.incident, acknowledged=True)
            self._store(row, time)

    def snooze(self, id_: str, time: Seconds, until: Seconds) -> None:
        if row := self.open.get(id_):
            row.incident = replace(row.incident, snoozed_until=format_instant(until))
            row.snoozed, row.ends = until, max(row.ends, until)
            self._store(row, time)

    def accept(self, id_: str, time: Seconds) -> list[str]:
        """Close it, and give the watches that are to take what happened for normal."""
        if not (row := self.open.get(id_)):
            return []
        row.incident = replace(row.incident, accepted=True)
        self._close(row, time)
        return row.watches

    def _joinable(self, tie: str, time: Seconds) -> OpenIncident | None:
        row = self.open.get(self._by_tie.get(tie, ""))
        return row if row and (not tie.startswith("near ") or time <= row.last + _QUIET) else None

    def _begin(self, finding: Finding) -> OpenIncident:
        alert = finding.as_alert()
        incident = Incident(
            id=alert.id[:_ID_LENGTH],
            state="open",
            kind=alert.kind,
            message=alert.message,
            cause=alert.id,
            subjects=alert.subjects,
            alerts=1,
            opened=alert.time,
            updated=alert.time,
        )
        self.causes[incident.id] = replace(finding, claims=(), depends_on=())
        return OpenIncident(incident=incident, last=finding.time, ends=finding.time)

    def _grow(self, row: OpenIncident, finding: Finding) -> OpenIncident:
        subjects = tuple(dict.fromkeys((*row.incident.subjects, *finding.at_fault)))[:_MOST_NAMED]
        updated = format_instant(max(row.last, finding.time))
        row.incident = replace(
            row.incident, subjects=subjects, alerts=row.incident.alerts + 1, updated=updated
        )
        return row

    def _store(self, row: OpenIncident, told: Seconds | None = None) -> None:
        if told is not None:
            row.told, row.alerts_told = max(told, row.last), row.incident.alerts
            self.news.append(row.incident)
        self.open[row.incident.id] = row
        self._deadlines.set(row.incident.id, _deadline(row))

    def _close(self, row: OpenIncident, time: Seconds) -> None:
        incident = replace(row.incident, state="closed", closed=format_instant(time))
        del self.open[incident.id]
        for index, places in ((self._by_tie, row.ties), (self._standing, row.standing)):
            for place in [place for place in places if index.get(place) == incident.id]:
                del index[place]
        number = max(self.closed, default=0) + 1
        self.closed[number] = incident
        if dropped := self.closed.pop(number - _CLOSED_KEPT, None):
            self.causes.pop(dropped.id, None)
        self.news.append(incident)
        self._deadlines.cancel(incident.id)


def _deadline(row: OpenIncident) -> Seconds:
    """When its growth is due to be told, or else when it closes."""
    if row.incident.alerts > row.alerts_told:
        return row.told + _GROWTH_TOLD_EVERY
    return math.inf if row.standing else row.ends


def _ties(finding: Finding) -> Iterator[str]:
    if finding.watch:
        yield f"watch {finding.watch}"
    if not finding.whole_site:
        yield from dict.fromkeys(f"sensor {parse_name(name).signal}" for name in finding.at_fault)
    if finding.cause:
        yield f"cause {finding.cause}"
    if finding.group:
        yield f"near {finding.group}"
