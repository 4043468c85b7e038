"""Finding a table's columns, by the options and by their usual names."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from edge_ne.firmware_bridge.messages import BadInputError, quote

Header = tuple[str, ...]
Row = tuple[int, Header, list[Any]]
"""A line number, the header that it stands under, and as many cells."""

# All are best first, and spelt as `plain_name` gives them.
TIME_NAMES = ("time", "timestamp", "datetime", "eventtime", "ts", "date", "timetimestamp", "lastchanged")
SPAN_NAMES = {
    form.format(start): form.format(end)
    for form in ("{}", "{}time", "time{}", "{}timestamp", "{}datetime", "{}date", "{}at")
    for start, end in (("start", "end"), ("begin", "end"), ("started", "ended"))
}
"""Each start with its end."""
EVENT_NAMES = ("event", "eventname", "eventtype", "activity", "conceptname")
KEY_NAMES = (
    *("key", "caseid", "caseconceptname", "casekey", "casename", "casenumber", "caseno", "casenr", "case"),
    *("traceid", "processinstanceid"),
)
ROW_NUMBER_NAMES = ("", "unnamed0", "index")
GENERAL_NAMES = ("name", "type")
SIGNAL_NAMES = (
    *("field", "signal", "metric", "variable", "parameter", "tag", "tagname", "channel", "point", "item"),
    *("sensor", "sensorname", "sensorid", "entityid", "entity", "topic"),
)
THING_NAMES = (
    *("measurement", "site", "location", "room", "line", "station", "machine", "machineid", "asset"),
    *("equipment", "host", "node", "device", "devicename", "deviceid", "sensor", "sensorname", "sensorid"),
)
VALUE_NAMES = (
    *(
        "lifecycletransition",
        "lifecycle",
        "transition",
        "value",
        "state",
        "reading",
        "val",
        "phase",
        "status",
    ),
)
HISTORY_NAMES = ("lastchanged", "entityid", "state")

_SHOWN_COLUMNS = 12


def plain_name(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold()) or name.strip()


@lru_cache(64)
def plain_names(header: Header) -> list[str]:
    return [plain_name(name) for name in header]


def find_column(header: Header, chosen: str | None, usual: Sequence[str], role: str) -> int | None:
    """The position of the column that an option names or numbers, or else of the best usual one.

    >>> header = ("", "When", "Event Name")
    >>> [find_column(header, chosen, ["eventname"], "event") for chosen in (None, "when", "1", "")]
    [2, 1, 0, None]
    """
    names = plain_names(header)
    if chosen and header.count(chosen) == 1:
        return header.index(chosen)
    for name in usual if chosen is None else filter(None, [plain_name(chosen)]):
        if names.count(name) > 1:
            raise BadInputError(f"two columns are named {name!r}: rename one")
        if name in names:
            return names.index(name)
    if chosen and (position := numbered(chosen)) is not None and position < len(header):
        return position
    if chosen:
        raise missing(header, chosen, role)
    return None


def numbered(chosen: str | None) -> int | None:
    return int(chosen) - 1 if chosen and re.fullmatch("[1-9][0-9]{0,4}", chosen) else None


def missing(header: Header, name: str, role: str) -> BadInputError:
    present = ", ".join(quote(each) for each in header[:_SHOWN_COLUMNS])
    return BadInputError(f"there is no {name!r} column among {present}: set --{role}-column")
