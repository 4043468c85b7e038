"""What the web threads may know of the daemon.

The daemon's thread only copies references: a list of 100,000 expectations takes it a millisecond.
Sorting, searching, counting and encoding happen on the web threads, and all readers share one
snapshot, so the daemon's share of the work does not grow with their number.
"""

import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import TimeoutError as NoAnswerError
from copy import copy, deepcopy
from dataclasses import dataclass, replace
from functools import cached_property
from threading import Lock
from typing import TypeVar

from edge_ne.edge.alerting.alerts import Alert, Expectation
from edge_ne.edge.daemon.loop import Daemon
from edge_ne.edge.engine.state import Site, State
from edge_ne.edge.engine.study import Habit
from edge_ne.edge.services.reporter import status
from edge_ne.trainer.discovery.rules import Rule
from edge_ne.trainer.memory.knowledge import Knowledge
from edge_ne.trainer.memory.origin import Origin

_T = TypeVar("_T")
STUCK_AFTER = 15.0
_FRESH_FOR = 0.5


class UnavailableError(Exception):
    """The daemon's thread does not answer."""


@dataclass
class Snapshot:
    status: dict[str, object]
    site: Site
    learned: list[Rule]
    alerting: set[str]
    expectations: list[Expectation]
    alerts: list[Alert]
    habits: dict[str, Habit]
    offline: list[str]

    @cached_property
    def rules(self) -> list[Rule]:
        return self.site.controls.apply(self.learned, self.site.manual)


class View:
    def __init__(self, daemon: Daemon) -> None:
        self.daemon = daemon
        self.alert_counts = Counter(dict.fromkeys(("overdue", "resolved", "unusual_time"), 0))
        self._beat = time.monotonic()
        self._lock = Lock()
        self._snapshot: Snapshot | None = None
        self._expiry = 0.0

    def beat(self) -> None:
        self._beat = time.monotonic()

    @property
    def silent_for(self) -> float:
        """Seconds since the daemon's loop last went round."""
        return time.monotonic() - self._beat

    def problem(self) -> str | None:
        """Why the daemon is not doing its job. It asks nothing of a thread that may be stuck."""
        if not self.daemon.link.connected:
            return f"not connected to the broker at {self.daemon.link.address}"
        if self.silent_for > STUCK_AFTER:
            return f"the serving loop has been stuck for {self.silent_for:.0f} s"
        return None

    def snapshot(self) -> Snapshot:
        with self._lock:
            if self._snapshot is None or time.monotonic() > self._expiry:
                self._snapshot = self._ask(self._take_snapshot)
                self._expiry = time.monotonic() + _FRESH_FOR
            return self._snapshot

    def event_counts(self) -> dict[str, int]:
        """The events of each type. One that is known only from a model has none."""
        knowledge = self.daemon.state.knowledge
        histories, model, forgotten = self._ask(
            lambda: (
                [dict(origin.histories) for origin in knowledge.origins],
                knowledge.model,
                set(knowledge.forgotten_types),
            )
        )
        counts = dict.fromkeys(model.rows.keys() - forgotten if model else (), 0)
        for origin in histories:
            for name, history in origin.items():
                counts[name] = counts.get(name, 0) + history.events
        return counts

    def state_of(self, *names: str) -> State:
        """A copy of the state that holds only these types' events."""
        state, snapshot = self.daemon.state, self.snapshot()
        knowledge, records = self._ask(lambda: (_narrowed(state.knowledge, names), dict(state.records)))
        return State(knowledge, snapshot.site, snapshot.learned, records)

    def _ask(self, function: Callable[[], _T]) -> _T:
        # Questions would pile up behind a loop that is stuck.
        if (patience := STUCK_AFTER - self.silent_for) > 0:
            try:
                return self.daemon.call(function, patience)
            except NoAnswerError:
                pass
        raise UnavailableError(self.problem() or "the daemon is busy")

    def _take_snapshot(self) -> Snapshot:
        daemon = self.daemon
        site, watcher = daemon.state.site, daemon.pipeline.watcher
        return Snapshot(
            status(daemon, online=daemon.link.connected),
            Site(manual=site.manual, routines=site.routines, controls=deepcopy(site.controls)),
            list(daemon.state.learned),
            watcher.alerting,
            list(watcher.open.values()),
            list(daemon.outbox.recent),
            daemon.pipeline.habits,
            list(site.offline),
        )


def _narrowed(knowledge: Knowledge, names: tuple[str, ...]) -> Knowledge:
    def narrow(origin: Origin) -> Origin:
        return replace(
            origin, histories={name: origin.histories[name] for name in names if name in origin.histories}
        )

    part = copy(knowledge)
    part.own, part.others = (
        narrow(knowledge.own),
        {id_: narrow(each) for id_, each in knowledge.others.items()},
    )
    return part.frozen()
