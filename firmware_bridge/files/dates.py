"""The times in a file, as people and spreadsheets spell them.

Nothing is guessed row by row. When a time could mean two things, such as 01/02/2024 or 45323.5, all
the file's times are surveyed once. If they too leave it open, the error names the option to set.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from datetime import datetime, timedelta, timezone
from datetime import time as time_of_day
from decimal import Decimal
from functools import lru_cache
from itertools import groupby
from typing import TypeVar

from dateutil import parser

from edge_ne.firmware_bridge.files.options import DateOrder, FileOptions, TimeUnit
from edge_ne.firmware_bridge.instants import epoch_seconds, rfc3339, within_range
from edge_ne.firmware_bridge.messages import BadInputError, quote
from edge_ne.trainer.core.errors import EdgeNeError

_T = TypeVar("_T")
_MAX_LENGTH = 80
_EPOCH, _SPREADSHEET_EPOCH = datetime(1970, 1, 1), datetime(1899, 12, 30)  # noqa: DTZ001 - wall clocks
_SPREADSHEET_DAYS = (36_526, 54_789)  # 2000 to 2050
_PER_SECOND = {
    TimeUnit.SECONDS: 1,
    TimeUnit.MILLISECONDS: 1e3,
    TimeUnit.MICROSECONDS: 1e6,
    TimeUnit.NANOSECONDS: 1e9,
}

_NUMBER = re.compile(r"[-+]?[0-9]+(?:[.,][0-9]+)?(?:[eE][-+]?[0-9]{1,3})?")
_GROUPED = re.compile(r"[0-9]{1,3}([ ,.'\u00a0\u202f])[0-9]{3}(?:\1[0-9]{3})+(?:(?!\1)[.,][0-9]+)?")
_THOUSANDS_OR_DECIMALS = re.compile(r"[1-9][0-9]{0,2},[0-9]{3}")
_COMPACT = re.compile(
    r"((?:19|20)[0-9]{2})([0-9]{2})([0-9]{2})(?:[T _-]?([0-9]{2})([0-9]{2})([0-9]{2})?(\.[0-9]+)?)?"
)
_CLOCK = re.compile(
    r"(?<![0-9])(?P<hour>[0-9]{1,2}):(?P<minute>[0-9]{2})(?::(?P<second>[0-9]{2})(?:[.,](?P<fraction>[0-9]+))?)?"
    r"\s*(?:(?P<half>[AaPp])\.?[Mm]\.?)?\s*(?P<zone>Z|[A-Z]{3,5}\b)?"
    r"\s*(?:(?P<sign>[-+])(?P<hours>[0-9]{1,2}):?(?P<minutes>[0-9]{2})?(?: UTC| \([\w ]+\))?$)?"
)
_DOTTED_CLOCK = re.compile(r"(?<=[0-9]{2} )[0-9]{1,2}\.[0-9]{2}(?:\.[0-9]{2})?$")
CLOCK_ALONE = re.compile(r"[0-9]{1,2}:[0-9]{2}(?::[0-9]{2}(?:[.,][0-9]+)?)?(?: ?[AaPp][Mm])?")
_ENGLISH = parser.parserinfo()
_FIRST_COLUMNS = 8  # among which a time is looked for
_RECENT_EPOCH = re.compile(r"[12][0-9]{9}(?:[0-9]{3})?(?:[.,][0-9]+)?")
_ORDERED_DATES = {
    DateOrder.DMY: ("%d %m %Y", "%d %m %y"),
    DateOrder.MDY: ("%m %d %Y", "%m %d %y"),
    DateOrder.YMD: ("%y %m %d",),
}


class TimeReader:
    """Reads one file's times, in order. `survey` gives them all again."""

    def __init__(self, options: FileOptions, survey: Callable[[], Iterable[object]]) -> None:
        self._zone, self._order, self._unit = options.zone, options.date_order, options.time_unit
        self._survey, self._format = survey, options.time_format
        if self._format and not re.search("%[YyGc]", self._format):
            raise EdgeNeError("--time-format needs the year, as in '%y%m%d %H%M%S'")
        self._numbers_are_dates: bool | None = False if self._unit else None
        self._previous, self._rising, self._fixed_offset = 0.0, True, self._zone.utcoffset(None)

    def read(self, value: object) -> float:
        """Epoch seconds. Raises BadInputError for a bad time, and EdgeNeError for an ambiguous file."""
        try:
            return within_range(self._read(_stripped(value)))
        except BadInputError:
            raise
        except (ValueError, OverflowError, re.error):
            advice = f" in the form {self._format}" if self._format else ": correct it, or set --time-format"
            raise BadInputError(f"the time {quote(value)} is not a real date and time{advice}") from None

    def _read(self, value: object) -> float:
        if self._format and value not in (None, ""):
            return self._from_format(str(value), self._format)
        if (number := _as_number(value)) is not None:
            return self._from_number(number)
        if value is None or value == "":
            raise BadInputError("the time is missing")
        if not isinstance(value, str) or len(value) > _MAX_LENGTH:
            raise ValueError
        moment = rfc3339(value) or self._from_text(value)
        return moment.timestamp() if moment.tzinfo else self._from_wall_clock(moment)

    def _from_format(self, text: str, form: str) -> float:
        if form.endswith(" %H%M%S"):  # A spreadsheet drops the first zeros, and 11500 is not ten to twelve.
            date, _, clock = text.rpartition(" ")
            text = f"{date} {clock:0>6}"
        moment = datetime.strptime(text, form)  # noqa: DTZ007 - a wall clock, unless the form has %z
        return moment.timestamp() if moment.tzinfo else self._from_wall_clock(moment)

    def _from_number(self, number: float) -> float:
        if self._numbers_are_dates is None:
            self._numbers_are_dates = self._survey_numbers(number)
        if self._numbers_are_dates:
            return self._from_wall_clock(self._from_text(f"{number:.0f}"))
        if self._unit is TimeUnit.SPREADSHEET:
            return self._from_wall_clock(
                _SPREADSHEET_EPOCH + timedelta(milliseconds=round(number * 86_400_000))
            )
        if self._unit:
            return number / _PER_SECOND[self._unit]
        try:
            return epoch_seconds(number)
        except BadInputError as error:
            raise BadInputError(f"{error}: set --time-unit") from None

    def _from_text(self, text: str) -> datetime:
        if compact := _compact(text.removesuffix("Z")):
            return compact.replace(tzinfo=timezone.utc) if text.endswith("Z") else compact
        date, clock = _date_and_clock(text)
        meanings = _meanings(date)
        if meanings and None not in meanings and self._order is None:
            self._order = self._survey_order()
        day = meanings.get(None) or meanings.get(self._order)
        if day is None:
            raise ValueError
        return self._at_clock(day, clock) if clock else day

    def _at_clock(self, day: datetime, clock: re.Match[str]) -> datetime:
        hour, half, zone = int(clock["hour"]), clock["half"], clock["zone"]
        if half:
            if hour > 12:
                raise ValueError
            hour = hour % 12 + (12 if half in "Pp" else 0)
        microsecond = int((clock["fraction"] or "")[:6].ljust(6, "0"))
        moment = datetime.combine(
            day, time_of_day(hour, int(clock["minute"]), int(clock["second"] or 0), microsecond)
        )
        if clock["sign"] or zone in ("Z", "UTC", "GMT"):
            offset = timedelta(hours=int(clock["hours"] or 0), minutes=int(clock["minutes"] or 0))
            return moment.replace(tzinfo=timezone(-offset if clock["sign"] == "-" else offset))
        if zone is None:
            return moment
        for fold in (0, 1):
            if (local := moment.replace(tzinfo=self._zone, fold=fold)).tzname() == zone:
                return local
        raise BadInputError(f"{zone} is not a name of the zone {self._zone}: set --timezone")

    def _from_wall_clock(self, moment: datetime) -> float:
        if self._fixed_offset is not None:
            return (moment - _EPOCH - self._fixed_offset).total_seconds()
        wall, zone = (moment - _EPOCH).total_seconds(), self._zone
        time, again = (
            wall - (zone.utcoffset(one) or timedelta()).total_seconds()
            for one in (moment, moment.replace(fold=1))
        )
        if time < again:
            # Clocks went back, so this hour came twice. Take the reading that keeps the rows in order.
            in_second_pass = time < self._previous - 60 if self._rising else again <= self._previous + 60
            time = again if in_second_pass else time
        elif time != self._previous:
            self._rising = time > self._previous
        self._previous = time
        return time

    def _surveyed(self, parse: Callable[[object], _T | None]) -> Iterable[_T]:
        for value in self._survey():
            with suppress(ValueError, OverflowError):
                if (parsed := parse(_stripped(value))) is not None:
                    yield parsed

    def _survey_numbers(self, first: float) -> bool:
        """Whether the numbers are dates such as 20240201."""

        def all_are(test: Callable[[float], object]) -> bool:
            return bool(test(first)) and all(test(number) for number in self._surveyed(_as_number))

        if all_are(lambda number: _SPREADSHEET_DAYS[0] <= number < _SPREADSHEET_DAYS[1]):
            raise EdgeNeError(
                f"times such as {first:g} could be a spreadsheet's days or plain seconds: "
                "set --time-unit spreadsheet or --time-unit s"
            )
        return all_are(lambda number: number % 1 == 0 and _compact(f"{number:.0f}"))

    def _survey_order(self) -> DateOrder:
        def date_in(value: object) -> str | None:
            return _date_and_clock(value)[0] if isinstance(value, str) and len(value) <= _MAX_LENGTH else None

        orders, example = set(DateOrder), ""
        for date, _ in groupby(self._surveyed(date_in)):
            meanings = _meanings(date)
            if not meanings or None in meanings:
                continue
            if orders.isdisjoint(meanings):
                raise EdgeNeError(
                    f"the date {date.strip(' ,')} is not in the order of those before it: "
                    "correct it, or set --date-order to have such rows skipped"
                )
            orders &= meanings.keys()
            example = example or (date.strip(" ,") if len(set(meanings.values())) > 1 else "")
        if len(orders) > 1 and example:
            choices = " or ".join(f"--date-order {order.value}" for order in sorted(orders))
            raise EdgeNeError(
                f"the order of day and month in dates such as {example} is ambiguous: set {choices}"
            )
        return min(orders)


