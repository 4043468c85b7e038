"""Knowing up to when the daemon has heard everything.

A connection can be dead without either end knowing, and a live one can be minutes behind. So before
an absence is believed, the daemon sends itself a marker through the broker: once that is back, so is
all that was published before it. The first marker after a reconnection also shows where the backlog ends.
"""

import logging
import time
from uuid import uuid4

from edge_ne.edge.engine.engine import Engine
from edge_ne.firmware_bridge.mqtt.link import KEEPALIVE, Link
from edge_ne.trainer.core.timetext import say_duration

_HEARTBEAT = 30
_GIVE_UP = 2 * KEEPALIVE + 5  # By then the keep-alive would have ended a dead connection.
_CLOCK_JUMP = 10

log = logging.getLogger(__name__)


class Watermark:
    """Tells the engine of gaps, and of a clock that jumps.

    Attributes:
        caught_up: The time before which every message has been handled.
        in_backlog: Messages are coming that the broker kept, so their arrival is not their time.
    """

    def __init__(self, engine: Engine, link: Link, topic: str) -> None:
        self._engine, self._link, self._topic = engine, link, topic
        self.caught_up = 0.0
        self.in_backlog = False
        self._echoes: bool | None = None
        self._marker: bytes | None = None
        self._marker_time = self._marker_clock = 0.0
        self._clock_offset = time.time() - time.monotonic()
        if engine.state.heard:
            engine.begin_gap()

    def regained(self, now: float) -> None:
        self._engine.end_gap(now)
        self._engine.note_listening(now)
        self.in_backlog = self._link.resumed
        self._send_marker(now)

    def check_clock(self, now: float) -> None:
        """Tell the engine if the clock has been set since the last call."""
        offset = time.time() - time.monotonic()
        jump, self._clock_offset = offset - self._clock_offset, offset
        if abs(jump) >= _CLOCK_JUMP:
            log.warning("the clock jumped by %s; open expectations are dropped", say_duration(jump))
            self._engine.clock_jumped(now, jump)
            self.caught_up = 0.0
            if self._link.connected:
                self._send_marker(now)

    def echo(self, payload: bytes) -> None:
        if payload == self._marker:
            self._echoes = True
            self._arrived()

    def tick(self, now: float, *, wanted: bool) -> None:
        """Send a marker if one is `wanted`, or if the last is old."""
        waited = time.monotonic() - self._marker_clock
        if not self._link.connected:
            return
        if self._marker is None:
            if wanted or waited > _HEARTBEAT:
                self._send_marker(now)
        elif self._echoes is False or waited > _GIVE_UP:
            if self._echoes is None and now - self._engine.state.heard > 1:
                log.warning("nothing sent to %s comes back: let this device read and write it", self._topic)
                self._echoes = False
            self._engine.note_listening(max(self._engine.state.heard, self._marker_time))
            self._arrived()

    def _send_marker(self, now: float) -> None:
        self._marker, self._marker_time, self._marker_clock = uuid4().hex.encode(), now, time.monotonic()
        self._link.publish(self._topic, self._marker)

    def _arrived(self) -> None:
        self.caught_up, self.in_backlog, self._marker = self._marker_time, False, None
