"""Errors in edge-ne itself. One part that fails must not stop the others, nor go unnoticed."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from types import TracebackType

import msgspec

from edge_ne.edge.ledger import Ledger, Table
from edge_ne.edge.notify.notices import Notice
from edge_ne.trainer.core.errors import Problem
from edge_ne.trainer.core.timetext import DAY, Seconds, format_instant

_CURRENT_FOR = 7 * DAY  # The rarest jobs are weekly, so a part that fails after this had worked in between.
_LONGEST_ERROR = 200  # characters

log = logging.getLogger(__name__)


class Failure(msgspec.Struct, frozen=True):
    """One part's failures from `since` until `latest`. `count` includes all earlier ones too."""

    part: str
    error: str
    since: Seconds
    latest: Seconds
    count: int

    def is_current(self, now: Seconds) -> bool:
        """One from before the first event has no time."""
        return not self.latest or now - self.latest < _CURRENT_FOR

    @property
    def problem(self) -> Problem:
        cause = f"{self.part} has failed ({self.error}), and the rest goes on"
        return Problem(f"failure of {self.part}", cause, "report it, with the log's traceback", grave=False)


def failures_of(ledger: Ledger) -> Table[str, Failure]:
    return ledger.table("failures", Failure)


class Failures:
    """Each part's errors are counted. The first is logged with its traceback, and published as a notice."""

    def __init__(self, ledger: Ledger, now: Callable[[], Seconds], tell: Callable[[Notice], None]) -> None:
        self._rows, self._now, self._tell = failures_of(ledger), now, tell
        self._logged: set[str] = set()

    @property
    def count(self) -> int:
        return sum(failure.count for failure in self._rows.values())

    def current(self) -> Iterator[Failure]:
        return (failure for failure in self._rows.values() if failure.is_current(self._now()))

    def guard(self, part: str) -> "Guard":
        """A context manager that notes any error, and goes on. It can be used again and again."""
        return Guard(self, part)

    def note(self, part: str, error: BaseException) -> None:
        now, before = self._now(), self._rows.get(part)
        since = before.since if before and before.is_current(now) else None
        words = f"{type(error).__name__}: {error}"[:_LONGEST_ERROR].encode(errors="replace").decode()
        count = before.count + 1 if before else 1
        self._rows[part] = failure = Failure(part, words, now if since is None else since, now, count)
        if since is None or part not in self._logged:
            self._logged.add(part)
            log.error("%s has failed", part, exc_info=error)
        if since is None:
            self._tell(Notice("failed", format_instant(now), None, (), failure.problem.cause))


@dataclass(frozen=True, slots=True)
class Guard:
    _failures: Failures
    _part: str

    def __enter__(self) -> None:
        pass

    def __exit__(self, _: object, error: BaseException | None, __: TracebackType | None) -> bool:
        if error is None or not isinstance(error, Exception):
            return False
        self._failures.note(self._part, error)
        return True
