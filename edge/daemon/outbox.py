"""Alerts, incidents and notices, kept on disk until the broker has them and for a while after."""

from collections import deque
from collections.abc import Sequence
from itertools import islice
from typing import Generic, TypeVar

import msgspec

from edge_ne.edge.storage.store import Store, TableName
from edge_ne.firmware_bridge.mqtt.link import Link
from edge_ne.trainer.core.arrays import plain_number

_Message = TypeVar("_Message")
RECENT = 200
_AT_ONCE = 500


class Outbox(Generic[_Message]):
    """Sends each row of a table at least once, and twice only if the daemon or its link dies just then."""

    def __init__(self, store: Store, link: Link, topic: str, table: TableName, kind: type[_Message]) -> None:
        self._store, self._link, self._topic, self._table = store, link, topic, table
        stored: dict[int, _Message] = store.rows(table, kind)
        self._confirmed = store.get(f"{table}_sent", int, 0)
        self._unsent = deque(message for id_, message in stored.items() if id_ > self._confirmed)
        self.recent = deque(stored.values(), maxlen=RECENT)
        self._in_flight = self._connection = 0

    def add(self, stored: Sequence[_Message]) -> None:
        self._unsent += stored
        self.recent += stored

    def send(self) -> None:
        link = self._link
        if not self._unsent or not link.connected:
            return
        if link.connections != self._connection:
            self._in_flight, self._connection = 0, link.connections
        if self._in_flight and not link.unconfirmed:
            done = range(self._confirmed + 1, self._confirmed + self._in_flight + 1)
            with self._store.transaction():
                self._store.change(self._table, {id_ - RECENT: None for id_ in done})
                self._store.put(f"{self._table}_sent", done[-1])
            for _ in done:
                self._unsent.popleft()
            self._confirmed, self._in_flight = done[-1], 0
        for message in islice(self._unsent, self._in_flight, _AT_ONCE):
            if not link.publish(self._topic, msgspec.json.encode(message, enc_hook=plain_number)):
                break
            self._in_flight += 1
