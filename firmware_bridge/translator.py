"""Turns MQTT messages into events."""

from collections.abc import Mapping, Sequence
from datetime import timezone, tzinfo

import msgspec

from firmware_bridge.messages import BadInputError, Message, Reading
from firmware_bridge.native import read_native
from firmware_bridge.topics import covers, why_never_read, widest
from trainer.events import Event

__all__ = ["Reading", "SourceConfig", "Translator"]


class SourceConfig(msgspec.Struct, forbid_unknown_fields=True):
    topic: str | None = None
    preset: str = "native"


class Translator:
    def __init__(
        self,
        sources: Sequence[SourceConfig] = (),
        *,
        topics: Sequence[str] = (),
        presets: Sequence[str] = (),
        zone: tzinfo = timezone.utc,
        memory: Mapping[str, bytes] | None = None,
    ) -> None:
        self.filters = widest([*(source.topic or "events/#" for source in sources), *topics]) or ["events/#"]
        self._zone = zone

    def translate(self, message: Message) -> Reading:
        if why := why_never_read(message.topic):
            return Reading(ignored=why)
        if not any(covers(one, message.topic) for one in self.filters):
            return Reading(ignored="no source reads this topic")
        try:
            return read_native(message.topic.partition("/")[2], self._zone, message)
        except BadInputError as error:
            return Reading(rejected=[str(error)])

    def due(self, now: float) -> list[Event]:
        return []

    def take_changes(self) -> dict[str, bytes | None]:
        return {}
