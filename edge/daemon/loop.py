"""The serving loop: read what has come, learn it, commit, and only then acknowledge and publish."""

import logging
import time
from collections.abc import Callable
from concurrent.futures import Future
from queue import SimpleQueue
from typing import Any, TypeVar

import msgspec

from edge_ne.edge.daemon.outbox import Outbox
from edge_ne.edge.daemon.service import Service
from edge_ne.edge.daemon.watermark import Hearing
from edge_ne.edge.daemon.worker import Worker
from edge_ne.edge.engine.engine import Pipeline
from edge_ne.edge.storage.corrections import apply_pending
from edge_ne.edge.storage.recorder import Recorder
from edge_ne.edge.storage.store import Store
from edge_ne.firmware_bridge.instants import CLOCK_IS_SET
from edge_ne.firmware_bridge.messages import Message
from edge_ne.firmware_bridge.mqtt.address import device_topic
from edge_ne.firmware_bridge.mqtt.link import Delivery, Link
from edge_ne.firmware_bridge.topics import widest
from edge_ne.firmware_bridge.translate.translator import Translator

_T = TypeVar("_T")
_CHORES_EVERY = 0.25
_BUSY_ABOVE = 500  # messages a second
_REJECTIONS_LOGGED_A_MINUTE = 60

log = logging.getLogger(__name__)


