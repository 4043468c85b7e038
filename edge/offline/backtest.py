"""The engine run through a log, with a count of its alerts and of how its forecasts did."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator

import msgspec
import numpy as np

from edge_ne.edge.alerting.alerts import Alert
from edge_ne.edge.config import Config
from edge_ne.edge.engine.player import Player
from edge_ne.edge.engine.state import State
from edge_ne.edge.engine.unheard import warn_of_unheard
from edge_ne.edge.storage.opening import start_engine
from edge_ne.edge.watches.outcomes import Outcome, Result
from edge_ne.trainer.core.events import Entry, Event
from edge_ne.trainer.core.timetext import DAY

_BINS = 10


class CalibrationRow(msgspec.Struct):
    """The expectations whose probability was from `low` to `high`: what they said, and what came."""

    low: float
    high: float
    expectations: int
    predicted: float
    observed: float


class Summary(msgspec.Struct):
    """`days` are those with events. `calibration_error` is the mean gap between predicted and observed."""

    events: int
    days: int
    rules: int
    alerting_rules: int
    alerts: dict[str, int]
    overdue_a_day: float
    calibration: list[CalibrationRow]
    calibration_error: float | None


class Backtest:
    def __init__(self, config: Config) -> None:
        self.engine = start_engine(State.new(config), config)
        self.engine.tally(self._tally)
        self._tallies = np.zeros((_BINS, 3))
        self._alerts: Counter[str] = Counter()
        self._days: set[int] = set()

    def run(self, entries: Iterable[Entry]) -> Iterator[Alert]:
        """The alerts, as they would have come. Entries must be in time order."""
        player, state = Player(self.engine), self.engine.state
        for entry in entries:
            if isinstance(entry, Event):
                self._days.add(math.floor((entry.time or 0) / DAY))
            for alert in player.step(entry, entry.time or 0):
                self._alerts[alert.kind] += 1
                yield alert
        warn_of_unheard(state.site.manual, state.knowledge.names())

    def summary(self) -> Summary:
        rows = [
            CalibrationRow(
                index / _BINS, (index + 1) / _BINS, int(count), predicted / count, observed / count
            )
            for index, (count, predicted, observed) in enumerate(self._tallies.tolist())
            if count
        ]
        counts, predicted, observed = self._tallies.T
        return Summary(
            events=self.engine.state.knowledge.events,
            days=len(self._days),
            rules=len(self.engine.state.rules),
            alerting_rules=len(self.engine.watching.alerting),
            alerts=dict(self._alerts),
            overdue_a_day=self._alerts["overdue"] / max(len(self._days), 1),
            calibration=rows,
            calibration_error=float(np.abs(predicted - observed).sum() / counts.sum()) if rows else None,
        )

    def _tally(self, outcome: Outcome) -> None:
        expectation, hit = outcome.expectation, outcome.result is Result.ON_TIME
        if expectation and not (expectation.guess or expectation.overdue or outcome.result is Result.UNHEARD):
            self._tallies[min(int(expectation.probability * _BINS), _BINS - 1)] += (
                1,
                expectation.probability,
                hit,
            )
