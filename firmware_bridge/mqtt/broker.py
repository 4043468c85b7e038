"""An embedded broker, for a first run with nothing else installed."""

import asyncio
import logging
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from amqtt.broker import Broker
from amqtt.errors import BrokerError

from edge_ne.firmware_bridge.mqtt.address import Address
from edge_ne.trainer.core.errors import EdgeNeError

_LOOPBACK = "127.0.0.1"


def free_port() -> int:
    with socket.create_server((_LOOPBACK, 0)) as probe:
        return int(probe.getsockname()[1])


@contextmanager
def embedded_broker(port: int) -> Iterator[Address]:
    """Run amqtt on loopback, in a thread. It speaks MQTT 3.1.1 and keeps nothing on disk."""
    for name in ("amqtt", "transitions"):
        logging.getLogger(name).setLevel(logging.CRITICAL)

    async def start() -> Broker:
        broker = Broker(
            {
                "listeners": {"default": {"type": "tcp", "bind": f"{_LOOPBACK}:{port}"}},
                "plugins": {"amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}},
            }
        )
        await broker.start()
        return broker

    async def stop(broker: Broker) -> None:
        await asyncio.wait([asyncio.ensure_future(broker.shutdown())], timeout=2)
        if stragglers := asyncio.all_tasks() - {asyncio.current_task()}:
            for task in stragglers:
                task.cancel()
            await asyncio.wait(stragglers, timeout=1)

    loop = asyncio.new_event_loop()
    loop.set_exception_handler(lambda _loop, _context: None)  # amqtt reports each client that hangs up.
    thread = threading.Thread(target=loop.run_forever, name="broker", daemon=True)
    thread.start()
    try:
        try:
            broker = asyncio.run_coroutine_threadsafe(start(), loop).result()
        except BrokerError as error:
            raise EdgeNeError(
                f"the embedded broker cannot listen on port {port} ({error.__cause__}): if a broker already "
                f"runs there, pass --broker mqtt://{_LOOPBACK}:{port}; otherwise choose another --port"
            ) from None
        try:
            yield Address(_LOOPBACK, port, protocol="3.1.1")
        finally:
            asyncio.run_coroutine_threadsafe(stop(broker), loop).result()
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()
