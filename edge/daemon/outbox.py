"""Alerts, incidents and notices, kept on disk until the broker has them and for a while after."""

import time
from collections import deque
from collections.abc import Sequence
from functools import partial
from itertools import islice
from typing import Generic, TypeVar

import msgspec

from edge_ne.edge.storage.store import Store, TableName
from edge_ne.firmware_bridge.mqtt.link import Link
from edge_ne.trainer.core.arrays import plain_number

_Message = TypeVar("_Message")
RECENT = 200
_AT_ONCE = 500
_RETRY_AFTER = 5  # seconds since a refusal
_SHORTEST_MESSAGE = 200  # characters


class Outbox(Generic[_Message]):
    """Sends each row of a table until the broker takes it, and twice only if something dies just then."""

    def __init__(self, store: Store, link: Link, topic: str, table: TableName, kind: type[_Message]) -> None:
        self._store, self._link, self._topic, self._table = store, link, topic, table
        stored: dict[int, _Message] = store.rows(table, kind)
        self._confirmed = store.get(f"{table}_sent", int, 0)
        self._unsent = deque(message for id_, message in stored.items() if id_ > self._confirmed)
        self.recent = deque(stored.values(), maxlen=RECENT)
        self._in_flight: set[int] = set()
        self._taken: set[int] = set()
        self._connection, self._paused_until = 0, 0.0

    def add(self, stored: Sequence[_Message]) -> None:
        self._unsent += stored
        self.recent += stored

    def send(self) -> None:
        link = self._link
        self._note_taken()
        if not self._unsent or not link.connected:
            return
        if link.connections != self._connection:
            self._in_flight, self._connection, self._paused_until = set(), link.connections, 0.0
        if time.monotonic() < self._paused_until:
            return
        for id_, message in enumerate(islice(self._unsent, _AT_ONCE), self._confirmed + 1):
            if id_ not in self._in_flight and id_ not in self._taken:
                self._in_flight.add(id_)
                payload = _fitted(message, link.room(self._topic))
                if not link.publish(self._topic, payload, on_verdict=partial(self._answered, id_)):
                    self._answered(id_, False)
                    break

    def _answered(self, id_: int, taken: bool) -> None:
        self._in_flight.discard(id_)
        if taken:
            self._taken.add(id_)
        else:
            self._paused_until = time.monotonic() + _RETRY_AFTER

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


def _fitted(message: object, room: int) -> bytes:
    """One that the broker would not take whole keeps its first subject, and the start of its words."""
    payload = msgspec.json.encode(message, enc_hook=plain_number)
    if len(payload) <= room:
        return payload
    fields = msgspec.json.decode(payload)
    return msgspec.json.encode(
        fields | {"subjects": fields["subjects"][:1], "message": fields["message"][:_SHORTEST_MESSAGE]}
    )
