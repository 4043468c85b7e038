"""What the daemon would make of each message, and `train` of each row, without learning anything."""

import time
from collections import Counter, OrderedDict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import msgspec

from edge_ne.firmware_bridge.files.captures import replay
from edge_ne.firmware_bridge.files.kinds import Capture, Table, open_file
from edge_ne.firmware_bridge.files.lines import OnBadRow
from edge_ne.firmware_bridge.files.options import FileOptions
from edge_ne.firmware_bridge.files.reader import FirstProblem, table_entries
from edge_ne.firmware_bridge.instants import UNKNOWN_ARRIVAL
from edge_ne.firmware_bridge.messages import Message, Reading
from edge_ne.firmware_bridge.mqtt.connection import Connection
from edge_ne.firmware_bridge.translate.gauges import Gauges
from edge_ne.trainer.core.errors import EdgeNeError
from edge_ne.trainer.core.events import Availability, Entry, Event, Report
from edge_ne.trainer.core.timetext import format_instant

_REMEMBERED_EVENTS = 50_000
_SHOWN_BYTES = 100
_MOST_PUBLISHERS = 10_000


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
        for note in self.reading.notes:
            if isinstance(note, Report) and note.is_bad:
                yield "battery", f"{note.name} is low"
        for cause in self.reading.rejected:
            yield "rejected", _printable(cause)
        if self.reading.ignored:
            yield "nothing", _printable(self.reading.ignored)


def _printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else "." for letter in text)


class Preview:
    """Translates messages and files, and drops repeated events as the daemon does.

    Attributes:
        publishers: The messages of each preset and base topic that `auto` has found.
        is_table: The file is one, so its steps have no messages.
    """

    def __init__(self, options: FileOptions) -> None:
        self.gauges = options.gauges or Gauges()
        self._options = replace(options, gauges=self.gauges)
        self.translator = self._options.translator()
        self.publishers: Counter[tuple[str, str]] = Counter()
        self.is_table = False
        self._seen: OrderedDict[object, None] = OrderedDict()

    def of_file(self, path: Path, on_bad_row: OnBadRow) -> Iterator[Step]:
        problems = FirstProblem(on_bad_row)
        try:
            with open_file(path, self._options, problems.report) as content:
                self.is_table = isinstance(content, Table)
                if isinstance(content, Table):
                    yield from self._of_table(table_entries(path, content, self._options, problems))
                else:
                    yield from self._of_capture(content)
        except EdgeNeError as error:
            raise EdgeNeError(f"{path}: {error}") from None

    of_capture = of_file

    def found_config(self) -> str:
        """`[[source]]` tables that read what `auto` has found, as it did."""
        if not self.publishers:
            raise EdgeNeError("no publisher was recognised: listen for longer, or see docs/publishers.md")
        # The first source that takes a message reads it, so a base comes before those that cover it.
        found = sorted(self.publishers, key=lambda each: (-each[1].count("/"), each))
        tables = (
            {"preset": preset, "topic": f"{base}/#", "levels": preset != "native" or None}
            for preset, base in found
        )
        return "\n".join(
            "[[source]]\n"
            + msgspec.toml.encode({name: each for name, each in table.items() if each}).decode()
            for table in tables
        )

    def _of_capture(self, capture: Capture) -> Iterator[Step]:
        message = None
        for _, message in capture.messages:
            yield from self.of_message(message)
        if message is None:
            raise EdgeNeError("it holds no message: record some with mosquitto_sub -t '#' -F %j")
        if events := list(self.translator.conclude()):
            yield Step(None, Reading(events))

    def _of_table(self, entries: Iterable[Entry]) -> Iterator[Step]:
        for entry in entries:
            if isinstance(entry, Event) and self._is_fresh(entry, UNKNOWN_ARRIVAL):
                yield Step(None, Reading([entry]))
            elif isinstance(entry, Availability):
                yield Step(None, Reading(availability=[entry[:2]]))

    def of_message(self, message: Message) -> Iterator[Step]:
        before, reading = replay(self.translator, message)
        if reading.publisher and len(self.publishers) < _MOST_PUBLISHERS:
            self.publishers[reading.publisher] += 1
        if before:
            yield Step(None, Reading(before))
        fresh = [event for event in reading.events if self._is_fresh(event, message.arrival)]
        if reading.events and not fresh:
            reading.ignored = "a repeat of an earlier event"
        reading.events = fresh
        yield Step(message, reading)

    def of_broker(self, connection: Connection, seconds: float) -> Iterator[Step]:
        """What comes for so long. The connection has no session, so it takes nothing away from the daemon."""
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            deliveries = connection.poll(0.2)
            connection.acknowledge(deliveries)
            for delivery in deliveries:
                yield from self.of_message(delivery.message)
            if events := self.translator.due(time.time()):
                yield Step(None, Reading(events))

    def _is_fresh(self, event: Event, arrival: float) -> bool:
        if event.id is None and event.time in (None, arrival):
            return True
        identity = event.id or (event.name, event.time, event.key)
        if identity in self._seen:
            return False
        self._seen[identity] = None
        if len(self._seen) > _REMEMBERED_EVENTS:
            self._seen.popitem(last=False)
        return True
