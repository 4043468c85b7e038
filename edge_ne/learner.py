"""The learner as a Python object, with no broker and no files."""

import math
import time as clock
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from typing import Any

from edge_ne.edge.engine.queries import Answer, answer
from edge_ne.firmware_bridge.messages import BadInputError, checked_text, label, quote
from edge_ne.trainer.core.errors import EdgeNeError
from edge_ne.trainer.core.events import Event
from edge_ne.trainer.core.settings import Settings
from edge_ne.trainer.core.timetext import parse_duration
from edge_ne.trainer.discovery.rules import Routine, Rule
from edge_ne.trainer.discovery.search import Discovery, Findings
from edge_ne.trainer.memory.knowledge import Knowledge

Duration = str | float | timedelta

_LATEST = 1e11  # seconds: the year 5138. Anything later is milliseconds by mistake.


class Learner:
    """Learns which events follow which, and after how long, in bounded memory for each type.

    Events may come in any order and with new names at any time. Durations are seconds, timedeltas or
    text such as `"4h"`. Use one from a single thread.

    Args:
        tick: The finest difference between lags that matters.
        max_lag: The longest lag looked for.
        dim: Complex numbers in a vector.
        burst_gap: Events of one name and key that are at most this far apart count as one.
        half_life: The age at which an event weighs half. None forgets nothing.
        provider: `tensorrt`, `cuda`, `cpu`, `numpy`, or `auto` for the best that works.

    >>> learner = Learner()
    >>> for start in (0, 4000, 9100, 12_500, 20_000, 26_300, 31_000, 39_900):
    ...     _ = learner.learn_many([("pump/on", start), ("tank/full", start + 300)])
    >>> print(learner.rules()[0].sentence())
    tank/full follows pump/on after about 5 min (4.9 min to 5.1 min; 8 of 8 times)
    >>> learner.query("pump/on", "tank/full").valid
    True
    """

    def __init__(
        self,
        *,
        tick: Duration = "1s",
        max_lag: Duration = "4h",
        dim: int = 400,
        burst_gap: Duration = "30s",
        half_life: Duration | None = None,
        provider: str = "auto",
    ) -> None:
        from edge_ne.export.runtime import open_scorer  # Importing `edge_ne` should not load ONNX.

        settings = Settings(
            tick=_seconds(tick),
            max_lag=_seconds(max_lag),
            dim=dim,
            burst_gap=_seconds(burst_gap),
            half_life=None if half_life is None else _seconds(half_life),
        )
        self._knowledge = Knowledge(settings)
        self._discovery = Discovery(open_scorer(settings, self._knowledge.omega, provider))
        self._changed: dict[str, int] = {}
        self._findings = Findings([], [])

    def learn(
        self,
        event: str,
        time: float | datetime | None = None,
        key: str | int | None = None,
        id: str | int | None = None,  # noqa: A002
    ) -> bool:
        """Learn one event, and say whether it was new rather than a repeat.

        Args:
            event: Its name.
            time: Epoch seconds, or a datetime with a zone. Now, by default.
            key: The job, case or device that it belongs to. Events pair only within a key.
            id: A label by which a repeat is recognised.
        """
        return self.learn_many([(event, time, key, id)]) == 1

    def learn_many(self, events: Iterable[Event | Sequence[Any]]) -> int:
        """Learn tuples of `learn`'s arguments, and give how many were new. If one is bad, none is learned."""
        now = clock.time()
        checked = sorted(map(_checked, events), key=lambda event: now if event.time is None else event.time)
        for event in reversed(checked):
            time = round(1000 * (now if event.time is None else event.time))
            self._changed[event.name] = min(time, self._changed.get(event.name, time))
        return sum(self._knowledge.learn(event, now) for event in checked)

    def query(self, body: str, head: str) -> Answer:
        """What the vectors say of a pair. `rule` is as of the last call to `rules`."""
        return next(answer(self._knowledge, self._discovery.scorer, self._findings.rules, [(body, head)]))

    def rules(self) -> list[Rule]:
        """The confirmed rules, best first. It searches what has changed since the last call."""
        return list(self._updated().rules)

    def routines(self) -> list[Routine]:
        """The types that keep to the clock, in UTC."""
        return list(self._updated().routines)

    @property
    def events(self) -> int:
        """How many distinct events have been learned."""
        return self._knowledge.events

    @property
    def types(self) -> list[str]:
        return self._knowledge.names()

    def _updated(self) -> Findings:
        if self._changed:
            self._findings, self._changed = self._discovery.update(self._knowledge, self._changed), {}
        return self._findings


def _seconds(duration: Duration) -> float:
    if isinstance(duration, timedelta):
        return duration.total_seconds()
    return parse_duration(duration) if isinstance(duration, str) else float(duration)


def _checked(fields: Event | Sequence[Any]) -> Event:
    name, time, key, id_ = (*((fields,) if isinstance(fields, str) else fields), None, None, None, None)[:4]
    try:
        if not isinstance(name, str) or not name:
            raise BadInputError(f"an event's name must be text, not {quote(name)}")
        return Event(checked_text(name, "name"), _epoch(time), label(key, "key"), label(id_, "id"))
    except BadInputError as error:
        raise EdgeNeError(str(error)) from None


def _epoch(time: Any) -> float | None:
    if time is None:
        return None
    if isinstance(time, datetime):
        if time.tzinfo is None:
            raise BadInputError(f"the time {time} has no zone: give it a tzinfo")
        return time.timestamp()
    try:
        seconds = float(time)
    except (TypeError, ValueError):
        seconds = math.nan
    if not abs(seconds) < _LATEST:
        raise BadInputError(f"a time must be epoch seconds or a datetime, not {quote(time)}")
    return seconds
