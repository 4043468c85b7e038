"""Alerts, incidents and notices, kept on disk until the broker has them and for a while after.

A crash can come between the broker taking a message and its answer being stored. So the daemon subscribes
to what it sends: after a restart, whatever the broker took is in the backlog, and is not sent again.
"""

import time
from collections import deque
from collections.abc import Sequence
from functools import partial
from itertools import islice
from typing import Generic, TypeVar

import msgspec

from edge_ne.edge.storage.store import Store, TableName
from edge_ne.firmware_bridge.mqtt.connection import Connection
from edge_ne.trainer.core.arrays import plain_number

_Message = TypeVar("_Message")
RECENT = 200
_AT_ONCE = 500
_RETRY_AFTER = 5  # seconds since a refusal
_SHORTEST_MESSAGE = 200  # characters


class Outbox(Generic[_Message]):
    """Sends each row of a table until the broker takes it."""

    def __init__(
        self, store: Store, connection: Connection, topic: str, table: TableName, kind: type[_Message]
    ) -> None:
        self._store, self._connection, self.topic, self._table = store, connection, topic, table
        stored: dict[int, _Message] = store.rows(table, kind)
        self._confirmed = store.get(f"{table}_sent", int, 0)
        self._unsent = deque(message for id_, message in stored.items() if id_ > self._confirmed)
        self.recent = deque(stored.values(), maxlen=RECENT)
        self._in_flight: set[int] = set()
        self._taken: set[int] = set()
        self._connection_number, self._paused_until = 0, 0.0
        self._in_doubt = bool(self._unsent)

    def add(self, stored: Sequence[_Message]) -> None:
        self._unsent += stored
        self.recent += stored

    def echo(self, payload: bytes) -> None:
        """Hear a message on the topic. A broker keeps their order, so only the next one can be ours."""
        for id_, message in enumerate(self._unsent, self._confirmed + 1):
            if id_ not in self._taken:
                if _are_same(payload, _fitted(message, self._connection.room(self.topic))):
                    self._taken.add(id_)
                break

    def send(self, *, in_backlog: bool) -> None:
        """Store what the broker has taken, and send the rest. Call it before echoes are acknowledged."""
        connection = self._connection
        self._note_taken()
        if not connection.connected:
            return
        if connection.connections != self._connection_number:
            self._in_doubt |= bool(self._in_flight)
            self._in_flight, self._connection_number, self._paused_until = set(), connection.connections, 0.0
        self._in_doubt &= in_backlog
        if self._in_doubt or time.monotonic() < self._paused_until:
            return
        for id_, message in enumerate(islice(self._unsent, _AT_ONCE), self._confirmed + 1):
            if id_ not in self._in_flight and id_ not in self._taken:
                self._in_flight.add(id_)
                payload = _fitted(message, connection.room(self.topic))
                if not connection.publish(self.topic, payload, on_verdict=partial(self._answered, id_)):
                    self._answered(id_, False)
                    break

    def _answered(self, id_: int, taken: bool) -> None:
        self._in_flight.discard(id_)
        if not taken:
            self._paused_until = time.monotonic() + _RETRY_AFTER
        elif id_ > self._confirmed:  # Its echo may have come first.
            self._taken.add(id_)

    def _note_taken(self) -> None:
        first = self._confirmed + 1
        while self._confirmed + 1 in self._taken:
            self._confirmed += 1
            self._taken.remove(self._confirmed)
            self._unsent.popleft()
        if done := range(first, self._confirmed + 1):
            with self._store.transaction():
                self._store.change(self._table, {id_ - RECENT: None for id_ in done})
                self._store.put(f"{self._table}_sent", done[-1])


def _are_same(echoed: bytes, ours: bytes) -> bool:
    """By value, since a whole number that was sent as 5 may be read from the disk as 5.0."""
    try:
        return bool(msgspec.json.decode(echoed) == msgspec.json.decode(ours))
    except (ValueError, RecursionError):
        return False


def _fitted(message: object, room: int) -> bytes:
    """One that the broker would not take whole keeps its first subject, and the start of its words."""
    payload = msgspec.json.encode(message, enc_hook=plain_number)
    if len(payload) <= room:
        return payload
    fields = msgspec.json.decode(payload)
    return msgspec.json.encode(
        fields | {"subjects": fields["subjects"][:1], "message": fields["message"][:_SHORTEST_MESSAGE]}
    )
