"""The learner as a Python object, with no broker."""

import time as clock
from collections.abc import Iterable, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

from edge_ne.arguments import Duration, Label, Time, checked_events, duration
from edge_ne.edge.config import Config, Learning
from edge_ne.edge.engine.engine import Engine
from edge_ne.edge.engine.queries import Answer
from edge_ne.edge.engine.state import State
from edge_ne.edge.engine.view import EngineView
from edge_ne.edge.storage.opening import scorer_for
from edge_ne.edge.storage.saving import Saver
from edge_ne.trainer.core.events import Event
from edge_ne.trainer.discovery.rules import Routine, Rule

_Self = TypeVar("_Self", bound="Learner")


class Learner:
    """Learns which events follow which, and after how long, in bounded memory for each type.

    Events may come in any order and with new names at any time. Durations are seconds, timedeltas or
    text such as `"4h"`. Use one from a single thread.

    Args:
        tick: The finest difference between lags that matters.
        max_lag: The longest lag looked for.
        dim: Complex numbers in a vector.
        burst_gap: Events of one name and key that are at most this far apart count as one.
        half_life: The age at which an event weighs half. None forgets nothing.
        provider: `tensorrt`, `cuda`, `cpu`, `numpy`, or `auto` for the best that works.

    >>> learner = Learner()
    >>> for start in (0, 4000, 9100, 12_500, 20_000, 26_300, 31_000, 39_900):
    ...     _ = learner.learn_many([("pump/on", start), ("tank/full", start + 300)])
    >>> print(learner.rules()[0].sentence())
    tank/full follows pump/on after about 5 min (4.9 min to 5.1 min; 8 of 8 times)
    >>> learner.query("pump/on", "tank/full").valid
    True
    """

    def __init__(
        self,
        *,
        tick: Duration = "1s",
        max_lag: Duration = "4h",
        dim: int = 400,
        burst_gap: Duration = "30s",
        half_life: Duration | None = None,
        provider: str = "auto",
    ) -> None:
        learning = Learning(
            tick=duration(tick),
            max_lag=duration(max_lag),
            dim=dim,
            burst_gap=duration(burst_gap),
            half_life=None if half_life is None else duration(half_life),
        )
        config = Config(provider=provider, learning=learning)
        self._start(State.new(config), config, Saver())

    @classmethod
    def load(cls: type[_Self], folder: str | PathLike[str], *, provider: str = "auto") -> _Self:
        """Go on from a state folder, whether `save`, `train` or `serve` wrote it."""
        return cls._loaded(Path(folder), Config(provider=provider))

    def save(self, folder: str | PathLike[str]) -> None:
        """Write a state folder that every command reads. It never overwrites what it has not loaded."""
        self._saver.save(self._learned(), Path(folder))

    def learn(
        self,
        event: str,
        time: Time | None = None,
        key: Label | None = None,
        id: Label | None = None,  # noqa: A002
    ) -> bool:
        """Learn one event, and say whether it was new rather than a repeat.

        Args:
            event: Its name.
            time: Epoch seconds, or a datetime with a zone. Now, by default.
            key: The job, case or device that it belongs to. Events pair only within a key.
            id: A label by which a repeat is recognised.
        """
        return self.learn_many([(event, time, key, id)]) == 1

    def learn_many(self, events: Iterable[Event | Sequence[Any]]) -> int:
        """Learn tuples of `learn`'s arguments, and give how many were new. If one is bad, none is learned."""
        now = clock.time()
        checked = sorted(checked_events(events), key=lambda event: now if event.time is None else event.time)
        return self._engine.learn(checked, now)

    def query(self, body: str, head: str) -> Answer:
        """What the vectors say of a pair. `rule` is as of the last call to `rules`."""
        return EngineView(self._engine).answer(body, head)

    def rules(self) -> list[Rule]:
        """The confirmed rules, best first. It searches what has changed since the last call."""
        return list(self._learned().learned)

    def routines(self) -> list[Routine]:
        """The types that keep to the clock, in the state's time zone."""
        return list(self._learned().site.routines)

    @property
    def events(self) -> int:
        """How many distinct events have been learned."""
        return self._engine.state.knowledge.events

    @property
    def types(self) -> list[str]:
        return self._engine.state.knowledge.names()

    @classmethod
    def _loaded(cls: type[_Self], folder: Path, config: Config) -> _Self:
        loaded, saver = cls.__new__(cls), Saver()
        state = saver.load(folder, config)
        loaded._start(state, state.completing(config), saver)
        return loaded

    def _start(self, state: State, config: Config, saver: Saver) -> None:
        self._saver = saver
        self._engine = self._open_engine(state, config)

    def _open_engine(self, state: State, config: Config) -> Engine:
        return Engine(state, config, scorer_for(state, config), priors=None)

    def _learned(self) -> State:
        engine = self._engine
        if engine.has_news or engine.is_behind:
            engine.adopt(engine.training_job(thorough=True).run())
        return engine.state
