"""Killing the daemon and restarting the broker under load, then checking every event, alert and incident.

The site is frozen, so each new name must raise exactly one `novel` alert, whenever it gets through.
"""

import random
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event as Signal

import msgspec
import numpy as np

from edge_ne.benchmarks.rig import ROOMY, Mosquitto, Nats, Serve, until
from edge_ne.edge.notify.incidents import ALERTS_AN_HOUR, Incident
from edge_ne.edge.storage.store import read_state
from edge_ne.edge.watches.alert import Alert
from edge_ne.firmware_bridge.mqtt.address import Address
from edge_ne.firmware_bridge.mqtt.connection import Connection
from edge_ne.monitor import Monitor
from edge_ne.trainer.core.events import Event
from edge_ne.trainer.core.settings import Settings
from edge_ne.trainer.core.timetext import HOUR
from edge_ne.trainer.memory.knowledge import Knowledge

_TYPES = 20
_START = 1_600_000_000
_BATCH = 20
_PAUSE = 0.05
_NOVEL_A_SECOND = 1  # And never so many that an incident would only count them.
_MOST_EVENTS = 1_000_000
_KILLED_WHILE_STARTING = 0.2


class Faults(msgspec.Struct):
    """
    Attributes:
        mosquitto: The broker's version, and its name if it is another.
        vector_error: The largest difference from a clean run's sums, over the types with own times.
        alerts_doubled: Faults that were told under two ids.
        copies: Alerts and incidents that the daemon sent again. What the broker itself resends is left out.
        incidents_wrong: Those that never came, or whose last count is not that of their alerts.
    """

    mosquitto: str
    kills: int
    broker_restarts: int
    published: int
    lost: int
    doubled: int
    vector_error: float
    alerts: int
    alerts_lost: int
    alerts_doubled: int
    copies: int
    incidents: int
    incidents_wrong: int

    @property
    def passed(self) -> bool:
        wrong = self.lost, self.doubled, self.alerts_lost, self.alerts_doubled, self.incidents_wrong
        return not any(wrong) and not self.copies and self.vector_error < 1e-3


class _Listener:
    """A subscriber with a session, which keeps the alerts, and each incident's highest count."""

    def __init__(self, address: Address) -> None:
        self.connection = Connection(
            address, ["edge-ne/dev/alerts", "edge-ne/dev/incidents"], session="faults"
        )
        self.alerts: list[Alert] = []
        self.counts: dict[str | None, int] = {}
        self.copies = 0
        self._heard: set[str] = set()

    def listen(self, done: Signal) -> None:
        while not done.is_set():
            deliveries = self.connection.poll(0.1)
            for delivery in deliveries:
                told: Alert | Incident
                if delivery.message.topic.endswith("alerts"):
                    self.alerts.append(told := msgspec.json.decode(delivery.message.payload, type=Alert))
                else:
                    told = msgspec.json.decode(delivery.message.payload, type=Incident)
                    self.counts[told.id] = max(told.alerts, self.counts.get(told.id, 0))
                self.copies += repr(told) in self._heard and not delivery.is_resent
                self._heard.add(repr(told))
            self.connection.acknowledge(deliveries)

    @property
    def incidents_wrong(self) -> int:
        named = Counter({alert.id: alert.incident for alert in list(self.alerts)}.values())
        return sum(self.counts.get(id_) != named[id_] for id_ in {*named, *self.counts})


