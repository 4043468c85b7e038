"""What the web threads may know of the daemon.

The daemon's thread only copies references: a list of 100,000 expectations takes it a millisecond.
Sorting, searching, counting and encoding happen on the web threads, and all readers share one
snapshot, so the daemon's share of the work does not grow with their number.
"""

import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import TimeoutError as NoAnswerError
from threading import Lock
from typing import TypeVar

from edge_ne.edge.daemon.service import Host
from edge_ne.edge.engine.state import State
from edge_ne.edge.engine.view import Snapshot
from edge_ne.edge.services.actions import Action, act
from edge_ne.edge.watches.alert import Alert
from edge_ne.edge.watches.kinds import alert_titles

_T = TypeVar("_T")
STUCK_AFTER = 15.0
_FRESH_FOR = 0.5


class UnavailableError(Exception):
    """The daemon's thread does not answer."""


class View:
    def __init__(self, daemon: Host) -> None:
        self.daemon = daemon
        self.alert_counts = Counter(dict.fromkeys(alert_titles(), 0))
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
        if grave := next(
            (each for each in self.daemon.problems if each.grave and each.name != "connection"), None
        ):
            return str(grave)
        if not (link := self.daemon.connection).connected:
            return f"not connected to the broker at {link.address}" + f" ({link.failure})" * bool(
                link.failure
            )
        if self.silent_for > STUCK_AFTER:
            return f"the serving loop has been stuck for {self.silent_for:.0f} s"
        return None

    def snapshot(self) -> Snapshot:
        with self._lock:
            if self._snapshot is None or time.monotonic() > self._expiry:
                daemon = self.daemon
                self._snapshot = self.ask(
                    lambda: daemon.view.snapshot(
                        online=daemon.connection.connected, problems=daemon.problems, now=time.time()
                    )
                )
                self._expiry = time.monotonic() + _FRESH_FOR
            return self._snapshot

    def act(self, action: Action) -> None:
        self.ask(lambda: act(self.daemon, action))
        with self._lock:
            self._snapshot = None

    def alerts(self) -> list[Alert]:
        return self.ask(self.daemon.recent_alerts)

    def event_counts(self) -> dict[str, int]:
        return self.ask(self.daemon.view.event_counts)

    def state_of(self, *names: str) -> State:
        return self.ask(lambda: self.daemon.view.state_of(*names))

    def ask(self, function: Callable[[], _T]) -> _T:
        """Run a function on the daemon's thread."""
        # Questions would pile up behind a loop that is stuck.
        if (patience := STUCK_AFTER - self.silent_for) > 0:
            try:
                return self.daemon.call(function, patience)
            except NoAnswerError:
                pass
        raise UnavailableError(self.problem() or "the daemon is busy")