class Daemon:
    """One thread owns the state, the store and the link. Other threads reach them through `call`.

    Attributes:
        stopping: Set it, from any thread or a signal handler, to end `run`.
        revision: Rises whenever the rules may have changed.
    """

    def __init__(
        self, device: str, store: Store, pipeline: Pipeline, translator: Translator, link: Link
    ) -> None:
        self.device, self.store, self.pipeline, self.link = device, store, pipeline, link
        self.state, self.config = pipeline.state, pipeline.config
        self.outbox = Outbox(store, link, self.topic("alerts"))
        self.worker = Worker(pipeline)
        self.services: list[Service] = []
        self.stopping = False
        self.revision = 0
        self._translator = translator
        self._sync_topic = self.topic("sync")
        self._hearing = Hearing(self.state, link, self._sync_topic)
        self._handlers: dict[str, Service] = {}
        self._calls: SimpleQueue[tuple[Callable[[], Any], Future[Any]]] = SimpleQueue()
        self._recorder = Recorder(store, pipeline)
        self._connection = self._handled = self._rejections_logged = self._rejection_minute = 0
        self._last_chores = 0.0

    def topic(self, leaf: str) -> str:
        return device_topic(self.device, leaf)

    def call(self, function: Callable[[], _T], timeout: float = 10) -> _T:
        """From another thread, run a function on the daemon's and wait for its result."""
        future: Future[_T] = Future()
        self._calls.put((function, future))
        return future.result(timeout)

    def reject(self, topic: str, cause: str) -> None:
        """Count and log a bad message."""
        self.state.rejected += 1
        if (minute := int(time.monotonic() // 60)) != self._rejection_minute:
            self._rejection_minute, self._rejections_logged = minute, 0
        self._rejections_logged += 1
        if self._rejections_logged <= _REJECTIONS_LOGGED_A_MINUTE:
            more = "; more this minute are only counted" * (
                self._rejections_logged == _REJECTIONS_LOGGED_A_MINUTE
            )
            log.warning("rejected a message on %r: %s%s", topic[:200], cause, more)

    def rules_changed(self) -> None:
        self._recorder.findings_changed = True
        self.revision += 1

    def run(self) -> None:
        """Serve until `stopping` is set. On an error nothing more is acknowledged, and the will is sent."""
        self._handlers = {topic: service for service in self.services for topic in service.topics}
        self.link.filters = widest([*self._translator.filters, *self._handlers, self._sync_topic])
        try:
            self.store.checkpoint(self.state)
            while not self.stopping:
                self._step()
            if self.link.connected:
                self.state.heard = time.time()
            self.store.checkpoint(self.state)
            self.link.flush(2)
            self.outbox.send()
        finally:
            self.worker.close()
            for service in self.services:
                service.close()
        self.link.close()

    def _step(self) -> None:
        deliveries = self.link.poll(max(self._last_chores + _CHORES_EVERY - time.monotonic(), 0))
        now = time.time()
        if self._hearing.clock_jumped(now):
            self.pipeline.watcher.abandon()
            self._recorder.findings_changed = True
        self._follow_link(now)
        for event in self._translator.due(deliveries[0].message.arrival if deliveries else now):
            self._recorder.accept(event, now)
        for delivery in deliveries:
            self._route(delivery)
        if deliveries:
            self.state.heard = now
        self.pipeline.watcher.advance(self._hearing.caught_up)
        self.commit()
        self.link.acknowledge(deliveries)
        self.outbox.send()
        while not self._calls.empty():
            _settle(*self._calls.get())
        self._handled += len(deliveries)
        if time.monotonic() - self._last_chores >= _CHORES_EVERY:
            self._chores(now)

    def _follow_link(self, now: float) -> None:
        link = self.link
        if self._connection and (not link.connected or link.connections != self._connection):
            self._connection, self._recorder.findings_changed = 0, True
            self._hearing.lost()
        if link.connected and not self._connection:
            self._connection, self._recorder.findings_changed = link.connections, True
            log.info("listening to %s on %s", ", ".join(self._translator.filters), link.address)
            link.unsubscribe([old for old in self.state.site.filters if old not in link.filters])
            self.state.site.filters = link.filters
            self._hearing.regained(now)
            for service in self.services:
                service.connected()

    def _route(self, delivery: Delivery) -> None:
        topic = delivery.message.topic
        if topic == self._sync_topic:
            self._hearing.echo(delivery.message.payload)
        elif topic in self._handlers:
            self._handlers[topic].handle(delivery)
        else:
            self._read(delivery.message)

    def _read(self, message: Message) -> None:
        reading = self._translator.translate(message)
        for source, online in reading.availability:
            self._recorder.findings_changed |= self.pipeline.set_available(source, online, message.arrival)
        timed = not self._hearing.in_backlog and message.arrival > CLOCK_IS_SET
        for event in reading.events:
            self._recorder.accept(event, message.arrival, timed=timed)
        for cause in reading.rejected:
            self.reject(message.topic, cause)

    def commit(self) -> None:
        """Put all that has happened on disk in one transaction, then publish what came of it."""
        output, last_values = self.pipeline.take(), self._translator.take_changes()
        if not (self._recorder.pending or output.changes or output.alerts or last_values):
            return
        with self.store.transaction():
            self._recorder.write(output)
            self.store.change("last_values", last_values)
            self.outbox.add(output.alerts)
        for expectation in output.expected:
            self.link.publish(self.topic("expected"), msgspec.json.encode(expectation.published()), qos=0)
        for alert in output.alerts:
            log.info("%s: %s", alert.kind, alert.message)
            for service in self.services:
                service.alerted(alert)

    def _chores(self, now: float) -> None:
        self._last_chores = time.monotonic()
        self.worker.busy, self._handled = self._handled > _BUSY_ABOVE * _CHORES_EVERY, 0
        self._hearing.tick(now, wanted=self.pipeline.watcher.is_due(now))
        if commands := apply_pending(self.store, self.state):
            if any(command.action == "forget" for command in commands):
                self.pipeline.restart()
            self.pipeline.watch_rules()
            self.rules_changed()
        if self.worker.poll():
            self.rules_changed()
        self.commit()
        for service in self.services:
            service.tick()


def _settle(function: Callable[[], _T], future: Future[_T]) -> None:
    try:
        future.set_result(function())
    except Exception as error:  # noqa: BLE001 - it is raised again in the thread that asked
        future.set_exception(error)
