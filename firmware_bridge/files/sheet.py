"""From a table's rows to what happened."""

import logging
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar

from edge_ne.firmware_bridge.files.cells import Values, rough_value, text_of, tidy
from edge_ne.firmware_bridge.files.coincidences import Coincidences
from edge_ne.firmware_bridge.files.columns import ROW_NUMBER_NAMES, Header, Row, plain_name
from edge_ne.firmware_bridge.files.dates import CLOCK_ALONE, TimeReader
from edge_ne.firmware_bridge.files.kinds import Table, open_file
from edge_ne.firmware_bridge.files.layouts import Columns, Layout, choose_layout
from edge_ne.firmware_bridge.files.lines import OnBadRow
from edge_ne.firmware_bridge.files.options import FileOptions, ReadAs
from edge_ne.firmware_bridge.files.readings import Record
from edge_ne.firmware_bridge.messages import BadInputError, checked_text, quote
from edge_ne.trainer.core.errors import EdgeNeError
from edge_ne.trainer.core.events import Event
from edge_ne.trainer.core.timetext import DAY

_T = TypeVar("_T")
_SAMPLE_ROWS, _SAMPLE_CELLS = 1_000, 200_000
_HEADERS_TRIED = 5
_NAMES_SHOWN = 5

log = logging.getLogger(__name__)


