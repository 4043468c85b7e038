"""Rows from CSV and JSON Lines, whatever their separators, titles and column names."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache, partial
from itertools import chain
from typing import Any, NamedTuple

from edge_ne.firmware_bridge.files.lines import OnBadRow
from edge_ne.firmware_bridge.files.options import FileOptions
from edge_ne.firmware_bridge.messages import BadInputError, decode_any, quote
from edge_ne.trainer.core.errors import EdgeNeError

Row = tuple[int, Any, Any, Any, Any]
"""A line number, then time, event, key and id as written. In a history: time, entity, state and None."""

_SEPARATORS = ",;\t|"
_MAX_HEADER_LENGTH = 65_536
# Such as 18:05, 18.05.09, 180509 or 0.75: too little to be a whole time, and not to be taken for one.
_TIME_OF_DAY = re.compile(r"[0-9]{1,2}:|[0-9]{1,6}(?:[.,][0-9]+)?$|[0-9]{1,2}\.[0-9]{2}\.[0-9]{2}$")
_TIME_NAMES = ("time", "timestamp", "datetime", "eventtime", "ts", "date")
_EVENT_NAMES = ("event", "eventname", "eventtype", "activity", "name", "type")
_HISTORY_NAMES = ("lastchanged", "entityid", "state")


class Columns(NamedTuple):
    """Positions in a row. `date` is set when the date and the time of day have a column each."""

    time: int
    event: int
    key: int | None
    id: int | None
    date: int | None = None
    is_history: bool = False


class Sheet(NamedTuple):
    rows: Iterator[Row]
    is_history: bool = False


def is_json_lines(head: Sequence[str]) -> bool:
    """Whether a file that begins so holds JSON. A log that was cut may begin in mid-line."""
    starts = [line.lstrip() for line in head if line.strip()][:5]
    if starts and starts[0].rstrip() in ("[", "{"):
        raise EdgeNeError("the JSON is spread over several lines: put one event on each, as jq -c '.[]' does")
    return any(re.match(r'\[?\s*\{\s*["}]', start) for start in starts)


def read_table(head: Sequence[str], rest: Iterable[str], options: FileOptions, on_bad_row: OnBadRow) -> Sheet:
    """The rows of a file, whose header must lie among the first lines, `head`."""
    if is_json_lines(head):
        return Sheet(_json_rows(head, rest, options, on_bad_row))
    start, separator, header, columns = _find_header(head, options)
    lines = chain(head[start:], rest)
    return Sheet(_csv_rows(lines, start, separator, header, columns, on_bad_row), columns.is_history)


def _plain_name(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold()) or name.strip()


def _find_columns(options: FileOptions, header: Sequence[str]) -> Columns:
    names = [_plain_name(name) for name in header]

    def find(chosen: str | None, usual: Sequence[str], role: str, *, needed: bool = False) -> int | None:
        if chosen and header.count(chosen) == 1:
            return header.index(chosen)
        for name in usual if chosen is None else filter(None, [_plain_name(chosen)]):
            if names.count(name) > 1:
                raise BadInputError(f"two columns are named {name!r}: rename one")
            if name in names:
                return names.index(name)
        if chosen or needed:
            present = ", ".join(quote(name) for name in header[:12])
            raise BadInputError(f"there is no {chosen or role!r} column among {present}: set --{role}-column")
        return None

    if options.event_column is None and all(name in names for name in _HISTORY_NAMES):
        changed, entity, state = map(names.index, _HISTORY_NAMES)
        return Columns(changed, entity, state, None, is_history=True)
    time = find(options.time_column, _TIME_NAMES, "time", needed=True) or 0
    event = find(options.event_column, _EVENT_NAMES, "event", needed=True) or 0
    key, sender_id = find(options.key_column, ["key"], "key"), find(options.id_column, ["id"], "id")
    date = names.index("date") if "date" in names and names[time] != "date" else None
    taken = (time, event, key) if options.id_column is None else ()
    return Columns(time, event, key, None if sender_id in taken else sender_id, date)


def _find_header(head: Sequence[str], options: FileOptions) -> tuple[int, str, list[str], Columns]:
    """The header's line number, its separator, its cells and their meaning."""
    widest, problem = 0, "the file is empty, or has no header"
    for number, line in enumerate(head, 1):
        for separator in _SEPARATORS if len(line) < _MAX_HEADER_LENGTH and "\x00" not in line else "":
            try:
                cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
                return number, separator, cells, _find_columns(options, cells)
            except csv.Error:
                continue
            except BadInputError as error:
                if (width := sum(map(bool, cells))) > widest:
                    widest, problem = width, f"line {number}: {error}"
    if any("\x00" in line for line in head):
        problem = (
            f"it is not {options.encoding} text: save a workbook as CSV, or set --encoding, as to utf-16"
        )
    raise EdgeNeError(problem)


