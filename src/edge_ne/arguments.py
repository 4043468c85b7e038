"""Checking what a Python caller gives."""

import math
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any

from edge_ne.edge import config
from edge_ne.firmware_bridge.messages import BadInputError, checked_text, label, quote
from edge_ne.trainer.core.errors import EdgeNeError
from edge_ne.trainer.core.events import Event
from edge_ne.trainer.core.timetext import LATEST, parse_duration

Duration = str | float | timedelta
Time = float | datetime
Label = str | int


def duration(given: Duration) -> config.Duration:
    if isinstance(given, timedelta):
        return config.Duration(given.total_seconds())
    return config.Duration(parse_duration(given) if isinstance(given, str) else given)


def checked_events(events: Iterable[Event | Sequence[Any]]) -> list[Event]:
    if isinstance(events, str | bytes | Event):
        raise EdgeNeError(f"{quote(events)} is not a list of events: for a single one, use learn")
    return [checked_event(each) for each in events]


def checked_event(fields: Event | Sequence[Any]) -> Event:
    if isinstance(fields, Mapping) or not isinstance(fields, Iterable):
        raise EdgeNeError(f"an event is a name or a tuple of name, time, key and id, not {quote(fields)}")
    name, time, key, id_ = (*((fields,) if isinstance(fields, str) else fields), None, None, None, None)[:4]
    try:
        if not isinstance(name, str) or not name:
            raise BadInputError(f"an event's name must be text, not {quote(name)}")
        seconds = None if time is None else epoch(time)
        return Event(checked_text(str(name), "name"), seconds, label(key, "key"), label(id_, "id"))
    except BadInputError as error:
        raise EdgeNeError(str(error)) from None


def epoch(time: Any) -> float:
    if isinstance(time, datetime):
        if time.tzinfo is None:
            raise EdgeNeError(f"the time {time} has no zone: give it a tzinfo")
        return time.timestamp()
    try:
        seconds = float(time)
    except (TypeError, ValueError):
        seconds = math.nan
    if not abs(seconds) < LATEST:
        raise EdgeNeError(f"a time must be epoch seconds or a datetime, not {quote(time)}")
    return seconds
