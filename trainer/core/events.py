"""What every source is turned into."""

from typing import NamedTuple

MAX_TEXT_LENGTH = 256
"""The most characters in an event's name, key or id."""


class Event(NamedTuple):
    """One thing that happened.

    Attributes:
        name: Its type, such as `oven/door/closed`.
        time: Its own time in epoch seconds, or None when only its arrival tells when it happened.
        key: The job, case or device that it belongs to. Events pair only within a key.
        id: The sender's label, by which a repeat is recognised.
        source: The device that reported it. Nothing is expected of a source that is offline.
        historical: The sender marked it as old data, which teaches but raises no expectation.
    """

    name: str
    time: float | None = None
    key: str | None = None
    id: str | None = None
    source: str | None = None
    historical: bool = False


class Availability(NamedTuple):
    """A source, with all below it, has said that it is online or offline."""

    source: str
    online: bool
    time: float


class Sensor(NamedTuple):
    """A source has reported this name, though as no event."""

    name: str
    source: str
    time: float


class Battery(NamedTuple):
    """One of a source's fields has said that its battery is low, or that it is not."""

    source: str
    field: str
    is_low: bool
    percent: float | None
    time: float


Entry = Event | Availability | Sensor | Battery
"""Anything that a log can hold."""
