"""Events from files: CSV, JSON Lines, Home Assistant's history and MQTT captures, plain or gzipped.

The kind is told from the first lines, never from the file's name.
"""

import re
import sys
import unicodedata
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import chain, islice
from operator import itemgetter
from pathlib import Path

import msgspec

from edge_ne.firmware_bridge.files.captures import is_capture, read_messages, replay
from edge_ne.firmware_bridge.files.dates import TimeReader
from edge_ne.firmware_bridge.files.lines import OnBadRow, OnProgress, read_lines
from edge_ne.firmware_bridge.files.options import FileOptions
from edge_ne.firmware_bridge.files.tables import Row, read_table
from edge_ne.firmware_bridge.instants import UNKNOWN_ARRIVAL
from edge_ne.firmware_bridge.messages import BadInputError, Message, label
from edge_ne.firmware_bridge.translate.translator import SourceConfig, Translator
from edge_ne.trainer.core.errors import EdgeNeError
from edge_ne.trainer.core.events import MAX_TEXT_LENGTH, Availability, Battery, Entry, Event, Sensor

__all__ = ["FileOptions", "read_entries", "read_events"]

_HEAD_LINES = 50
_WHOLE_NUMBER = re.compile(r"(-?[0-9]+)\.0")
_ENTITY = re.compile(r"[a-z_]+\.[a-z0-9_]+")


def read_events(
    path: Path, options: FileOptions, on_bad_row: OnBadRow, on_progress: OnProgress | None = None
) -> Iterator[Event]:
    """The events among `read_entries`."""
    return (each for each in read_entries(path, options, on_bad_row, on_progress) if isinstance(each, Event))


def read_entries(
    path: Path, options: FileOptions, on_bad_row: OnBadRow, on_progress: OnProgress | None = None
) -> Iterator[Entry]:
    """A file's events and what its sources say of themselves, each with a time, in the file's own order.

    Args:
        path: The file.
        options: What the file does not say of itself.
        on_bad_row: Gets the line number and the cause for each row that is skipped.
        on_progress: Gets the number of bytes read from the disk so far.

    Raises:
        EdgeNeError: The file is unreadable or ambiguous, or gives no event. Some may have come before.
    """
    first_problem = ""

    def report(line: int, cause: str) -> None:
        nonlocal first_problem
        first_problem = first_problem or f"line {line}: {cause}"
        on_bad_row(line, cause)

    try:
        entries = _entries(path, options, report, on_progress)
        for entry in entries:
            yield entry
            if isinstance(entry, Event):
                break
        else:
            raise EdgeNeError(f"no row gives an event; {first_problem or _why_none(path, options)}")
        yield from entries
    except EdgeNeError as error:
        raise EdgeNeError(f"{path}: {error}") from None


def _why_none(path: Path, options: FileOptions) -> str:
    if path.is_file() and is_capture(_open(path, options, _overlook)[0]):
        return "choose the publisher with --preset, and see what it reads with edge-ne preview"
    return "it has no rows, or only unchanging states and numbers without a threshold"


def _overlook(line: int, cause: str) -> None:
    """For a second look at a file, whose bad rows the first one reports."""


def _open(
    path: Path, options: FileOptions, on_bad_row: OnBadRow, on_progress: OnProgress | None = None
) -> tuple[list[str], Iterator[str]]:
    lines = read_lines(path, options.encoding, on_bad_row, on_progress)
    return list(islice(lines, _HEAD_LINES)), lines


def _entries(
    path: Path, options: FileOptions, on_bad_row: OnBadRow, on_progress: OnProgress | None
) -> Iterator[Entry]:
    def all_times() -> Iterator[object]:
        if not path.is_file():
            raise EdgeNeError(
                "its times are ambiguous and a pipe cannot be read twice: set --date-order or --time-unit"
            )
        return map(itemgetter(1), read_table(*_open(path, options, _overlook), options, _overlook).rows)

    head, rest = _open(path, options, on_bad_row, on_progress)
    if is_capture(head):
        messages = read_messages(chain(head, rest), options.zone, on_bad_row)
        return _translated(options.translator(), messages, on_bad_row)
    table, times = read_table(head, rest, options, on_bad_row), TimeReader(options, all_times)
    if table.is_history:
        return _history_events(table.rows, times, options, on_bad_row)
    return _row_events(table.rows, times, options, on_bad_row)


def _row_events(
    rows: Iterable[Row], times: TimeReader, options: FileOptions, on_bad_row: OnBadRow
) -> Iterator[Event]:
    for line, when, name, key, sender_id in rows:
        try:
            time = times.read(when)
            if (text := _cell(name, "name")) is None:
                raise BadInputError("the event has no name")
            event = Event(text, time, _cell(key, "key"), _cell(sender_id, "id"))
        except BadInputError as error:
            on_bad_row(line, str(error))
        except UnicodeError:
            # Skipping each name with an accent would quietly change what is learned.
            raise EdgeNeError(
                f"line {line} is not {options.encoding} text: set --encoding, as to cp1252"
            ) from None
        else:
            yield event


def _cell(value: object, what: str) -> str | None:
    if isinstance(value, str) and len(value) <= 2 * MAX_TEXT_LENGTH:
        return tidy_cell(value, what)
    return None if value is None else label(value, what)


@lru_cache(4096)
def tidy_cell(text: str, what: str) -> str | None:
    """A cell's text, without what copying and spreadsheets add to it."""
    text.encode()  # raises if it held bytes that did not decode
    text = unicodedata.normalize("NFC", text).replace("\N{NO-BREAK SPACE}", " ").strip()
    whole_number = what != "name" and _WHOLE_NUMBER.fullmatch(text)
    return label(whole_number[1] if whole_number else text, what)


def _history_events(
    rows: Iterable[Row], times: TimeReader, options: FileOptions, on_bad_row: OnBadRow
) -> Iterator[Entry]:
    """A history is read as the statestream that it would have been, so both give the same events.

    It comes entity by entity, or sorted some other way by a spreadsheet, and is put in order of time first.
    """
    changes = []
    for line, when, entity, state, _ in rows:
        try:
            if not _ENTITY.fullmatch(entity := entity.strip()):
                raise BadInputError("the entity_id is not of the form domain.name")
            changes.append((times.read(when), line, sys.intern(entity), sys.intern(state)))
        except BadInputError as error:
            on_bad_row(line, str(error))
    changes.sort()
    config = next(
        (one for one in options.sources if one.preset == "homeassistant"),
        SourceConfig(preset="homeassistant"),
    )
    translator = Translator([msgspec.structs.replace(config, topic="#")], zone=options.zone)
    messages = (
        (line, Message(f"history/{entity.replace('.', '/')}/state", state.encode(errors="replace"), time))
        for time, line, entity, state in changes
    )
    return _translated(translator, messages, on_bad_row)


def _translated(
    translator: Translator, messages: Iterable[tuple[int, Message]], on_bad_row: OnBadRow
) -> Iterator[Entry]:
    known: set[tuple[str, str]] = set()
    for line, message in messages:
        before, reading = replay(translator, message)
        for cause in reading.rejected:
            on_bad_row(line, cause)
        if message.arrival != UNKNOWN_ARRIVAL:
            yield from (Availability(*each, message.arrival) for each in reading.availability)
            yield from (Sensor(*each, message.arrival) for each in reading.sensors if each not in known)
            yield from (Battery(*each, message.arrival) for each in reading.batteries)
            known.update(reading.sensors)
        for event in (*before, *reading.events):
            if event.time is None:
                on_bad_row(line, "the line has no tst, and its event no time of its own")
            else:
                yield event
