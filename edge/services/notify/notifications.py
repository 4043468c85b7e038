"""What a person is still to be told, and in which words.

There is no queue. Incidents are stored, and so is what each target has been told of them. Whatever differs
is due, so a notification outlasts a restart, and one that had to wait says how things stand now.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, tzinfo
from typing import Literal, NamedTuple

import msgspec
from msgspec.structs import replace

from edge_ne.edge.alerting.incidents import Incident
from edge_ne.edge.engine.failures import Failure
from edge_ne.edge.watches.kinds import alert_titles
from edge_ne.trainer.core.timetext import Seconds, read_instant, say_duration

_GATHER = 3  # seconds for which a new incident waits, so that what fails together is counted
_MOST_APART = 10  # When more are due at once, they go as one.
_LONGEST_BODY = 1000  # characters, as Pushover takes 1,024
_LONGEST_LINE = 160

Level = Literal["failure", "warning", "success", "info"]


class Told(msgspec.Struct, frozen=True):
    """What one target knows.

    Attributes:
        open: By id, when it was last told of each incident that was open then.
        closed: The number of the last closed incident that it has been told of.
        unwell: It has been told that the daemon is not doing its job.
        failures: By part of edge-ne, when the failure began that it has been told of.
    """

    open: dict[str, float] = {}
    closed: int = 0
    unwell: bool = False
    failures: dict[str, float] = {}


class Notification(NamedTuple):
    """Titles hold no event's name, since some services put them in a header.

    Attributes:
        key: The same for all that is said of one matter, so that an on-call service can resolve it.
        told: What the target knows once this is sent.
    """

    title: str
    body: str
    level: Level
    key: str
    told: Told = Told()


@dataclass(frozen=True)
class Situation:
    """
    Attributes:
        closed: The latest closed incidents by number, ascending.
        trouble: Why the daemon has not been doing its job. Empty if it has, None if too soon to say.
    """

    device: str
    zone: tzinfo
    now: Seconds
    open: Sequence[Incident]
    closed: Mapping[int, Incident]
    trouble: str | None
    failures: Sequence[Failure] = ()


class _News(NamedTuple):
    heading: str
    text: str
    level: Level
    id: str
    number: int | None = None


def next_notification(
    told: Told, situation: Situation, remind: Seconds | None, *, one_by_one: bool = False
) -> Notification | None:
    """Incidents come first. Unless they must go `one_by_one`, a flood of them is one notification."""
    if due := [*_of_open(told, situation, remind), *_of_closed(told, situation)]:
        return _of_incidents(told, due[:1] if one_by_one or len(due) <= _MOST_APART else due, situation)
    return _of_health(told, situation) or _of_failures(told, situation)


def _notification(
    situation: Situation, heading: str, body: str, level: Level, matter: str, told: Told
) -> Notification:
    device = situation.device
    return Notification(
        f"{device}: {heading}", body[:_LONGEST_BODY], level, f"edge-ne-{device}-{matter}", told
    )


def _of_incidents(told: Told, due: Sequence[_News], situation: Situation) -> Notification:
    (heading, body, level, id_, _), after = due[0], _having_told(told, due, situation)
    if len(due) > 1:
        shown = _LONGEST_BODY // _LONGEST_LINE - 1
        lines = [f"{each.heading}: {each.text.splitlines()[0]}"[:_LONGEST_LINE] for each in due[:shown]]
        heading = f"{len(due):,} incidents"
        body = "\n".join([*lines, f"And {len(due) - shown:,} more: see `edge-ne incidents --all`."])
    return _notification(situation, heading, body, level, id_, after)


def _of_health(told: Told, situation: Situation) -> Notification | None:
    if (trouble := situation.trouble) is None or bool(trouble) == told.unwell:
        return None
    after = replace(told, unwell=bool(trouble))
    if trouble:
        return _notification(situation, "edge-ne needs attention", trouble, "failure", "health", after)
    body = "It is listening and alerting."
    return _notification(situation, "edge-ne works again", body, "success", "health", after)


def _of_failures(told: Told, situation: Situation) -> Notification | None:
    if not (new := [each for each in situation.failures if told.failures.get(each.part) != each.since]):
        return None
    body = "\n".join(f"{each.problem.cause[0].upper()}{each.problem.cause[1:]}." for each in new)
    after = replace(told, failures={each.part: each.since for each in situation.failures})
    heading, advice = "Part of edge-ne has failed", "Please report it, with the traceback in its log."
    return _notification(situation, heading, f"{body}\n{advice}", "warning", "failure", after)


def _of_open(told: Told, situation: Situation, remind: Seconds | None) -> Iterator[_News]:
    now = situation.now
    for incident in situation.open:
        last = told.open.get(incident.id)
        is_due = last is None or (remind and not incident.acknowledged and abs(now - last) >= remind)
        if not is_due or (incident.snoozed_until and now < read_instant(incident.snoozed_until)):
            continue
        text = f"{incident.message}\n{_since(incident, situation)}"
        if last is not None:
            yield _News("Still not dealt with", text, "warning", incident.id)
        elif abs(now - read_instant(incident.opened)) >= _GATHER:
            yield _News(alert_titles().get(incident.kind, "Incident"), text, "failure", incident.id)


def _of_closed(told: Told, situation: Situation) -> Iterator[_News]:
    for number, incident in situation.closed.items():
        if number > told.closed:
            heading = "Over" if incident.id in told.open else "Came and went"
            lasted = read_instant(incident.closed or incident.updated) - read_instant(incident.opened)
            ending = f"It was closed after {say_duration(max(lasted, 0))}."
            text = f"{incident.message}\n{_since(incident, situation)} {ending}"
            yield _News(
                "Accepted as normal" if incident.accepted else heading, text, "success", incident.id, number
            )


def _since(incident: Incident, situation: Situation) -> str:
    began = datetime.fromtimestamp(read_instant(incident.opened), situation.zone)
    more = f", and has {incident.alerts:,} alerts" if incident.alerts > 1 else ""
    return f"Incident {incident.id} began on {began:%a} {began.day} {began:%b at %H:%M %Z}{more}."


def _having_told(told: Told, sent: Sequence[_News], situation: Situation) -> Told:
    closed = max([told.closed, *(each.number for each in sent if each.number)])
    untold = {each.id for number, each in situation.closed.items() if number > closed}
    kept = untold.union(each.id for each in situation.open)
    times = told.open | {each.id: situation.now for each in sent if not each.number}
    return replace(told, open={id_: time for id_, time in times.items() if id_ in kept}, closed=closed)
