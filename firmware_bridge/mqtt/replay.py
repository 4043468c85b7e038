"""Publishing events in the native format."""

import time
from collections.abc import Iterable

import msgspec

from edge_ne.firmware_bridge.mqtt.connection import Connection
from edge_ne.trainer.core.errors import EdgeNeError
from edge_ne.trainer.core.events import Event
from edge_ne.trainer.core.timetext import format_instant

_EVENTS_PER_MESSAGE = 200
_AHEAD = 10
_PATIENCE = 30


def replay(connection: Connection, topic: str, events: Iterable[Event], speed: float | None = None) -> int:
    """Publish events with their own times, and give their number once the broker has them all.

    With no `speed` they go as fast as the broker takes them, many to a message: a broker queues only so
    many messages for a subscriber, and drops the rest. Otherwise they go that many times faster than life.
    """
    if not topic or "+" in topic or "#" in topic:
        raise EdgeNeError(f"{topic!r} is not a topic to publish on: it must hold no + or #")
    batch: list[Event] = []
    count, start = 0, None
    for event in events:
        if speed and event.time is not None:
            start = start or (time.monotonic(), event.time)
            while (wait := start[0] + (event.time - start[1]) / speed - time.monotonic()) > 0:
                _send(connection, topic, batch)
                connection.poll(min(wait, 1))
        batch.append(event)
        count += 1
        if len(batch) == _EVENTS_PER_MESSAGE:
            _send(connection, topic, batch)
    _send(connection, topic, batch, ahead=0)
    return count


def _send(connection: Connection, topic: str, batch: list[Event], ahead: int = _AHEAD) -> None:
    sent = not batch or connection.publish(topic, msgspec.json.encode([_fields(event) for event in batch]))
    if not sent or connection.connections > 1 or not connection.flush(_PATIENCE, ahead):
        raise EdgeNeError(f"{connection.address} stopped taking messages before the end of the log")
    batch.clear()


def _fields(event: Event) -> dict[str, str]:
    when = None if event.time is None else format_instant(event.time)
    fields = {"event": event.name, "time": when, "key": event.key, "id": event.id}
    return {name: value for name, value in fields.items() if value is not None}
