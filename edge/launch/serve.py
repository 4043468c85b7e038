"""Putting a daemon together."""

import gc
import re
import signal
import socket
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from edge_ne.edge.config import Config
from edge_ne.edge.daemon.loop import Daemon
from edge_ne.edge.engine.watch_books import gauges_of
from edge_ne.edge.services.fleet import Fleet
from edge_ne.edge.services.home_assistant import HomeAssistant
from edge_ne.edge.services.reporter import Reporter
from edge_ne.edge.storage.opening import start_engine
from edge_ne.edge.storage.store import Store
from edge_ne.firmware_bridge.mqtt.address import Address, device_topic
from edge_ne.firmware_bridge.mqtt.link import Link
from edge_ne.firmware_bridge.translate.translator import Translator

EMBEDDED_PORT = 1883


@contextmanager
def open_daemon(
    folder: Path,
    config: Config,
    topics: Sequence[str] = (),
    presets: Sequence[str] = (),
    port: int = EMBEDDED_PORT,
    levels: bool | None = None,
) -> Iterator[Daemon]:
    """A daemon that is ready to run, on the config's broker or else on an embedded one at `port`."""
    with ExitStack() as stack:
        address = Address.parse(config.broker) if config.broker else None
        store = stack.enter_context(Store(folder, write=True))
        device = (
            config.device or store.site().device or re.sub(r"[^A-Za-z0-9]+", "-", socket.gethostname())[:64]
        )
        device_topic(device, "status")
        session, state = f"edge-ne-{device}", store.open_state(config, device, mend=True)
        config = state.completing(config, written=False)
        last_values: dict[str, bytes] = store.rows("last_values", bytes)
        translator = Translator(
            config.source,
            topics=topics,
            presets=presets,
            zone=config.zone,
            memory=last_values,
            gauges=gauges_of(state.ledger),
            levels=levels,
        )
        engine = start_engine(state, config, store.models, threads=1)
        if address is None:
            from edge_ne.firmware_bridge.mqtt.broker import (
                embedded_broker,  # amqtt is large, and most sites do without it.
            )

            address = stack.enter_context(embedded_broker(port, first=session))
        daemon = Daemon(device, store, engine, translator, Link(address, session=session))
        daemon.services += [Reporter(daemon), Fleet(daemon)]
        if config.home_assistant:
            daemon.services.append(HomeAssistant(daemon))
        if config.http:
            from edge_ne.edge.services.web import (
                WebPage,  # Its server costs memory even when it is not started.
            )

            daemon.services.append(WebPage(daemon))
        yield daemon


def run_until_signalled(daemon: Daemon) -> None:
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: setattr(daemon, "stopping", True))
    # Each read of the socket gives up the interpreter's lock. By default a study could keep it for 5 ms.
    sys.setswitchinterval(0.0005)
    gc.freeze()  # What is loaded by now lives long, so the collector need not walk it again and again.
    daemon.run()
