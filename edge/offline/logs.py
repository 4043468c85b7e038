"""Whole logs in memory, sorted by time."""

import hashlib
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from operator import attrgetter
from pathlib import Path
from typing import TypeVar

from edge_ne.firmware_bridge.files.ids import Ids
from edge_ne.firmware_bridge.files.options import FileOptions
from edge_ne.firmware_bridge.files.reader import read_entries
from edge_ne.firmware_bridge.translate.gauges import Gauges
from edge_ne.trainer.core.events import Entry, Event
from edge_ne.trainer.memory.origin import FileRead

Progress = Callable[[str, int, int], None]
"""Told the name of a stage, the steps done, and the steps in all."""

_Entry = TypeVar("_Entry", bound=Entry)
_BAD_ROWS_SHOWN = 20
_EVENTS_PER_REPORT = 500

log = logging.getLogger(__name__)


class LogReader:
    """Reads files into one list, skipping what has been read before: a whole file, or its older part.

    Attributes:
        files: The files that gave new events.
        bad_rows: How many rows were skipped.
    """

    def __init__(self, options: FileOptions, known: Iterable[FileRead] = ()) -> None:
        self._gauges, self._ids = options.gauges or Gauges(), Ids()
        self._options, self._known = replace(options, gauges=self._gauges), list(known)
        self._events: list[Event] = []
        self._reports: list[Entry] = []
        self._names: dict[str, str] = {}
        self.files: list[FileRead] = []
        self.bad_rows = 0

    def read(self, paths: Iterable[Path], progress: Progress) -> list[Event]:
        """The events of all the files, in time order."""
        for path in paths:
            self._read(path, progress)
        self._events.sort(key=attrgetter("time"))
        return self._events

    def read_entries(self, paths: Iterable[Path], progress: Progress) -> list[Entry]:
        """The same, with what their sources said of themselves in between."""
        events = self.read(paths, progress)
        entries: list[Entry] = [*self._reports, *events]
        return sorted(entries, key=attrgetter("time"))

    def _only_events(self, entries: Iterable[Entry]) -> Iterator[Event]:
        for entry in entries:
            if isinstance(entry, Event):
                yield entry
            else:
                self._reports.append(entry)

    def _read(self, path: Path, progress: Progress) -> None:
        size = path.stat().st_size
        digests = _digests(path, {size, *(file.size for file in self._known if file.size <= size)})
        same = [file for file in self._known if digests.get(file.size) == file.sha256]
        if any(file.size == size for file in same):
            log.warning("%s has been read before, so it is skipped", path)
            return
        bad_before = self.bad_rows

        def report(line: int, cause: str) -> None:
            self.bad_rows += 1
            if self.bad_rows - bad_before <= _BAD_ROWS_SHOWN:
                log.warning("%s, line %d: %s", path, line, cause)

        rows = read_entries(
            path, self._options, report, lambda done: progress(f"Reading {path.name}", done, size), self._ids
        )
        # One copy of each name serves all of its events.
        events = [
            Event(self._names.setdefault(each.name, each.name), *each[1:]) for each in self._only_events(rows)
        ]
        self._events += self._after(max(same, key=attrgetter("size")), events) if same else events
        if self.bad_rows - bad_before > _BAD_ROWS_SHOWN:
            log.warning("%s: %d bad rows in all were skipped", path, self.bad_rows - bad_before)
        if path.is_file():
            until = max(event.time or 0 for event in events)
            self.files.append(FileRead(path.name, size, digests[size], len(events), until))
            self._known.append(self.files[-1])

    def _after(self, earlier: FileRead, events: list[Event]) -> list[Event]:
        """Events from levels come in another order once those are known, so they cannot be counted off."""
        if earlier.until is not None and any(map(self._gauges.gives, {event.name for event in events})):
            return [event for event in events if (event.time or 0) > earlier.until]
        return events[earlier.events :]


def counted(events: Sequence[_Entry], stage: str, progress: Progress) -> Iterator[_Entry]:
    """The events, with progress reported as they are taken."""
    for start in range(0, len(events), _EVENTS_PER_REPORT):
        progress(stage, start, len(events))
        yield from events[start : start + _EVENTS_PER_REPORT]


def _digests(path: Path, sizes: set[int]) -> dict[int, str]:
    """The SHA-256 of the file's first bytes, for each of these lengths. A pipe can be read only once."""
    digests, digest = {}, hashlib.sha256()
    if path.is_file():
        with path.open("rb") as file:
            for size in sorted(sizes):
                while chunk := file.read(min(1 << 20, size - file.tell())):
                    digest.update(chunk)
                digests[size] = digest.hexdigest()
    return digests