def run_faults(
    kills: int,
    restarts: int,
    seed: int = 1,
    on_fault: Callable[[int], None] = lambda done: None,
    *,
    nats: bool = False,
) -> Faults:
    """Half of the events carry a time, and half only an id. The broker is restarted cleanly."""
    chance = random.Random(seed)
    faults = ["kill"] * kills + ["restart"] * restarts
    chance.shuffle(faults)
    with TemporaryDirectory() as scratch, ExitStack() as stack:
        broker = Nats(Path(scratch)) if nats else Mosquitto(Path(scratch), ROOMY)
        stack.callback(broker.kill)
        known, listener = _freeze(Path(scratch, "dev")), _Listener(broker.address)
        stack.enter_context(listener.connection)
        daemon = Serve(Path(scratch, "dev"), "--broker", broker.url).start()
        stack.callback(daemon.kill)
        enough, done, threads = Signal(), Signal(), stack.enter_context(ThreadPoolExecutor(2))
        publishing, listening = (
            threads.submit(_publish, broker.address, seed, enough),
            threads.submit(listener.listen, done),
        )
        stack.callback(enough.set)
        stack.callback(done.set)
        for count, fault in enumerate(faults):
            on_fault(count)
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
        events = known + publishing.result()
        novel = {event.name for event in events if event.name.startswith("novel/")}
        with suppress(TimeoutError):  # Whatever is missing by then is reported as lost.
            while (stored := daemon.events) < len(events):  # A long backlog is no loss while it shrinks.
                until(lambda: daemon.events > stored)
            until(lambda: novel <= {each.head for each in listener.alerts} and not listener.incidents_wrong)
        done.set()
        listening.result()
        told = Counter({alert.id: alert.head for alert in listener.alerts}.values())
        return Faults(
            f"nats-server {broker.version}" if nats else broker.version,
            *(kills, restarts, len(events) - len(known)),
            *_compare(known, events[len(known) :], read_state(daemon.state).knowledge),
            alerts=len(novel),
            alerts_lost=len(novel - told.keys()),
            alerts_doubled=told.total() - len(novel & told.keys()),
            copies=listener.copies,
            incidents=len(listener.counts),
            incidents_wrong=listener.incidents_wrong,
        )


def _freeze(folder: Path) -> list[Event]:
    """Make a frozen state that knows each ordinary type, and give the events that it has."""
    names = [f"{kind}/{number}" for kind in ("timed", "labelled") for number in range(_TYPES)]
    events, monitor = [Event(name, _START - 1) for name in names], Monitor(provider="numpy")
    monitor.learn_many((event.name, event.time) for event in events)
    monitor.freeze()
    monitor.save(folder)
    return events


def _publish(address: Address, seed: int, enough: Signal) -> list[Event]:
    """Publish until told to stop. A batch that the broker did not confirm is sent again, as QoS 1 asks."""
    chance, began, novel = random.Random(seed), time.monotonic(), 0
    events: list[Event] = []
    with Connection(address) as connection:
        while not enough.wait(_PAUSE) and len(events) < _MOST_EVENTS:
            batch = [
                Event(f"timed/{chance.randrange(_TYPES)}", _START + number)
                if number % 2
                else Event(f"labelled/{chance.randrange(_TYPES)}", id=str(number))
                for number in range(len(events), len(events) + _BATCH)
            ]
            elapsed = time.monotonic() - began
            if novel < min(_NOVEL_A_SECOND * elapsed, ALERTS_AN_HOUR * (0.45 + 0.5 * elapsed / HOUR)):
                novel += 1
                batch.append(Event(f"novel/{novel}", round(time.time(), 3)))

            def confirmed(batch: list[Event] = batch) -> bool:
                connection.poll(0)
                payloads = (msgspec.json.encode({"event": e.name, "time": e.time, "id": e.id}) for e in batch)
                return all(
                    connection.publish("events/load", payload) for payload in payloads
                ) and connection.flush(10)

            until(confirmed)
            events += batch
    return events


def _compare(known: list[Event], events: list[Event], served: Knowledge) -> tuple[int, int, float]:
    """The events lost, those doubled, and the error of the vectors."""
    clean = Knowledge(Settings())
    for origin in (known, events):  # A daemon goes on under an origin of its own.
        clean.fork()
        for event in origin:
            clean.learn(event)
    surplus = np.array([served.events_of(name) - clean.events_of(name) for name in clean.names()])
    timed = [name for name in clean.names() if name.startswith("timed/")]
    error = float(np.abs(served.table(timed).sums - clean.table(timed).sums).max())
    return int(-surplus[surplus < 0].sum()), int(surplus[surplus > 0].sum()), error
