"""Times of the week, as an owner writes them: `22:00-07:00`, `Mon-Fri 03:00` or `weekends`."""

import re
from collections.abc import Iterator
from datetime import datetime, timedelta, tzinfo

from edge_ne.trainer.core.errors import EdgeNeError
from edge_ne.trainer.core.timetext import DAY, Seconds

_DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_RUNS = {"weekdays": "mon-fri", "weekends": "sat-sun", "daily": "mon-sun", "": "mon-sun"}
_CLOCK, _TO = r"(\d\d?)(?:[:.](\d\d))?", r"\s*(?:-|–|\bto\b)\s*"
_FORM = re.compile(rf"([a-z,\s–-]*?)\s*(?:{_CLOCK}(?:\s*(?:-|–|to)\s*{_CLOCK})?)?")


class _Weekly:
    """A span on some days of the week. One that runs past midnight belongs to the day on which it begins."""

    def __init__(self, text: str, clocks: tuple[int, ...], advice: str) -> None:
        self.text, match = text.strip(), _FORM.fullmatch(text.strip().lower())
        parts = [(match[at], match[at + 1] or 0) for at in (2, 4) if match[at]] if match else []
        times = [3600 * int(hour) + 60 * int(minute) for hour, minute in parts if int(minute) < 60]
        self._days = _weekdays(match[1]) if match and self.text else set()
        is_clear = len({each % DAY for each in times}) == len(parts) in clocks
        if not (self._days and is_clear and max(times, default=0) <= DAY):
            raise EdgeNeError(f"{text!r} is not {advice}")
        self._start = times[0] % DAY if times else 0
        self._length = (times[-1] - times[0]) % DAY if times else DAY

    def __str__(self) -> str:
        return self.text

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Weekly) and self.text == other.text

    def __hash__(self) -> int:
        return hash(self.text)

    def _spans(self, now: Seconds, zone: tzinfo) -> Iterator[tuple[Seconds, Seconds]]:
        """From over a week before to over a week after."""
        midnight = datetime.fromtimestamp(now, zone).replace(hour=0, minute=0, second=0, microsecond=0)
        for day in (midnight + timedelta(days) for days in range(-8, 9)):
            if day.weekday() in self._days:
                start = day + timedelta(seconds=self._start)
                yield start.timestamp(), (start + timedelta(seconds=self._length)).timestamp()


class Hours(_Weekly):
    """
    >>> from datetime import timezone
    >>> thursday = 0  # 1 January 1970
    >>> Hours("22-7").holds(thursday, timezone.utc), Hours("weekends").holds(thursday, timezone.utc)
    (True, False)
    """

    def __init__(self, text: str) -> None:
        super().__init__(
            text, (0, 2), "a part of the day: write two times, as in 22:00-07:00 or Mon-Fri 8-17"
        )

    def span(self, now: Seconds, zone: tzinfo) -> tuple[Seconds, Seconds]:
        """The one that is going on, or else the next. Days that touch are one span."""
        merged: list[tuple[Seconds, Seconds]] = []
        for start, end in self._spans(now, zone):
            merged.append((merged.pop()[0] if merged and merged[-1][1] == start else start, end))
        return next(each for each in merged if each[1] > now)

    def holds(self, now: Seconds, zone: tzinfo) -> bool:
        return self.span(now, zone)[0] <= now


class Clock(_Weekly):
    """One time of day, on some days of the week."""

    def __init__(self, text: str) -> None:
        super().__init__(text, (1,), "a time of day: write one such as 08:00, or Mon-Fri 03:00")

    def last(self, now: Seconds, zone: tzinfo) -> Seconds:
        return max(start for start, _ in self._spans(now, zone) if start <= now)

    def next(self, now: Seconds, zone: tzinfo) -> Seconds:
        return min(start for start, _ in self._spans(now, zone) if start > now)


def _weekdays(text: str) -> set[int]:
    """None at all if any word is no day."""
    days: set[int] = set()
    for run in _RUNS.get(text.strip(), text).split(","):
        words = re.split(_TO, run.strip(), maxsplit=1)
        ends = [
            at for word in words for at, day in enumerate(_DAYS) if word[2:] and f"{day}s".startswith(word)
        ]
        if len(ends) != len(words):
            return set()
        days.update((ends[0] + step) % 7 for step in range((ends[-1] - ends[0]) % 7 + 1))
    return days