class Sheet:
    """A table whose first rows have been looked at. Its rows can be read once, in one of two ways."""

    def __init__(
        self,
        path: Path,
        table: Table,
        options: FileOptions,
        on_bad_row: OnBadRow,
        coincidences: Coincidences,
        *,
        is_quiet: bool = False,
    ) -> None:
        self._is_quiet, self._coincidences, self._has_moved_a_row = is_quiet, coincidences, False
        self._path, self._options, self._on_bad_row, self._is_json = path, options, on_bad_row, table.is_json
        self._sample = _first_rows(table.rows)
        self._rows = chain(self._sample, table.rows)
        self.layout = self._choose() if self._sample else Layout(options)
        self._columns = lru_cache(64)(self._columns_under)
        self._times, self._ends = (TimeReader(options, self._all_times) for _ in range(2))

    def events(self) -> Iterator[Event]:
        """Each row is an event, or a beginning and an end."""
        return chain.from_iterable(self._each(self._rows, self._events))

    def records(self) -> Iterator[Record]:
        sample = (
            cells[at]
            for cells, columns in self._each(self._sample, lambda _, *row: row, _overlook)
            for at, _ in columns.signals
        )
        read, is_history = Values(self._options.decimal, sample).read, self.layout.reading is ReadAs.HISTORY
        fields_of = lru_cache(64)(lambda signals: tuple(tidy(field) for _, field in signals))

        def record(line: int, cells: list[Any], columns: Columns) -> Record:
            time = self._times.read(columns.when(cells, columns.time))
            thing = "/".join(filter(None, (text_of(cells[at], "key") for at in columns.things)))
            if columns.name is not None:
                thing = ".".join(filter(None, (thing, _name(line, cells[columns.name]))))
            values = [read(cells[at]) for at, _ in columns.signals] or [None]
            if is_history and values[0] is None:  # `unavailable` says something here.
                values[0] = (
                    "unavailable" if str(cells[columns.signals[0][0]]).strip() == "unavailable" else None
                )
            key, sender_id = _labels(cells, columns)
            if self.layout.reading is ReadAs.STATES:
                time = self._own_time((thing, key, *values), time, cells, columns)
            else:
                sender_id = None
            return Record(time, line, thing, key, sender_id, fields_of(columns.signals) or ("",), values)

        return self._each(self._rows, record)

    def _choose(self) -> Layout:
        problems = []
        for header, _ in Counter(header for _, header, _ in self._sample).most_common(_HEADERS_TRIED):
            rows = [row for row in self._sample if row[1] == header]
            try:
                layout = choose_layout(header, [cells for _, _, cells in rows], self._options)
                words = layout.in_words(header)
            except BadInputError as error:
                problems.append(self._worded(error))
                continue
            if words and not self._is_quiet:
                log.warning("%s: %s.", self._path, words)
            return layout
        raise EdgeNeError(problems[0])

    def _events(self, line: int, cells: list[Any], columns: Columns) -> list[Event]:
        time, name = (
            self._times.read(columns.when(cells, columns.time)),
            _name(line, cells[columns.name or 0]),
        )
        key, sender_id = _labels(cells, columns)
        if columns.end is None:
            return [Event(name, self._own_time((name, key), time, cells, columns), key, sender_id)]
        events = [Event(checked_text(f"{name}/begin", "name"), time, key, sender_id)]
        if rough_value(cells[columns.end]) is not None:  # Otherwise it has not ended yet.
            end = self._ends.read(columns.when(cells, columns.end))
            if (
                end < time
                and columns.date is not None
                and CLOCK_ALONE.fullmatch(str(cells[columns.end]).strip())
            ):
                end += DAY
            if end < time:
                raise BadInputError("the row ends before it begins")
            events.append(Event(f"{name}/end", end, key, sender_id and f"{sender_id[:250]} end"))
        return [
            each._replace(time=self._own_time((each.name, key), each.time or 0, cells, columns))
            for each in events
        ]

    def _columns_under(self, header: Header) -> Columns:
        columns = self.layout.columns(header)
        read = {*columns[:4], columns.name, *columns.things, *(at for at, _ in columns.signals)}
        return columns._replace(unread=tuple((at, name) for at, name in enumerate(header) if at not in read))

    def _own_time(self, event: Hashable, time: float, cells: list[Any], columns: Columns) -> float:
        """The row's time, or a little later if another row has the same event then."""
        if not columns.unread:
            return time
        names = tuple(name for _, name in columns.unread)
        own = self._coincidences.own_time(
            (event, _scope(self._path, names)), time, repr([cells[at] for at, _ in columns.unread])
        )
        if own != time and not self._has_moved_a_row and names != ("id",):  # `Ids` tells of that.
            self._has_moved_a_row = True
            log.warning(
                "%s: some rows differ only in %s, and all of them count. If a column names a job or a case, "
                "give it as --key-column",
                self._path,
                " or ".join(map(quote, names[:_NAMES_SHOWN])),
            )
        return own

    def _each(
        self,
        rows: Iterable[Row],
        read: Callable[[int, list[Any], Columns], _T],
        on_bad_row: OnBadRow | None = None,
    ) -> Iterator[_T]:
        last: Header | None = None
        for line, header, cells in rows:
            try:
                if header is not last:
                    columns, last = self._columns(header), header
                result = read(line, cells, columns)
            except BadInputError as error:
                (on_bad_row or self._on_bad_row)(line, self._worded(error))
            except UnicodeError:
                # Skipping each name with an accent would quietly change what is learned.
                raise EdgeNeError(
                    f"line {line} or its header is not {self._options.encoding} text: "
                    "set --encoding, as to cp1252"
                ) from None
            else:
                yield result

    def _worded(self, error: BadInputError) -> str:
        return str(error).replace("column among", "field among") if self._is_json else str(error)

    def _all_times(self) -> Iterator[object]:
        if not self._path.is_file():
            raise EdgeNeError(
                "its times are ambiguous and a pipe cannot be read twice: set --date-order or --time-unit"
            )

        def times(_: int, cells: list[Any], columns: Columns) -> list[object]:
            return [columns.when(cells, at) for at in (columns.time, columns.end) if at is not None]

        with open_file(self._path, self._options, _overlook) as table:
            rows = table.rows if isinstance(table, Table) else ()
            yield from chain.from_iterable(self._each(rows, times, _overlook))


@lru_cache(64)
def _scope(path: Path, unread: Header) -> int:
    """Rows are compared across files with the same columns, unless each file may number its rows afresh."""
    names = tuple(map(plain_name, unread))
    return hash((names, path if {"id", *ROW_NUMBER_NAMES}.intersection(names) else None))


def _first_rows(rows: Iterator[Row]) -> list[Row]:
    sample, cells = [], 0
    for row in rows:
        sample.append(row)
        if len(sample) == _SAMPLE_ROWS or (cells := cells + len(row[2])) >= _SAMPLE_CELLS:
            break
    return sample


def _name(line: int, cell: object) -> str:
    if isinstance(cell, str) and (joined := cell.strip().count("\n")):
        raise BadInputError(f"a quotation mark joins lines {line} to {line + joined}, which are skipped")
    if (name := text_of(cell, "name")) is None:
        raise BadInputError("the event has no name")
    return name


def _labels(cells: list[Any], columns: Columns) -> tuple[str | None, str | None]:
    return (
        None if columns.key is None else text_of(cells[columns.key], "key"),
        None if columns.id is None else text_of(cells[columns.id], "id"),
    )


def _overlook(line: int, cause: str) -> None:
    """For a second look at rows, whose faults the first one reports."""
