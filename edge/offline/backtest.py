"""The daemon's pipeline run through a log in event time, never looking ahead."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator

import msgspec
import numpy as np

from edge_ne.edge.alerting.alerts import Alert, Expectation
from edge_ne.edge.config import Config
from edge_ne.edge.engine.engine import Pipeline
from edge_ne.edge.engine.state import State
from edge_ne.edge.engine.study import load_priors
from edge_ne.export.runtime import open_scorer
from edge_ne.trainer.core.events import Event
from edge_ne.trainer.core.settings import Settings
from edge_ne.trainer.core.timetext import DAY
from edge_ne.trainer.memory.knowledge import Knowledge

_BINS = 10
_GROWTH_BETWEEN_PASSES = 0.02
_FEWEST_EVENTS_BETWEEN_PASSES = 10
_MOST_EVENTS_BETWEEN_PASSES = 5000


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
        knowledge = Knowledge(Settings(**config.learning.given()), keep=config.limits.keep)
        scorer = open_scorer(knowledge.settings, knowledge.omega, config.provider)
        self.pipeline = Pipeline(State(knowledge), config, scorer, load_priors())
        self.pipeline.watcher.on_outcome = self._tally
        self._tallies = np.zeros((_BINS, 3))
        self._alerts: Counter[str] = Counter()
        self._days: set[int] = set()

    def run(self, events: Iterable[Event]) -> Iterator[Alert]:
        """The alerts, as they would have come. Events must be in time order."""
        pipeline, next_pass = self.pipeline, _FEWEST_EVENTS_BETWEEN_PASSES
        for count, event in enumerate(events, 1):
            now = event.time or 0.0
            pipeline.watcher.advance(now)
            pipeline.accept(event, now)
            self._days.add(math.floor(now / DAY))
            if count >= next_pass:
                pipeline.adopt(pipeline.analyst.study(pipeline.task(thorough=False)))
                step = min(int(count * _GROWTH_BETWEEN_PASSES), _MOST_EVENTS_BETWEEN_PASSES)
                next_pass = count + max(step, _FEWEST_EVENTS_BETWEEN_PASSES)
            for alert in pipeline.take().alerts:
                self._alerts[alert.kind] += 1
                yield alert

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
            events=self.pipeline.state.knowledge.events,
            days=len(self._days),
            rules=len(self.pipeline.state.rules),
            alerting_rules=len(self.pipeline.watcher.alerting),
            alerts=dict(self._alerts),
            overdue_a_day=self._alerts["overdue"] / max(len(self._days), 1),
            calibration=rows,
            calibration_error=float(np.abs(predicted - observed).sum() / counts.sum()) if rows else None,
        )

    def _tally(self, expectation: Expectation, hit: bool) -> None:
        if not expectation.guess:
            self._tallies[min(int(expectation.probability * _BINS), _BINS - 1)] += (
                1,
                expectation.probability,
                hit,
            )
