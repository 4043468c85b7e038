"""Whether the daemon can hear and be heard, and if not, why not and what to do."""

import logging
import time
from collections.abc import Iterable, Iterator, Sequence

from edge_ne.edge.daemon.watermark import Watermark
from edge_ne.edge.engine.engine import Engine
from edge_ne.firmware_bridge.mqtt.connection import Connection
from edge_ne.firmware_bridge.mqtt.problems import problems_of
from edge_ne.firmware_bridge.topics import covers
from edge_ne.trainer.core.errors import Problem
from edge_ne.trainer.core.timetext import HOUR, say_duration

_FIRST_HINT = 20  # seconds with no event, on a state that has never had one
_LATER_HINT = 6 * HOUR  # Longer than most nights are quiet.
_LOGGED_ELSEWHERE = ("connection", "config", "failure")

log = logging.getLogger(__name__)


class Health:
    """
    Args:
        filters: Those that events come on.
        found: What was wrong at the start, and stays worth knowing.

    Attributes:
        problems: As of the last `check`, gravest first. Any thread may read it.
        messages: Those on the event topics since the last event. The daemon counts them.
    """

    def __init__(
        self,
        engine: Engine,
        connection: Connection,
        watermark: Watermark,
        filters: Sequence[str],
        found: Sequence[Problem],
    ) -> None:
        self._engine, self._connection, self._watermark = engine, connection, watermark
        self._filters, self._found = filters, found
        self.problems: tuple[Problem, ...] = ()
        self.messages = 0
        self._events, self._quiet_since = engine.state.knowledge.events, time.monotonic()

    @property
    def is_deaf(self) -> bool:
        """The broker has denied all that events could come on."""
        subscriptions = self._connection.subscriptions
        return bool(subscriptions.denied) and not any(
            covers(granted, each) for granted in subscriptions.granted for each in self._filters
        )

    def check(self, now: float, of_services: Iterable[Problem]) -> bool:
        """Log each problem as it comes and goes, and say whether any has."""
        found = [
            *problems_of(self._connection),
            *self._watermark.problems(now),
            *self._engine.problems(),
            *of_services,
            *self._quiet(),
            *self._found,
        ]
        before = {problem.name: problem for problem in self.problems}
        for problem in found:
            if not before.pop(problem.name, None) and not problem.name.startswith(_LOGGED_ELSEWHERE):
                log.warning("%s", problem)
        for problem in before.values():
            log.info("no longer so: %s", problem.cause)
        problems = tuple(sorted(found, key=lambda problem: not problem.grave))
        changed, self.problems = problems != self.problems, problems
        return changed

    def _quiet(self) -> Iterator[Problem]:
        events = self._engine.state.knowledge.events
        if events != self._events or not self._connection.connected:
            self._events, self._quiet_since, self.messages = events, time.monotonic(), 0
        patience = _LATER_HINT if events else _FIRST_HINT
        if time.monotonic() - self._quiet_since > patience:
            where, wait = ", ".join(self._filters), say_duration(patience)
            if self.messages:
                cause = f"messages come on {where}, but none has been an event for over {wait}"
                fix = "see what they give with `edge-ne preview`, and choose the publisher's --preset"
            else:
                cause = f"nothing has come on {where} for over {wait}"
                fix = "check --topic and --preset, and the broker's ACL, which may deny reading in silence"
            yield Problem("quiet", cause, fix, grave=False)