def _csv_rows(
    lines: Iterable[str],
    start: int,
    separator: str,
    header: list[str],
    columns: Columns,
    on_bad_row: OnBadRow,
) -> Iterator[Row]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    width, last = len(header), start
    while True:
        try:
            for cells in reader:
                line, last = last + 1, start + reader.line_num
                if len(cells) != width:
                    if any(cell.strip() for cell in cells[width:]):
                        on_bad_row(
                            line,
                            f"{len(cells)} cells under {width} columns: quote text that holds {separator!r}",
                        )
                        continue
                    cells += [""] * (width - len(cells))
                if last > line and "\n" in cells[columns.event].strip():
                    on_bad_row(line, f"a quotation mark joins lines {line} to {last}, which are skipped")
                elif (cells[columns.time] or "".join(cells).strip()) and cells != header:
                    yield _row(line, cells, columns)
            return
        except csv.Error as error:
            line, last = last + 1, start + reader.line_num
            joined = (
                f"; a quotation mark joins lines {line} to {last}, which are skipped" if last > line else ""
            )
            on_bad_row(line, f"the row is not CSV ({error}){joined}")


def _json_rows(
    head: Sequence[str], rest: Iterable[str], options: FileOptions, on_bad_row: OnBadRow
) -> Iterator[Row]:
    columns_of = lru_cache(64)(partial(_find_columns, options))
    # Some lines may lack the key or id that an option names. If the first lines all do, it is misspelt.
    named = [name for name in (options.key_column, options.id_column) if name]
    blanks = {name: None for name in named if any(f'"{name}"' in text for text in head)}
    for line, text in enumerate(chain(head, rest), 1):
        try:
            content = [] if text.isspace() or not text else decode_any(text.encode())
        except UnicodeError:
            on_bad_row(line, f"the line is not {options.encoding} text: set --encoding")
            continue
        except BadInputError as error:
            on_bad_row(line, str(error).replace("payload", "line"))
            continue
        for record in content if isinstance(content, list) else [content]:
            try:
                if not isinstance(record, dict):
                    raise BadInputError(f"{quote(record)} is not a JSON object")
                record = blanks | record if blanks else record
                columns = columns_of(tuple(record))
                if columns.is_history:
                    raise BadInputError(
                        "Home Assistant's history is read as CSV: download it from the History panel"
                    )
                yield _row(line, list(record.values()), columns)
            except BadInputError as error:
                on_bad_row(line, str(error).replace("column among", "field among"))


def _row(line: int, cells: list[Any], columns: Columns) -> Row:
    time_at, event_at, key_at, id_at, date_at, _ = columns
    time = cells[time_at]
    if date_at is not None and _TIME_OF_DAY.match(clock := str(time).strip()):
        time = f"{str(cells[date_at]).strip()} {clock}"
    return (
        line,
        time,
        cells[event_at],
        None if key_at is None else cells[key_at],
        None if id_at is None else cells[id_at],
    )