def _stripped(value: object) -> object:
    return value.strip() if isinstance(value, str) else value


def _as_number(value: object) -> float | None:
    if not isinstance(value, str):
        return float(value) if type(value) is float or type(value) is int else None
    if value[4:5] == "-" or len(value) > _MAX_LENGTH:  # the usual date, known at a glance
        return None
    if value.replace(".", "", 1).isdecimal():
        return float(value)
    if grouped := _GROUPED.fullmatch(value):
        value = value.replace(grouped[1], "")
    elif _THOUSANDS_OR_DECIMALS.fullmatch(value):
        raise BadInputError(
            f"the comma in the time {value} could mark thousands or decimals: save plain numbers"
        )
    elif not _NUMBER.fullmatch(value):
        return None
    value = value.replace(",", ".")
    if "e" in value.lower() and int(Decimal(value).as_tuple().exponent) > 0:
        raise BadInputError(f"the time {value} has lost its last digits: save the column as plain numbers")
    return float(value)


def _date_and_clock(text: str) -> tuple[str, re.Match[str] | None]:
    if ":" not in text:
        text = _DOTTED_CLOCK.sub(lambda dotted: dotted[0].replace(".", ":"), text)
    clock = _CLOCK.search(text, max(text.find(":") - 2, 0))
    return (f"{text[: clock.start()]} {text[clock.end() :]}" if clock else text), clock


