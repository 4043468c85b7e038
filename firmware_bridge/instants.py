"""The times that messages carry, and when to believe them."""

import re
from datetime import datetime, tzinfo

import msgspec

from edge_ne.firmware_bridge.messages import BadInputError, quote

EARLIEST = -2_208_988_800.0  # 1900
LATEST = 7_258_118_400.0  # 2200
CLOCK_IS_SET = 978_307_200.0  # 2001: a clock that shows less has just booted
CLOCK_FIX = "run `sudo timedatectl set-ntp true`, or fit a battery to the clock if there is no network"
MAX_CLOCK_LEAD = 60.0
UNKNOWN_ARRIVAL = LATEST - MAX_CLOCK_LEAD
"""Stands in for an arrival that was not recorded: no own time lies in its future."""

_MILLISECONDS_FROM = 1e11  # 1973 in milliseconds, and the year 5138 in seconds
_YEAR_10000 = 253_402_300_800.0
_DATETIME = msgspec.json.Decoder(datetime)
_EPOCH_TEXT = re.compile(r"-?[0-9]{1,20}(\.[0-9]+)?")


def epoch_seconds(number: float) -> float:
    """Epoch seconds or milliseconds, as seconds."""
    if -_MILLISECONDS_FROM < number < _MILLISECONDS_FROM:
        return float(number)
    if 0 < number < _YEAR_10000 * 1000:
        return number / 1000
    raise BadInputError(f"the time {quote(number)} is out of range for epoch seconds or milliseconds")


def parse_instant(value: object, zone: tzinfo, arrival: float = UNKNOWN_ARRIVAL) -> float:
    """RFC 3339, epoch seconds or epoch milliseconds, as epoch seconds. No offset means `zone`.

    In the hour that comes twice in autumn, it is the time that is nearer to the `arrival`.
    """
    if type(value) is float or type(value) is int:
        return epoch_seconds(value)
    if isinstance(value, str):
        if moment := rfc3339(value):
            if moment.tzinfo:
                return moment.timestamp()
            first, second = (moment.replace(tzinfo=zone, fold=fold).timestamp() for fold in (0, 1))
            return second if first < second and (first + second) / 2 < arrival != UNKNOWN_ARRIVAL else first
        if _EPOCH_TEXT.fullmatch(value):
            return epoch_seconds(float(value))
    raise BadInputError(f"the time {quote(value)} is not RFC 3339, epoch seconds or milliseconds")


def rfc3339(text: str) -> datetime | None:
    # Python 3.10's fromisoformat takes no Z, and msgspec.convert costs several times as much as this.
    try:
        return _DATETIME.decode(f'"{text}"')
    except (msgspec.DecodeError, ValueError):
        return None


def within_range(time: float) -> float:
    if not EARLIEST <= time < LATEST:
        raise BadInputError("the time is outside the years 1900 to 2199")
    return time


def believed(time: float, arrival: float) -> float | None:
    """A live message's own time, or None where the arrival is the better guess."""
    if CLOCK_IS_SET <= time <= arrival + MAX_CLOCK_LEAD:
        return time
    # When it is our own clock that is not set, the sender's is all there is.
    return within_range(time) if arrival < CLOCK_IS_SET else None
