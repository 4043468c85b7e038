"""Killing the daemon and restarting the broker under load, then checking every event."""

import random
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event as Signal

import msgspec
import numpy as np

from edge_ne.benchmarks.rig import ROOMY, Mosquitto, Serve, until
from edge_ne.edge.storage.store import read_state
from edge_ne.firmware_bridge.mqtt.link import Link
from edge_ne.trainer.core.events import Event
from edge_ne.trainer.core.settings import Settings
from edge_ne.trainer.memory.knowledge import Knowledge

_TYPES = 20
_START = 1_600_000_000
_BATCH = 20
_PAUSE = 0.02
_MOST_EVENTS = 1_000_000
_KILLED_WHILE_STARTING = 0.2


class Faults(msgspec.Struct):
    """`vector_error` is the largest difference from a clean run's sums, over the types with own times."""

    mosquitto: str
    kills: int
    broker_restarts: int
    published: int
    lost: int
    doubled: int
    vector_error: float

    @property
    def passed(self) -> bool:
        return not self.lost and not self.doubled and self.vector_error < 1e-3


def run_faults(
    kills: int, restarts: int, seed: int = 1, on_fault: Callable[[int], None] = lambda done: None
) -> Faults:
    """Half of the events carry a time, and half only an id. The broker is restarted cleanly."""
    chance = random.Random(seed)
    faults = ["kill"] * kills + ["restart"] * restarts
    chance.shuffle(faults)
    with TemporaryDirectory() as scratch, ExitStack() as stack:
        broker = Mosquitto(Path(scratch), ROOMY)
        stack.callback(broker.kill)
        daemon = Serve(Path(scratch, "dev"), "--broker", broker.url).start()
        stack.callback(daemon.kill)
        enough = Signal()
        publishing = stack.enter_context(ThreadPoolExecutor(1)).submit(_publish, broker, seed, enough)
        stack.callback(enough.set)
        for done, fault in enumerate(faults):
            on_fault(done)
            if chance.random() > _KILLED_WHILE_STARTING:
                daemon.wait_until_listening()
            time.sleep(chance.uniform(0, 1))
            if fault == "kill":
                daemon.kill()
                daemon.launch()
            else:
                broker.stop()
                time.sleep(chance.uniform(0, 0.5))
                broker.start()
        enough.set()
        events = publishing.result()
        with suppress(TimeoutError):  # Whatever is missing by then is reported as lost.
            until(lambda: "last" in read_state(daemon.state).knowledge, 120)
        return _compare(events, read_state(daemon.state).knowledge, broker.version, kills, restarts)


def _publish(broker: Mosquitto, seed: int, enough: Signal) -> list[Event]:
    """Publish until told to stop. A batch that the broker did not confirm is sent again, as QoS 1 asks."""
    chance = random.Random(seed)
    events: list[Event] = []
    with Link(broker.address) as link:
        while not events or events[-1].name != "last":
            batch = [
                Event(f"timed/{chance.randrange(_TYPES)}", _START + number)
                if number % 2
                else Event(f"labelled/{chance.randrange(_TYPES)}", id=str(number))
                for number in range(len(events), len(events) + _BATCH)
            ]
            if enough.wait(_PAUSE) or len(events) >= _MOST_EVENTS:
                batch.append(Event("last", _START))

            def confirmed(batch: list[Event] = batch) -> bool:
                link.poll(0)
                payloads = (msgspec.json.encode({"event": e.name, "time": e.time, "id": e.id}) for e in batch)
                return all(link.publish("events/load", payload) for payload in payloads) and link.flush(10)

            until(confirmed)
            events += batch
    return events


def _compare(events: list[Event], served: Knowledge, version: str, kills: int, restarts: int) -> Faults:
    clean = Knowledge(Settings())
    for event in events:
        clean.learn(event)
    surplus = np.array([served.events_of(name) - clean.events_of(name) for name in clean.names()])
    timed = [name for name in clean.names() if name.startswith("timed/")]
    error = float(np.abs(served.table(timed).sums - clean.table(timed).sums).max())
    lost, doubled = int(-surplus[surplus < 0].sum()), int(surplus[surplus > 0].sum())
    return Faults(version, kills, restarts, len(events), lost, doubled, error)
