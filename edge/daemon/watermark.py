"""Knowing up to when the daemon has heard everything.

A connection can be dead without either end knowing, and a live one can be minutes behind. So before
an absence is believed, the daemon sends itself a marker through the broker: once that is back, so is
all that was published before it. The first marker after a reconnection also shows where the backlog ends.
"""

import logging
import math
import time
from collections.abc import Iterator
from functools import partial
from uuid import uuid4

from edge_ne.edge.engine.engine import Engine
from edge_ne.firmware_bridge.instants import CLOCK_FIX, CLOCK_IS_SET, MAX_CLOCK_LEAD
from edge_ne.firmware_bridge.mqtt.connection import KEEPALIVE, Connection
from edge_ne.trainer.core.errors import Problem
from edge_ne.trainer.core.timetext import format_instant, say_duration

_HEARTBEAT = 30
_GIVE_UP = 2 * KEEPALIVE + 5  # By then the keep-alive would have ended a dead connection.
_CLOCK_JUMP = 10
_ECHO_WITHIN = 2  # seconds of the broker's answer to a marker, unless other messages are in its way

log = logging.getLogger(__name__)


class Watermark:
    """Tells the engine of gaps, and of a clock that jumps.

    Attributes:
        caught_up: The time before which every message has been handled.
        in_backlog: Messages are coming that the broker kept, so their arrival is not their time.
    """

    def __init__(self, engine: Engine, connection: Connection, topic: str) -> None:
        self._engine, self._connection, self._topic = engine, connection, topic
        self.caught_up = 0.0
        self.in_backlog = False
        self._echoes: bool | None = None
        self._marker: bytes | None = None
        self._marker_time = self._marker_clock = 0.0
        self._clock_offset = time.time() - time.monotonic()
        self._answered_at = math.inf
        self._last_ran = engine.state.heard
        self._taken_over = connection.connections if connection.connected else None
        if engine.state.heard:
            engine.begin_gap()

    def problems(self, now: float) -> Iterator[Problem]:
        if self._echoes is False:
            cause = f"nothing sent to {self._topic} comes back, so a backlog may be taken for silence"
            yield Problem("sync", cause, "let this device read and write it in the broker's ACL", grave=False)
        reading = f"the clock reads {format_instant(now)[:13]}h"
        if now < CLOCK_IS_SET:
            yield Problem("clock", f"{reading}, so it is not set and no event can be timed", CLOCK_FIX)
        elif self._last_ran > now + MAX_CLOCK_LEAD:
            cause = (
                f"the clock is behind, as the daemon last ran until {format_instant(self._last_ran)[:19]}Z"
            )
            yield Problem("clock", cause, CLOCK_FIX, grave=False)

    def regained(self, now: float) -> None:
        # Nothing goes unheard on a connection that one daemon hands to the next.
        self._engine.end_gap(self._last_ran if self._connection.connections == self._taken_over else now)
        self._engine.note_listening(now)
        self.in_backlog = self._connection.resumed
        self._send_marker(now)

    def check_clock(self, now: float) -> None:
        """Tell the engine if the clock has been set since the last call."""
        offset = time.time() - time.monotonic()
        jump, self._clock_offset = offset - self._clock_offset, offset
        if abs(jump) >= _CLOCK_JUMP:
            log.warning("the clock jumped by %s; open expectations are dropped", say_duration(jump))
            self._engine.clock_jumped(now, jump)
            self.caught_up = 0.0
            if self._connection.connected:
                self._send_marker(now)

    def echo(self, payload: bytes) -> None:
        self._echoes = True
        if payload == self._marker:
            self._arrived()

    def tick(self, now: float, *, wanted: bool, is_idle: bool = False) -> None:
        """Send a marker if one is `wanted`, or if the last is old. When idle, no message is coming."""
        waited = time.monotonic() - self._marker_clock
        if not self._connection.connected:
            return
        if self._marker is None:
            if wanted or waited > _HEARTBEAT:
                self._send_marker(now)
        elif (is_denied := self._is_denied(is_idle)) or waited > _GIVE_UP:
            if is_denied or (self._echoes is None and now - self._engine.state.heard > 1):
                self._echoes = False
            self._engine.note_listening(max(self._engine.state.heard, self._marker_time))
            self._arrived()

    def _is_denied(self, is_idle: bool) -> bool:
        """Whether the broker has answered the marker, and will not send it back, as it may not say."""
        since = time.monotonic() - self._answered_at
        is_known = (
            self._topic in self._connection.refusals or self._topic in self._connection.subscriptions.denied
        )
        return since >= 0 and (is_known or self._echoes is False or (is_idle and since > _ECHO_WITHIN))

    def _answered(self, marker: bytes | None, _taken: bool) -> None:
        if marker == self._marker:
            self._answered_at = time.monotonic()

    def _send_marker(self, now: float) -> None:
        self._answered_at = math.inf
        self._marker, self._marker_time, self._marker_clock = uuid4().hex.encode(), now, time.monotonic()
        self._connection.publish(self._topic, self._marker, on_verdict=partial(self._answered, self._marker))

    def _arrived(self) -> None:
        self.caught_up, self.in_backlog, self._marker = self._marker_time, False, None
