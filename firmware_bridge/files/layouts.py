"""What a table's columns mean, and which of the ways to read a table fits its first rows."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

from edge_ne.firmware_bridge.files import columns as usual
from edge_ne.firmware_bridge.files.cells import Value, rough_value
from edge_ne.firmware_bridge.files.columns import Header, find_column, missing, plain_name, plain_names
from edge_ne.firmware_bridge.files.dates import CLOCK_ALONE, time_position
from edge_ne.firmware_bridge.files.options import FileOptions, ReadAs
from edge_ne.firmware_bridge.messages import BadInputError, quote
from edge_ne.firmware_bridge.translate.gauges import MAX_SIGNALS
from edge_ne.firmware_bridge.translate.observation import MAX_STATE_LENGTH
from edge_ne.firmware_bridge.translate.presets.homeassistant import ATTRIBUTES
from edge_ne.trainer.core.names import END_OF, ENDINGS

_MOST_STATES = 12  # of one name. More are its details, such as an order's number.
_IN_TURN = 0.8  # The share of rows whose name is the one that usually follows the last.
_STATE_WORDS = {*END_OF, *ENDINGS, "complete", "completed", "true", "false", "yes", "no"}
_INFLUX_OWN = ("", "result", "table", "start", "stop")
# Such as 18:05, 18.05.09, 180509 or 0.75: too little to be a whole time, and not to be taken for one.
_TIME_OF_DAY = re.compile(r"[0-9]{1,2}:|[0-9]{1,6}(?:[.,][0-9]+)?$|[0-9]{1,2}\.[0-9]{2}\.[0-9]{2}$")


class Columns(NamedTuple):
    """Positions under one header.

    Attributes:
        date: Set when the date and the time of day have a column each.
        things: Those that say whose reading it is.
        signals: Those that hold readings, each with the last part of its events' names.
        unread: Those that say nothing of an event's name, key or time, each with its heading.
    """

    time: int
    date: int | None = None
    end: int | None = None
    key: int | None = None
    id: int | None = None
    name: int | None = None
    things: tuple[int, ...] = ()
    signals: tuple[tuple[int, str], ...] = ()
    unread: tuple[tuple[int, str], ...] = ()

    def when(self, cells: list[Any], at: int) -> object:
        if self.date is not None and _TIME_OF_DAY.match(clock := str(cells[at]).strip()):
            return f"{str(cells[self.date]).strip()} {clock}"
        return cells[at]


@dataclass(frozen=True)
class Layout:
    """What the first rows have shown. Columns go by their plain names, since a header may change.

    Attributes:
        has_numbers: Some values are more than flags.
        aside: What else the owner should know of the choice.
    """

    options: FileOptions
    reading: ReadAs = ReadAs.EVENTS
    time: str | None = None
    date: str = "date"
    end: str | None = None
    name: str | None = None
    value: str | None = None
    things: tuple[str, ...] = ()
    has_numbers: bool = False
    aside: str = ""

    def columns(self, header: Header) -> Columns:
        """Raises BadInputError if one that is needed is not there."""
        found, names = self.frame(header), plain_names(header)
        if self.reading is ReadAs.HISTORY:
            if lacking := [name for name in usual.HISTORY_NAMES if name not in names]:
                raise BadInputError(f"a history needs the column {lacking[0]!r}: leave out --read-as")
            more = [(names.index(plain_name(each)), each) for each in ATTRIBUTES if plain_name(each) in names]
            changed, entity, state = map(names.index, usual.HISTORY_NAMES)
            return Columns(changed, name=entity, signals=((state, ""), *more))
        things = tuple(names.index(name) for name in self.things if name in names)
        if self.reading is ReadAs.WIDE:
            return found._replace(id=None, things=things, signals=_signals(header, {*found[:5], *things}))
        name = _needed(
            header, self.options.event_column, (self.name, *usual.EVENT_NAMES, *usual.GENERAL_NAMES), "event"
        )
        if self.options.id_column is None and found.id == name:
            found = found._replace(id=None)
        value = None if self.reading is ReadAs.EVENTS else self._value_column(header)
        return found._replace(name=name, things=things, signals=() if value is None else ((value, ""),))

    def frame(self, header: Header) -> Columns:
        """The columns that mean the same however the table is read."""
        options, names = self.options, plain_names(header)
        time = _needed(header, options.time_column, (self.time, *usual.TIME_NAMES), "time")
        date = names.index(self.date) if self.date in names and names[time] != self.date else None
        end = find_column(header, options.end_column, [self.end] if self.end else [], "end")
        chosen = {plain_name(name) for name in options.named_columns()}
        keys = [name for name in usual.KEY_NAMES if name not in chosen]
        key = find_column(header, options.key_column, keys, "key")
        sender_id = find_column(header, options.id_column, ["id"], "id")
        is_taken = options.id_column is None and sender_id in (time, key)
        return Columns(time, date, end, key, None if is_taken else sender_id)

    def _value_column(self, header: Header) -> int | None:
        if self.reading is ReadAs.STATES:  # In JSON, only some events may have one.
            return find_column(header, None, [self.value or ""], "value")
        return _needed(header, self.options.value_column, [self.value], "value")

    def in_words(self, header: Header) -> str | None:
        """The choice, unless it is the plain one."""
        found = self.columns(header)
        names = ", ".join(quote(header[at]) for at in (*found.things, found.name) if at is not None)
        value = quote(header[found.signals[0][0]]) if found.signals else ""
        if self.reading is ReadAs.EVENTS:
            if found.end is None or self.options.end_column:
                return self.aside or None
            end = quote(header[found.end])
            return f"each row is read as a beginning, and an end at {end}. --end-column '' turns that off"
        words = {
            ReadAs.STATES: f"each row is read as an event: the name in {names} with the state in {value}",
            ReadAs.LONG: f"it is read as a long table of readings: names in {names} and values in {value}",
            ReadAs.WIDE: "it is read as a wide table of readings, with a column for each signal"
            + f" and a row for each {names}" * bool(names),
            ReadAs.HISTORY: "it is read as Home Assistant's history",
        }[self.reading]
        return words + ". --read-as events turns that off" * (self.options.read_as is None)


def _needed(header: Header, chosen: str | None, names: Sequence[str | None], role: str) -> int:
    found = find_column(header, chosen, [name for name in names if name is not None], role)
    if found is None:
        raise missing(header, role, role)
    return found


def _check_width(signals: int) -> None:
    if signals > MAX_SIGNALS:
        raise BadInputError(
            f"it has {signals:,} signals, and the limit is {MAX_SIGNALS:,}: keep fewer columns"
        )


def _signals(header: Header, taken: set[int | None]) -> tuple[tuple[int, str], ...]:
    names = plain_names(header)
    left_out = (*_INFLUX_OWN * ("_time" in header), *usual.ROW_NUMBER_NAMES)
    signals = {
        header[at].strip(): at for at, name in enumerate(names) if at not in taken and name not in left_out
    }
    _check_width(len(signals))
    if twice := [
        name for name, count in Counter(map(str.strip, header)).items() if count > 1 and name in signals
    ]:
        raise BadInputError(f"two columns are named {quote(twice[0])}: rename one")
    return tuple((at, name) for name, at in signals.items())


class _Column:
    """The first cells of one."""

    def __init__(self, name: str, cells: Sequence[object]) -> None:
        self.name, self.cells = name, [str(cell).strip() for cell in cells]
        self._raw = cells

    @cached_property
    def values(self) -> list[Value]:
        return [*map(rough_value, self._raw)]

    @cached_property
    def words(self) -> set[str]:
        return {value.lower() for value in self.values if isinstance(value, str)}

    @cached_property
    def is_numeric(self) -> bool:
        kinds = Counter(map(type, self.values))
        return kinds[float] >= max(kinds[str], 1)

    @property
    def has_numbers(self) -> bool:
        return any(isinstance(value, float) and value not in (0, 1) for value in self.values)

    @property
    def is_switch(self) -> bool:
        return len(self.words) > 1 and self.words <= _STATE_WORDS and not self.is_numeric

    @property
    def is_label(self) -> bool:
        return (
            bool(self.words)
            and not (self.is_numeric or self.is_switch)
            and time_position(self.cells[:1]) is None
        )

    @property
    def changes_often(self) -> bool:
        return 2 * sum(old != new for old, new in pairwise(self.cells)) > len(self.cells) - 1

    @property
    def comes_in_turn(self) -> bool:
        """As the names do in a table that was polled, whether it is sorted by time or by name."""
        followers = dict(pair for pair, _ in reversed(Counter(pairwise(self.cells)).most_common()))
        in_turn = sum(followers[old] == new for old, new in pairwise(self.cells))
        return in_turn >= _IN_TURN * (len(self.cells) - 1) and 2 * len(followers) <= len(self.cells)


def choose_layout(header: Header, rows: Sequence[list[Any]], options: FileOptions) -> Layout:
    """Raises BadInputError if no way fits, or the options name a column that is not there."""
    names = plain_names(header)
    is_history = options.event_column is None and set(usual.HISTORY_NAMES) <= set(names)
    if options.read_as is ReadAs.HISTORY or (is_history and options.read_as is None):
        return Layout(options, ReadAs.HISTORY)
    layout = _with_times(Layout(options), header, rows)
    frame, left_out = layout.frame(header), _INFLUX_OWN * ("_time" in header)
    free = {
        name: _Column(name, [row[at] for row in rows])
        for at, name in reversed(list(enumerate(names)))
        if at not in frame[:4] and name not in left_out
    }
    free = dict(reversed(free.items()))
    value = _chosen(header, options.value_column, usual.VALUE_NAMES, "value", free)
    best: Sequence[str] = (*usual.EVENT_NAMES, *usual.GENERAL_NAMES, *usual.SIGNAL_NAMES)
    best = ("field", *best) if "_field" in header else best
    name = _chosen(header, options.event_column, best, "event", free)
    others = [each for each in free.values() if each not in (name, value)]
    if name is None and value and not any(each.is_numeric for each in others if each.name not in ("id", "")):
        name = next((each for each in reversed(others) if each.is_label), None)
    if options.read_as is ReadAs.EVENTS or frame.end is not None:
        return replace(layout, name=name.name if name else None)
    if options.read_as is ReadAs.WIDE or (not options.read_as and _is_wide(name, value, others, options)):
        return _wide(layout, header, list(free.values()), name)
    if name is None:
        raise missing(header, "event", "event")
    if value is None and options.value_column is None:
        value = next((each for each in others if each.is_switch and not each.words & {"true", "yes"}), None)
    layout = _long_or_events(replace(layout, name=name.name), name, value)
    if layout.reading is ReadAs.EVENTS or name.name in usual.EVENT_NAMES:
        return layout
    times = [str(frame.when(row, frame.time)) for row in rows]
    labels = [each for each in others if each not in (name, value)]
    return replace(layout, things=_owners(header, name, labels, times, layout.reading))


def _chosen(
    header: Header, option: str | None, names: Sequence[str], role: str, free: dict[str, _Column]
) -> _Column | None:
    at = find_column(header, option, [name for name in names if name in free], role)
    return None if at is None else free.get(plain_names(header)[at], _Column(plain_names(header)[at], []))


def _with_times(layout: Layout, header: Header, rows: Sequence[list[Any]]) -> Layout:
    names, options = plain_names(header), layout.options
    named = [name for name in usual.TIME_NAMES if name in names]
    starts = [start for start in usual.SPAN_NAMES if start in names]
    if options.time_column:
        return layout
    if starts and (not named or (named == ["date"] and usual.SPAN_NAMES[starts[0]] in names)):
        is_span = not (options.read_as or options.value_column)
        return replace(layout, time=starts[0], end=usual.SPAN_NAMES[starts[0]] if is_span else None)
    places = (place for row in rows if (place := time_position(row)) is not None)
    if (at := names.index(named[0]) if named else next(places, None)) is None:
        return layout
    if at + 1 < len(names) and all(
        ":" not in str(row[at])
        and time_position([row[at]]) == 0
        and not str(row[at]).isdecimal()
        and CLOCK_ALONE.fullmatch(str(row[at + 1]).strip())
        for row in rows[:3]
    ):
        return replace(layout, date=names[at], time=names[at + 1])
    return layout if named else replace(layout, time=names[at])


def _is_wide(
    name: _Column | None, value: _Column | None, others: list[_Column], options: FileOptions
) -> bool:
    if name is None:
        return True
    if options.event_column or options.value_column or name.name in usual.EVENT_NAMES:
        return False
    has_readings = any(each.is_numeric for each in others if each.name not in ("id", ""))
    if (value and (value.is_numeric or value.name == "value")) or not has_readings:
        return False
    return name.name not in usual.GENERAL_NAMES or (name.comes_in_turn and len(set(name.cells)) == 1)


def _wide(layout: Layout, header: Header, columns: list[_Column], name: _Column | None) -> Layout:
    _check_width(len(columns))
    # A word that changes in turn may be a thing's name or a state. Only readings beside it make it the first.
    is_shared = any(column.is_numeric or column.is_switch for column in columns)

    def is_thing(column: _Column) -> bool:
        if column.name == "id" or column.name in usual.THING_NAMES:
            return column.is_label or (not column.is_switch and column.comes_in_turn and column.changes_often)
        return column is name or (
            column.is_label and column.changes_often and column.comes_in_turn and is_shared
        )

    things = [column for column in columns if is_thing(column)]
    signals = [column for column in columns if column not in things and column.name != "id"]
    if layout.options.read_as is None:
        has_readings = any(each.is_numeric or each.is_switch for each in signals)
        if not has_readings or any(
            each.is_label and each.changes_often and all(each.cells) for each in signals
        ):
            problem = missing(header, "event", "event")
            raise BadInputError(f"{problem}, or --read-as wide if each column is a signal")
    return replace(layout, reading=ReadAs.WIDE, things=tuple(column.name for column in things))


def _long_or_events(layout: Layout, name: _Column, value: _Column | None) -> Layout:
    options = layout.options
    if value is None:
        if options.read_as:
            raise BadInputError(
                f"--read-as {options.read_as.value} needs a column of values: set --value-column"
            )
        return layout
    chosen = replace(layout, value=value.name, has_numbers=value.has_numbers)
    if options.read_as:
        return replace(chosen, reading=options.read_as)
    pairs = list(zip(name.cells, value.values, strict=False))
    last: dict[str, Value] = {}
    repeats = 0
    for each, state in pairs:
        repeats, last[each] = repeats + (last.get(each, ()) == state), state
    is_event = name.name in usual.EVENT_NAMES and not options.value_column
    if value.is_numeric and value.has_numbers:
        aside = f"each row is read as an event. If {quote(value.name)} holds readings, set --read-as long"
        return replace(layout, aside=aside) if is_event else replace(chosen, reading=ReadAs.LONG)
    most_states = max(
        Counter(each for each, state in set(pairs) if isinstance(state, str)).values(), default=0
    )
    are_states = most_states <= _MOST_STATES and all(len(word) <= MAX_STATE_LENGTH for word in value.words)
    if not options.value_column and not (are_states and len(set(value.values) - {None}) > 1):
        return layout
    is_polled = not is_event and name.comes_in_turn and 3 * repeats >= len(pairs)
    return replace(chosen, reading=ReadAs.LONG if is_polled else ReadAs.STATES)


def _owners(
    header: Header, name: _Column, others: list[_Column], times: list[str], reading: ReadAs
) -> tuple[str, ...]:
    """The columns that tell apart signals of one name: InfluxDB's tags, the usual ones, and any that must."""
    rows: list[object] = list(zip(times, name.cells, strict=False))
    _check_width(len(others))
    owners, is_influx = [], "_field" in header
    for column in others:
        parted = list(zip(rows, column.cells, strict=False))
        must = reading is ReadAs.LONG and column.comes_in_turn and len(set(parted)) >= 1.5 * len(set(rows))
        if is_influx or must or (column.name in usual.THING_NAMES and any(column.values)):
            owners.append(column.name)
            rows = list(parted)
    return tuple(sorted(owners, key=lambda owner: owner != "measurement"))
