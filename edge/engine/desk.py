"""What the engine lends a kind of watch. `watches.contract.Desk` says what each method is for."""

from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import tzinfo
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from msgspec.structs import replace

from edge_ne.edge.alerting.alerts import Finding, keyed
from edge_ne.edge.ledger import Book
from edge_ne.edge.watches.contract import Kind
from edge_ne.edge.watches.outcomes import Expectation
from edge_ne.edge.watches.watch import Link
from edge_ne.firmware_bridge.instants import MAX_CLOCK_LEAD
from edge_ne.trainer.core.arrays import Floats
from edge_ne.trainer.core.timetext import Seconds, millis
from edge_ne.trainer.core.units import Units
from edge_ne.trainer.memory.history import History
from edge_ne.trainer.memory.occurrences import key_hash

if TYPE_CHECKING:
    from edge_ne.edge.engine.watching import Watching

_Row = TypeVar("_Row")
_NO_HISTORY = History()
_MOST_NAMED = 100  # types


@dataclass(frozen=True)
class EngineDesk:
    _watching: "Watching"
    _kind: type[Kind[Any]]

    @property
    def zone(self) -> tzinfo:
        return self._watching.zone

    @property
    def units(self) -> Units:
        return self._watching.units

    def book(self, name: str, kind: type[_Row]) -> Book[Any, _Row]:
        return self._watching.state.ledger.book(f"{self._kind.name} {name}", kind)

    def set_timer(self, name: str, time: Seconds | None) -> None:
        self._watching.timers.set(self._kind.name, name, time)

    def has_timer(self, name: str) -> bool:
        return self._watching.timers.is_set(self._kind.name, name)

    def weight(self, names: Iterable[str]) -> float:
        return self._watching.state.site.controls.weight(names)

    def ordinary_since(self, name: str, start: Seconds, now: Seconds, *, away: bool = False) -> Seconds:
        stays = self._watching.state.site.controls.stays if away else ()
        ends = (min(stay.until, now) for stay in stays if stay.mode == "away" and stay.since <= now)
        return self._watching.coverage.heard_since(name, max([start, *ends]), now)

    def latest(self, name: str) -> Seconds:
        return self._watching.state.knowledge.latest(name)

    def has_come(self, name: str, time: Seconds) -> bool:
        return self.latest(name) >= time - 0.001

    def onsets(self, name: str, start: Seconds) -> Floats:
        history = self._history(name)
        if history.newest <= millis(start):
            return np.zeros(0)
        return history.onsets_since(millis(start), self._watching.state.knowledge.settings) / 1000

    def count_between(self, name: str, start: Seconds, now: Seconds) -> int:
        history = self._history(name)
        count = bisect_right(history.times, millis(now + MAX_CLOCK_LEAD)) - bisect_right(
            history.times, millis(start)
        )
        known = now - max(history.times[0] / 1000, start) if history.settled else now - start
        return round(count * (now - start) / max(known, 1))

    def types_of(self, source: str) -> tuple[str, ...]:
        sources = self._watching.state.sources.items()
        return tuple(
            sorted(name for name, own in sources if f"{own}/".startswith(f"{source}/"))[:_MOST_NAMED]
        )

    def linked_with(self, name: str) -> tuple[str, ...]:
        groups = self._watching.graph.groups
        own = groups.get(name)
        return tuple(each for each, group in groups.items() if group == own)[:_MOST_NAMED]

    def grace_for(self, link: Link) -> Seconds:
        return self._watching.matcher.grace_for(link)

    def was_heard(self, name: str, start: Seconds, end: Seconds) -> bool:
        return self._watching.coverage.was_heard(name, start, end)

    def times_of(self, name: str, key: str | None, start: Seconds) -> list[Seconds]:
        times, newest = (
            self._history(name).times_after(millis(start), key_hash(key)),
            self._watching.state.knowledge.newest,
        )
        return [time / 1000 for time in times if time <= newest]

    def last_time(self, name: str, key: str | None, end: Seconds) -> Seconds | None:
        time = self._history(name).last_until(millis(end), key_hash(key))
        return None if time is None else time / 1000

    def remembers(self, name: str, start: Seconds) -> bool:
        history = self._history(name)
        return bool(history.times) and (history.settled is None or history.times[0] <= millis(start))

    def is_awaited(self, name: str, key: str | None) -> bool:
        return self._watching.matcher.is_awaited(name, key)

    def is_overdue(self, name: str, key: str | None) -> bool:
        return self._watching.matcher.is_overdue(name, key)

    def leading_to(self, name: str) -> tuple[str, ...]:
        return self._watching.graph.leading_to(name)

    def tell(self, finding: Finding) -> bool:
        excused_by = self._kind.excused_by if finding.excused_by is None else finding.excused_by
        return self._watching.tell(
            replace(finding, lasts=self._kind.ending is not None, excused_by=excused_by)
        )

    def recover(
        self, watch: str, key: str | None, time: Seconds, *, any_key: bool = False, words: str = ""
    ) -> None:
        raised = self._watching.incidents.recover(self._kind.name, watch, time)
        if raised and self._kind.ending == "cleared" and (any_key or raised.key == key):
            message = words or f"{keyed(raised.head, raised.key)} is back to normal"
            ending = replace(
                raised, kind="cleared", time=time, message=message, evidence={"was": raised.kind}
            )
            self._watching.tell(replace(ending, resolves=raised.as_alert().id))

    def keep_waiting(self, expectation: Expectation) -> None:
        self._watching.matcher.keep_waiting(expectation)

    def _history(self, name: str) -> History:
        return self._watching.state.knowledge.own.histories.get(name, _NO_HISTORY)
