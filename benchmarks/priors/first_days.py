"""What the prior adds in a home's first three days: stuck sensors caught, and needless alerts."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec
import numpy as np

from edge_ne.benchmarks.homes import two_state_events
from edge_ne.edge.config import Config
from edge_ne.edge.engine.engine import Engine
from edge_ne.edge.engine.state import State
from edge_ne.edge.offline.backtest import Backtest
from edge_ne.edge.priors import PriorModel
from edge_ne.edge.watches.alert import Alert
from edge_ne.trainer.core.events import Event
from edge_ne.trainer.core.names import parse_name
from edge_ne.trainer.core.timetext import DAY, HOUR, format_instant
from edge_ne.trainer.embedding.scorer import NumpyScorer

HOMES = ("aras_a", "homeassist", "kasteren_a", "mit_subject1")
_DAYS = 3
_STUCK_FOR = 2 * HOUR
_BRIEF = 600  # seconds. Only a sensor whose spells are nearly all shorter is stuck after two hours.


class FirstDays(msgspec.Struct):
    """`stuck` sensors were made to stay on. Needless alerts are all those of the unchanged days."""

    home: str
    stuck: int
    caught_with_prior: int
    caught_without: int
    needless_with_prior: int
    needless_without: int


def measure_first_days(data: Path, model: PriorModel) -> Iterator[FirstDays]:
    """For each of the homes that is in the folder."""
    for home in HOMES:
        if (data / home / "events.csv.gz").exists():
            events = two_state_events(data / home, _DAYS * DAY)
            broken, failures = _with_stuck_sensors(events)
            caught = (_count_caught(_alerts(broken, priors), failures) for priors in (model, None))
            needless = (len(_alerts(events, priors)) for priors in (model, None))
            yield FirstDays(home, len(failures), *caught, *needless)


def _with_stuck_sensors(events: Sequence[Event]) -> tuple[list[Event], dict[str, float]]:
    """Each sensor with brief spells sticks once, at a spell drawn at random."""
    random, broken, failures = np.random.default_rng(0), list(events), {}
    for signal in sorted({parse_name(event.name).signal for event in events}):
        starts, ends = (
            np.array([each.time for each in events if each.name == f"{signal}/{state}"])
            for state in ("on", "off")
        )
        starts = starts[starts < min(ends.max(initial=0), (events[-1].time or 0) - 2 * _STUCK_FOR)]
        if len(starts) and np.quantile(ends[ends.searchsorted(starts)] - starts, 0.95) < _BRIEF:
            failures[f"{signal}/on"] = start = float(random.choice(starts))
            broken = [
                each
                for each in broken
                if parse_name(each.name).signal != signal
                or not (start <= (each.time or 0) <= start + _STUCK_FOR)
            ]
            broken += [Event(f"{signal}/on", start), Event(f"{signal}/off", start + _STUCK_FOR)]
    return sorted(broken, key=lambda event: event.time or 0), failures


def _alerts(events: Sequence[Event], priors: PriorModel | None) -> list[Alert]:
    state = State.new(config := Config())
    engine = Engine(state, config, NumpyScorer(state.knowledge.settings, state.knowledge.omega), priors)
    return [alert for alert in Backtest(config, engine).run(events) if not alert.resolves]


def _count_caught(alerts: Sequence[Alert], failures: dict[str, float]) -> int:
    began = {(alert.body, alert.body_time) for alert in alerts if alert.kind in ("stuck", "overdue")}
    return sum((name, format_instant(start)) in began for name, start in failures.items())
