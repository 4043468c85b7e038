"""Alerts, kept on disk until the broker has them and for a while after."""

from collections import deque
from collections.abc import Sequence
from itertools import islice

import msgspec

from edge_ne.edge.alerting.alerts import Alert
from edge_ne.edge.storage.store import Store
from edge_ne.firmware_bridge.mqtt.link import Link

RECENT = 200
_AT_ONCE = 500


class Outbox:
    """Sends each alert at least once, and twice only if the daemon or its link dies just then."""

    def __init__(self, store: Store, link: Link, topic: str) -> None:
        self._store, self._link, self._topic = store, link, topic
        stored: dict[int, Alert] = store.rows("alerts", Alert)
        self._confirmed = store.get("alerts_sent", int, 0)
        self._unsent = deque(alert for id_, alert in stored.items() if id_ > self._confirmed)
        self.recent = deque(stored.values(), maxlen=RECENT)
        self._in_flight = self._connection = 0

    def add(self, alerts: Sequence[Alert]) -> None:
        self._store.change("alerts", dict(enumerate(alerts, self._confirmed + len(self._unsent) + 1)))
        self._unsent += alerts
        self.recent += alerts

    def send(self) -> None:
        link = self._link
        if not self._unsent or not link.connected:
            return
        if link.connections != self._connection:
            self._in_flight, self._connection = 0, link.connections
        if self._in_flight and not link.unconfirmed:
            done = range(self._confirmed + 1, self._confirmed + self._in_flight + 1)
            with self._store.transaction():
                self._store.change("alerts", {id_ - RECENT: None for id_ in done})
                self._store.put("alerts_sent", done[-1])
            for _ in done:
                self._unsent.popleft()
            self._confirmed, self._in_flight = done[-1], 0
        for alert in islice(self._unsent, self._in_flight, _AT_ONCE):
            if not link.publish(self._topic, msgspec.json.encode(alert)):
                break
            self._in_flight += 1
