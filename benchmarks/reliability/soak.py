"""A simulated year, and a flood of names: whether memory, disk and time stay flat."""

import os
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec

from edge_ne.benchmarks.plant import plant
from edge_ne.benchmarks.rig import ROOMY, Mosquitto, Serve, Usage, until
from edge_ne.edge.config import Config
from edge_ne.edge.engine.player import Player
from edge_ne.edge.storage.opening import start_engine
from edge_ne.edge.storage.recorder import Recorder
from edge_ne.edge.storage.store import Store
from edge_ne.firmware_bridge.mqtt.connection import Connection
from edge_ne.firmware_bridge.mqtt.replay import replay
from edge_ne.trainer.core.events import Event
from edge_ne.trainer.core.timetext import DAY

MONTHS = 12

_TYPES = 100
_DAYS_A_MONTH = 30
_START = 1_704_067_200
_EVENTS_A_COMMIT = 1000


class Month(msgspec.Struct):
    """`cpu_us` is for each event of that month, discovery and commits included."""

    month: int
    events: int
    rules: int
    resident_mb: float
    disk_mb: float
    cpu_us: float


class Flood(msgspec.Struct):
    names: int
    types_left: int
    rules_before: int
    rules_kept: int
    peak_resident_mb: float
    disk_mb: float


def simulated_year(events: int, on_month: Callable[[int], None] = lambda month: None) -> list[Month]:
    """The engine and its store, in event time."""
    config, months = Config(), []
    interval = max(MONTHS * _DAYS_A_MONTH * DAY * _TYPES / events, 60)
    with TemporaryDirectory() as scratch, Store(Path(scratch), write=True) as store:
        state = store.open_state(config)
        engine = start_engine(state, config, threads=1)
        player, recorder = Player(engine), Recorder(store, engine)
        for month in range(MONTHS):
            on_month(month)
            before, spent = state.knowledge.events, 0.0
            for day in range(month * _DAYS_A_MONTH, (month + 1) * _DAYS_A_MONTH):
                today = plant(_TYPES, _START + day * DAY, DAY, interval, seed=day)
                started = time.process_time()
                _live_through(today, player, recorder)
                spent += time.process_time() - started
            total, resident = state.knowledge.events, Usage.of(os.getpid()).resident / 1e6
            cpu = 1e6 * spent / (total - before)
            months.append(Month(month + 1, total, len(state.rules), resident, _megabytes(store.folder), cpu))
    return months


def _live_through(events: list[Event], player: Player, recorder: Recorder) -> None:
    for start in range(0, len(events), _EVENTS_A_COMMIT):
        for event in events[start : start + _EVENTS_A_COMMIT]:
            player.feed(event, event.time or 0)
        recorder.write(player.engine.take())


def flood(names: int) -> Flood:
    """A real daemon learns some rules, and then hears this many names once each."""
    with TemporaryDirectory() as scratch, ExitStack() as stack:
        broker = Mosquitto(Path(scratch), ROOMY)
        stack.callback(broker.kill)
        daemon = Serve(Path(scratch, "dev"), "--broker", broker.url).start()
        stack.callback(daemon.kill)
        store = stack.enter_context(Store(daemon.state))
        history = plant(_TYPES, _START, DAY)
        with Connection(broker.address) as connection:
            replay(connection, "events/plant", history)
        until(lambda: daemon.events == len(history) and len(store.rules()) >= _TYPES // 10, 120)
        before = {rule.id for rule in store.rules()}
        with Connection(broker.address) as connection:
            replay(connection, "events/flood", (Event(f"stranger/{number}/seen") for number in range(names)))
        until(lambda: daemon.events == len(history) + names, 1200)
        kept = before & {rule.id for rule in store.rules()}
        peak = daemon.usage.peak_resident / 1e6
        return Flood(names, store.totals().types, len(before), len(kept), peak, _megabytes(daemon.state))


def _megabytes(folder: Path) -> float:
    return sum(file.stat().st_size for file in folder.rglob("*")) / 1e6
