"""What the daemon would make of each message, without learning anything."""

import time
from collections import OrderedDict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from edge_ne.firmware_bridge.files.captures import read_messages, replay
from edge_ne.firmware_bridge.files.lines import OnBadRow, read_lines
from edge_ne.firmware_bridge.files.options import FileOptions
from edge_ne.firmware_bridge.messages import Message, Reading
from edge_ne.firmware_bridge.mqtt.link import Link
from edge_ne.trainer.core.errors import EdgeNeError
from edge_ne.trainer.core.events import Event
from edge_ne.trainer.core.timetext import format_instant

_REMEMBERED_EVENTS = 50_000
_SHOWN_BYTES = 100


class Step(NamedTuple):
    """A message and its meaning. Without a message, the events came from time passing."""

    message: Message | None
    reading: Reading

    def heading(self) -> str:
        """The message, short and safe to print."""
        if self.message is None:
            return "(time passes)"
        topic, payload, _, retained, _ = self.message
        shown = payload[:_SHOWN_BYTES].decode(errors="replace") + (
            "..." if len(payload) > _SHOWN_BYTES else ""
        )
        return _printable(f"{topic[:200]}{' (retained)' if retained else ''}  {shown}")

    def outcomes(self) -> Iterator[tuple[str, str]]:
        """What came of it: event, online, offline, battery, rejected or nothing, each with its detail."""
        for event in self.reading.events:
            key = "" if event.key is None else f"  key {event.key}"
            when = "" if event.time is None else f"  at {format_instant(event.time)}"
            yield "event", f"{event.name}{key}{when}{'  (historical)' if event.historical else ''}"
        for source, online in self.reading.availability:
            yield "online" if online else "offline", source
        yield from (
            ("battery", f"{field} is low") for _, field, is_low, _ in self.reading.batteries if is_low
        )
        for cause in self.reading.rejected:
            yield "rejected", _printable(cause)
        if self.reading.ignored:
            yield "nothing", _printable(self.reading.ignored)


def _printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else "." for letter in text)


class Preview:
    """Translates messages, and drops repeated events as the daemon does."""

    def __init__(self, options: FileOptions) -> None:
        self._options = options
        self.translator = options.translator()
        self._seen: OrderedDict[object, None] = OrderedDict()

    def of_capture(self, path: Path, on_bad_row: OnBadRow) -> Iterator[Step]:
        message = None
        try:
            lines = read_lines(path, self._options.encoding, on_bad_row)
            for _, message in read_messages(lines, self._options.zone, on_bad_row):
                yield from self.of_message(message)
            if message is None:
                raise EdgeNeError("it holds no message: record some with mosquitto_sub -t '#' -F %j")
        except EdgeNeError as error:
            raise EdgeNeError(f"{path}: {error}") from None

    def of_message(self, message: Message) -> Iterator[Step]:
        before, reading = replay(self.translator, message)
        if before:
            yield Step(None, Reading(before))
        fresh = [event for event in reading.events if self._is_fresh(event, message)]
        if reading.events and not fresh:
            reading.ignored = "a repeat of an earlier event"
        reading.events = fresh
        yield Step(message, reading)

    def of_broker(self, link: Link, seconds: float) -> Iterator[Step]:
        """What comes for so long. The link has no session, so it takes nothing away from the daemon."""
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            deliveries = link.poll(0.2)
            link.acknowledge(deliveries)
            for delivery in deliveries:
                yield from self.of_message(delivery.message)
            if events := self.translator.due(time.time()):
                yield Step(None, Reading(events))

    def _is_fresh(self, event: Event, message: Message) -> bool:
        if event.id is None and event.time in (None, message.arrival):
            return True
        identity = event.id or (event.name, event.time, event.key)
        if identity in self._seen:
            return False
        self._seen[identity] = None
        if len(self._seen) > _REMEMBERED_EVENTS:
            self._seen.popitem(last=False)
        return True
