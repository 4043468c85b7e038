"""Telling a column of message ids from one that only has the name, such as a case's number."""

import hashlib
import logging
from collections import OrderedDict
from pathlib import Path

from edge_ne.firmware_bridge.files.coincidences import Coincidences
from edge_ne.firmware_bridge.messages import quote
from edge_ne.trainer.core.events import Event

_REMEMBERED = 100_000  # ids, which is more than the engine remembers

log = logging.getLogger(__name__)


class Ids:
    """One serves all the files of a run, since each may number its rows from 1.

    Where it cannot, it `keeps` no id that the owner has not chosen. A true repeat has its time and key too.
    """

    def __init__(self, *, keeps: bool = True) -> None:
        self._keeps, self.coincidences = keeps, Coincidences()
        self._first: OrderedDict[str, int] = OrderedDict()
        self._warned: Path | None = None

    def checked(self, event: Event, path: Path, *, is_chosen: bool) -> Event:
        """The event, with an id of its own if another has had this one, unless the owner chose the column."""
        checked = self._checked(event, path, is_chosen)
        return checked if self._keeps or is_chosen else checked._replace(id=None)

    def _checked(self, event: Event, path: Path, is_chosen: bool) -> Event:
        if event.id is None:
            return event
        mark = hash((event.name, event.time, event.key))
        if self._first.setdefault(event.id, mark) == mark:
            if len(self._first) > _REMEMBERED:
                self._first.popitem(last=False)
            return event
        if self._warned != path:
            self._warned = path
            log.warning(
                "%s: the id %s comes with different events or times, %s. If it names a job or a case, "
                "give its column as --key-column",
                path,
                quote(event.id),
                "and only its first row counts"
                if is_chosen
                else "so it is no message's id, and all rows count",
            )
        own = hashlib.blake2b(repr(event[:4]).encode(), digest_size=16).hexdigest()
        return event if is_chosen else event._replace(id=own)
