"""What could be heard, and when: gaps in the site's listening, and sources that are offline."""

from collections.abc import Callable

from edge_ne.edge.deadlines import Deadlines
from edge_ne.edge.engine.state import State
from edge_ne.edge.ledger import Table
from edge_ne.edge.site.duty_cycles import DutyCycles
from edge_ne.firmware_bridge.instants import CLOCK_IS_SET, MAX_CLOCK_LEAD
from edge_ne.trainer.core.events import MOST_SOURCES, Report
from edge_ne.trainer.core.names import parse_name
from edge_ne.trainer.core.timetext import Seconds, millis
from edge_ne.trainer.memory.outages import SITE


class Coverage:
    """Methods that return a bool say whether they changed the state.

    Args:
        report: Told when a source goes offline, which a sleep is not, and when it is online.

    Attributes:
        deadlines: By when each source that is asleep must have woken.
    """

    def __init__(self, state: State, report: Callable[[Report], None]) -> None:
        self._state, self._knowledge, self._report = state, state.knowledge, report
        self._duty_cycles = DutyCycles(state.ledger)
        due = self._duty_cycles.wakings_due().items()
        self.deadlines = Deadlines((source, time) for source, time in due if source not in state.site.offline)
        self._sensors: Table[str, str] = state.ledger.table("sensors", str)

    def begin_gap(self) -> None:
        """`heard` may be from a clock that was not set, and an outage must not swallow what was learned."""
        self._knowledge.outages.begin(SITE, max(millis(self._state.heard), self._knowledge.newest))

    def end_gap(self, now: Seconds) -> None:
        outages = self._knowledge.outages
        if outages.ongoing(SITE) and outages.spans[SITE][-1][0] > millis(now) > millis(CLOCK_IS_SET):
            # It was begun at an event that is stamped in the future.
            latest = (self._knowledge.latest(name, now) for name in self._knowledge.names())
            outages.begin(SITE, millis(min(max([self._state.heard, *latest]), now)))
        outages.end(SITE, millis(now))

    def keep_to_the_present(self, now: Seconds) -> None:
        """An event that is stamped in the future, by a wrong clock or in a file, has not happened yet."""
        knowledge = self._knowledge
        if knowledge.newest > millis(now + MAX_CLOCK_LEAD) and now > CLOCK_IS_SET:
            knowledge.newest = millis(now)

    def clock_jumped(self, now: Seconds, jump: Seconds) -> None:
        """Bodies from just before a jump prove nothing."""
        knowledge = self._knowledge
        if jump < 0 and now > CLOCK_IS_SET:
            knowledge.newest = min(knowledge.newest, millis(now))
        if not knowledge.outages.ongoing(SITE):
            before = millis(now - jump)
            knowledge.outages.begin(SITE, before)
            knowledge.outages.end(SITE, before + millis(min(jump, knowledge.settings.max_lag)))
            if jump > knowledge.settings.max_lag:  # Waits begin afresh at its far end too.
                knowledge.outages.begin(SITE, millis(now - 1))
                knowledge.outages.end(SITE, millis(now))
            self._state.heard = now

    def set_available(self, source: str, online: bool, time: Seconds) -> bool:
        """Suspend or resume what is expected of a source and those below it."""
        placed = self.note_sensor(source.partition("/")[2], source, time)
        self._duty_cycles.note(source, online, time)
        if self._duty_cycles.is_asleep(source):
            self.deadlines.set(source, self._duty_cycles.due(source))
            return placed
        self.deadlines.cancel(source)
        return self._switch(source, online, time) or placed

    def expire(self) -> bool:
        """The source whose deadline is next has failed to wake."""
        source, _ = self.deadlines.pop()
        return self._switch(source, False, self._duty_cycles.since(source))

    def _switch(self, source: str, online: bool, time: Seconds) -> bool:
        offline = self._state.site.offline
        self._report(
            Report("offline", source, source, not online, time, None, self._duty_cycles.patience(source))
        )
        if online != (source in offline):
            return False
        if online:
            offline.remove(source)
        elif len(offline) < MOST_SOURCES:
            offline.add(source)
        outages = self._knowledge.outages
        for name, own in self._state.sources.items():
            if offline.isdisjoint(paths := _paths_to(own)):
                outages.end(name, millis(time))
            elif source in paths and not outages.ongoing(name):
                outages.begin(name, millis(time))
        return True

    def note_event(self, name: str, source: str, time: Seconds) -> bool:
        """A source has just spoken, so it is online whatever was said of it."""
        changed = False
        if self._state.sources.get(name) != source:
            self._state.sources[name] = source
            changed = self.note_sensor(name, source, time)
            for path in _paths_to(source):
                self._duty_cycles.note(path, True, time)
        if self._duty_cycles.is_asleep(source):
            self.set_available(source, True, time)
        for path in _paths_to(source) if self._state.site.offline else ():
            changed |= path in self._state.site.offline and self.set_available(path, True, time)
        return changed

    def note_sensor(self, name: str, source: str, time: Seconds) -> bool:
        """A source has reported on a thing, if only with a baseline."""
        parsed = parse_name(name)
        sensor = parsed.thing if source.endswith(f"/{parsed.thing}") else parsed.signal
        if not sensor or sensor in self._sensors or len(self._sensors) >= MOST_SOURCES:
            return False
        self._sensors[sensor] = source
        return self.place_written_heads(time)

    def place_written_heads(self, time: Seconds) -> bool:
        """Find the source of each written rule's head that has not yet been an event."""
        state, changed = self._state, False
        for head in {head for rule in state.site.manual for head in rule.names[1:]} - state.sources.keys():
            parsed = parse_name(head)
            if source := self._sensors.get(parsed.signal) or self._sensors.get(parsed.thing):
                state.sources[head], changed = source, True
                if not state.site.offline.isdisjoint(_paths_to(source)):
                    self._knowledge.outages.begin(head, millis(time))
        return changed


def _paths_to(source: str) -> list[str]:
    levels = source.split("/")
    return ["/".join(levels[: depth + 1]) for depth in range(len(levels))]