def _compact(text: str) -> datetime | None:
    """A time such as 20240201 or 20240201T063000."""
    if match := _COMPACT.fullmatch(text):
        year, month, day, hour, minute, second = (int(part or 0) for part in match.groups()[:6])
        with suppress(ValueError):
            moment = datetime(year, month, day, hour, minute, second)  # noqa: DTZ001 - a wall clock
            return moment + timedelta(seconds=float(match[7] or 0))
    return None


@lru_cache(4096)
def _meanings(date: str) -> dict[DateOrder | None, datetime]:
    """The day that a date means in each order that fits it, or under None if its order is plain."""
    words = re.findall(r"[0-9]+|[^\W0-9_]+", date)
    text = " ".join(word for word in words if not _ENGLISH.jump(word) and _ENGLISH.weekday(word[:3]) is None)

    def parsed(forms: Iterable[str]) -> datetime | None:
        for form in forms:
            with suppress(ValueError):
                return datetime.strptime(text, form)  # noqa: DTZ007 - a wall clock
        return None

    if day := _with_named_month(text) if any(map(_ENGLISH.month, words)) else parsed(["%Y %m %d"]):
        return {None: day}
    return {order: day for order, forms in _ORDERED_DATES.items() if (day := parsed(forms))}


def _with_named_month(text: str) -> datetime | None:
    """dateutil fills in what a date lacks, so all three parts must be there."""
    with suppress(ValueError, OverflowError):
        return parser.parse(text, default=_EPOCH, ignoretz=True) if len(text.split()) == 3 else None
    return None


def time_position(cells: Sequence[object]) -> int | None:
    """The first cell that can hardly be anything but a date, or a recent count of seconds from 1970.

    >>> time_position(["17", "1.5", "15.03.2024 18:05"]), time_position(["18:05", "1.2.3", "March"])
    (2, None)
    """
    for at, cell in enumerate(cells[:_FIRST_COLUMNS]):
        if len(text := str(cell).strip()) <= _MAX_LENGTH and re.search("[0-9]{2}", text):
            date, clock = _date_and_clock(text)
            is_date = (clock or re.search("[0-9]{4}", date)) and _meanings(date)
            if is_date or _RECENT_EPOCH.fullmatch(text) or ("T" in text and _compact(text.removesuffix("Z"))):
                return at
    return None
