"""Time zones by name, and the machine's own."""

import time
from datetime import datetime
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import tzlocal

from edge_ne.trainer.core.errors import EdgeNeError
from edge_ne.trainer.core.timetext import DAY


def zone_named(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise EdgeNeError(f"{name!r} is not a time zone: use a name such as Europe/Oslo") from None


def machine_zone() -> str:
    """The name of the zone that this machine's clock shows, which is what a state stores."""
    if is_machine_zone("UTC"):
        return "UTC"
    try:
        name = tzlocal.get_localzone_name()
    except ZoneInfoNotFoundError:
        name = None
    if not name or not is_machine_zone(name):
        raise EdgeNeError("this machine's time zone has no name: give --timezone, as in Europe/Oslo")
    return name


def is_machine_zone(name: str) -> bool:
    """Whether it shows the machine's time through the coming year. One zone can have several names."""
    zone, now = zone_named(name), time.time()
    weeks = (datetime.fromtimestamp(now + week * 7 * DAY, zone) for week in range(53))
    return all(each.utcoffset() == each.astimezone().utcoffset() for each in weeks)
