"""Subscribing to as few filters as cover what is wanted, and making do when the broker denies one."""

import time
from collections.abc import Sequence

from paho.mqtt.client import Client
from paho.mqtt.reasoncodes import ReasonCode

from edge_ne.firmware_bridge.topics import widest

_ASK_AGAIN_AFTER = 60  # seconds, so that mending the ACL is enough


class Subscriptions:
    """Overlapping filters would deliver twice, so a narrow one is asked for only once a wider is denied.

    Attributes:
        granted: What this connection is subscribed to.
    """

    def __init__(self, client: Client, wanted: Sequence[str]) -> None:
        self._client, self._wanted = client, wanted
        self.granted: set[str] = set()
        self.denied: set[str] = set()
        self._asked: dict[int, list[str]] = {}
        self._asked_at = 0.0
        self._ask(widest(wanted))

    @property
    def is_settled(self) -> bool:
        return not self._asked

    def answered(self, packet_id: int, verdicts: Sequence[ReasonCode]) -> None:
        for topic_filter, verdict in zip(self._asked.pop(packet_id, ()), verdicts, strict=False):
            (self.denied if verdict.is_failure else self.granted).add(topic_filter)
            (self.granted if verdict.is_failure else self.denied).discard(topic_filter)
        needed = widest(each for each in self._wanted if each not in self.denied)
        if covered := self.granted.difference(needed):
            self._client.unsubscribe(sorted(covered))
            self.granted -= covered
        self._ask([each for each in needed if each not in self.granted])

    def tick(self) -> None:
        if self.denied and self.is_settled and time.monotonic() > self._asked_at + _ASK_AGAIN_AFTER:
            self._ask(sorted(self.denied))

    def _ask(self, filters: list[str]) -> None:
        if filters and (packet_id := self._client.subscribe([(each, 1) for each in filters])[1]):
            self._asked[packet_id], self._asked_at = filters, time.monotonic()
