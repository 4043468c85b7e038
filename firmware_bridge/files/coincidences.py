"""Keeping apart rows that would pass for repeats, though they differ in a column that is not read."""

from collections.abc import Hashable


class Coincidences:
    """Events of one name, key and millisecond count once, so each further row gets the next free millisecond.

    A row that comes again gets the time that it had before, and so is still a repeat.

    >>> rows = Coincidences()
    >>> [rows.own_time("drilled", 60.0, lot) for lot in ("A", "B", "A", "C", "B")]
    [60.0, 60.001, 60.0, 60.002, 60.001]
    """

    def __init__(self) -> None:
        # Hashes stand for instants and rows, since there is one for each row of the log.
        self._holders: dict[int, int] = {}
        self._shifts: dict[int, int] = {}
        self._last_shift: dict[int, int] = {}

    def own_time(self, event: Hashable, time: float, unread: Hashable) -> float:
        """`event` is all that was read of the row but its time, and `unread` the rest."""
        millis = round(1000 * time)
        instant, row = hash((event, millis)), hash((event, millis, unread))
        if self._holders.setdefault(instant, row) == row:
            return time
        if row not in self._shifts:
            shift = self._last_shift.get(instant, 0) + 1
            while self._holders.setdefault(hash((event, millis + shift)), row) != row:
                shift += 1
            self._shifts[row] = self._last_shift[instant] = shift
        return (millis + self._shifts[row]) / 1000
