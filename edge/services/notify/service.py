"""Sending each target what is due, one notification at a time, until it has taken them."""

import logging
import time
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from edge_ne.edge.daemon.service import Host, Service
from edge_ne.edge.services.notify.letters import Letter, Situation, Told, next_letter
from edge_ne.edge.services.notify.targets import Errand, Target, find_targets
from edge_ne.trainer.core.errors import EdgeNeError, Problem

_FIRST_RETRY, _LONGEST_RETRY = 2, 300  # seconds, doubling from one to the other
_GRAVE_AFTER = 6  # failures in a row, which take about a minute
_STEADY = 120  # seconds for which the daemon must be unwell, or well again, before anyone is told
_LAST_WAIT = 5  # seconds for a notification that is under way when the daemon stops
_SHORTEST_REMINDER = 60  # seconds
_PROBLEM = "notify "

log = logging.getLogger(__name__)


@dataclass
class _Round:
    target: Target
    under_way: tuple[Letter, Errand] | None = None
    failures: int = 0
    cause: str = ""
    next_try: float = 0.0


class Notifier(Service):
    def __init__(self, daemon: Host) -> None:
        self._daemon, self._config = daemon, daemon.config
        if 0 < (self._config.remind or 0) < _SHORTEST_REMINDER:
            raise EdgeNeError("reminders must be a minute or more apart: write a duration such as 2h")
        self._rounds = [_Round(target) for target in find_targets(daemon.config.notify_urls)]
        self._told = daemon.book("notified", Told)
        afresh = Told(closed=max(daemon.view.closed_incidents(), default=0))
        ids = (each.target.id for each in self._rounds)
        self._told.replace_all({id_: self._told.get(id_, afresh) for id_ in ids})
        self._is_unwell, self._steady_from = False, time.monotonic() + _STEADY

    def problems(self) -> Iterator[Problem]:
        for number, each in enumerate(self._rounds, 1):
            if each.failures:
                cause = f"{each.target.name} takes no notifications, as {each.cause}"
                fix = "check it with `edge-ne doctor --send-test`. They are kept, and tried again"
                yield Problem(f"{_PROBLEM}{number}", cause, fix, grave=each.failures >= _GRAVE_AFTER)

    def tick(self) -> None:
        if not self._rounds:
            return
        for each in self._rounds:
            if each.under_way and each.under_way[1].is_over:
                self._finish(each)
        daemon, config, now = self._daemon, self._config, time.time()
        trouble = self._trouble()
        if config.quiet_hours and config.quiet_hours.holds(datetime.fromtimestamp(now, config.zone).time()):
            return
        incidents = daemon.view.open_incidents(), daemon.view.closed_incidents()
        situation = Situation(daemon.device, config.zone, now, *incidents, trouble)
        for each in self._rounds:
            is_free = not each.under_way and time.monotonic() >= each.next_try
            if is_free and (letter := next_letter(self._told[each.target.id], situation, config.remind)):
                each.under_way = letter, Errand.sending(letter, each.target)
            elif is_free:
                each.failures = 0

    def close(self) -> None:
        deadline = time.monotonic() + _LAST_WAIT
        for each in self._rounds:
            self._finish(each, max(deadline - time.monotonic(), 0))

    def _finish(self, round_: _Round, patience: float = 0) -> None:
        if not round_.under_way:
            return
        (letter, errand), round_.under_way = round_.under_way, None
        if cause := errand.answer(patience):
            round_.next_try = time.monotonic() + min(
                _FIRST_RETRY * 2 ** min(round_.failures, 10), _LONGEST_RETRY
            )
            round_.failures, round_.cause = round_.failures + 1, cause
        else:
            round_.failures, self._told[round_.target.id] = 0, letter.told
            self._daemon.commit()
            log.info("told %s: %s", round_.target.name, letter.title)

    def _trouble(self) -> str | None:
        """That one target fails is news only if there is another to tell."""
        problems = (each for each in self._daemon.problems if each.grave)
        grave = next(
            (each for each in problems if len(self._rounds) > 1 or not each.name.startswith(_PROBLEM)), None
        )
        if bool(grave) != self._is_unwell:
            self._is_unwell, self._steady_from = bool(grave), time.monotonic() + _STEADY
        return None if time.monotonic() < self._steady_from else str(grave or "")
