"""An incident as the page tells it: what came around it."""

import msgspec

from edge_ne.edge.engine.view import Case
from edge_ne.trainer.core.timetext import format_instant
from edge_ne.trainer.memory.occurrences import key_hash

_BEFORE, _AFTER = 7, 4  # events


class Moment(msgspec.Struct, frozen=True):
    """`role` is `alert`, `body` for the event that began the wait, `subject` or `other`."""

    time: str
    event: str | None
    role: str


def timeline(case: Case, names: list[str]) -> list[Moment]:
    """The nearest events of these types on either side of the alert. Those of other keys are left out."""
    finding, events = case.finding, set[tuple[float, str]]()
    for name in names:
        for part in (case.knowledge.listed(name)[0], case.knowledge.unmerged(name)):
            own = (
                part if part.keys is None or finding.key is None else part[part.keys == key_hash(finding.key)]
            )
            at = int(own.times.searchsorted(1000 * finding.time + 1))
            events.update(
                (time / 1000, name) for time in own.times[max(at - _BEFORE, 0) : at + _AFTER].tolist()
            )
    before = sorted(each for each in events if each[0] <= finding.time + 0.001)[-_BEFORE:]
    after = sorted(each for each in events if each[0] > finding.time + 0.001)[:_AFTER]
    body = (round(finding.body_time, 3), finding.body) if finding.body and finding.body_time else None

    def moment(event: tuple[float, str]) -> Moment:
        role = "body" if event == body else "subject" if event[1] in finding.at_fault else "other"
        return Moment(format_instant(event[0]), event[1], role)

    alert = Moment(format_instant(finding.time), None, "alert")
    return [*map(moment, sorted({*before, *filter(None, [body])})), alert, *map(moment, after)]
