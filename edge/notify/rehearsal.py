"""The notifications that one target would have had, from a record of how the incidents stood."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from datetime import tzinfo

from edge_ne.edge.notify.incidents import CLOSED_KEPT, Incident
from edge_ne.edge.notify.notices import Notice
from edge_ne.edge.notify.routing import GATHER, Notification, Route, Situation, Told, next_notification
from edge_ne.trainer.core.timetext import Seconds, read_instant


def rehearse(
    news: Iterable[Incident],
    notices: Sequence[Notice],
    route: Route,
    zone: tzinfo,
    span: tuple[Seconds, Seconds],
) -> Iterator[Notification]:
    """`news` has each incident each time that it was published. Nobody answers any."""
    timed = ((read_instant(max(each.updated, each.closed or "", each.raised or "")), each) for each in news)
    changes, (now, end) = deque(sorted(timed, key=lambda each: each[0])), span
    told, live, closed = Told(digest=now), dict[str, Incident](), dict[int, Incident]()
    while now <= end + GATHER + 1:
        while changes and changes[0][0] <= now:
            incident = changes.popleft()[1]
            live[incident.id] = incident
            if incident.closed:
                closed[number := next(reversed(closed), 0) + 1] = live.pop(incident.id)
                closed.pop(number - CLOSED_KEPT, None)
        situation = Situation(zone, now, list(live.values()), closed, notices)
        while due := next_notification(told, situation, route):
            notification, told = due
            yield notification
        upcoming = [changes[0][0]] if changes else []
        now = min(
            each for each in (*upcoming, *_looks(told, situation, route), end + 2 * GATHER) if each > now
        )


def _looks(told: Told, situation: Situation, route: Route) -> Iterator[Seconds]:
    """When something may fall due with no change. A millisecond more makes up for rounding."""
    for incident in situation.open:
        yield read_instant(incident.opened) + GATHER + 0.001
        if incident.id in told.open and (remind := route.reminder(incident, told.open[incident.id])):
            yield told.open[incident.id] + remind + 0.001
    if route.quiet_hours:
        yield route.quiet_hours.span(situation.now, situation.zone)[1]
    if route.digest:
        yield route.digest.next(situation.now, situation.zone)
