"""An embedded broker, for a first run with nothing else installed."""

import asyncio
import logging
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from amqtt.adapters import ReaderAdapter
from amqtt.broker import Broker
from amqtt.errors import BrokerError, MQTTError

from edge_ne.firmware_bridge.mqtt.address import Address
from edge_ne.trainer.core.errors import EdgeNeError

_LOOPBACK = "127.0.0.1"
_SHORTEST_CONNECT = 12  # bytes, which hold the protocol's name and level
_NOT_MQTT_5 = bytes([0x20, 3, 0, 0x84, 0])  # CONNACK: unsupported protocol version
_FIRST_WITHIN, _SETTLING = 10, 0.01  # seconds

log = logging.getLogger(__name__)


def free_port() -> int:
    with socket.create_server((_LOOPBACK, 0)) as probe:
        return int(probe.getsockname()[1])


class _Unread(ReaderAdapter):  # type: ignore[misc]
    """A stream whose first bytes have been looked at."""

    def __init__(self, start: bytes, rest: ReaderAdapter) -> None:
        self._start, self._rest = start, rest

    async def read(self, n: int = -1) -> bytes:
        data, self._start = (self._start, b"") if n < 0 else (self._start[:n], self._start[n:])
        return data if len(data) == n else data + await self._rest.read(n if n < 0 else n - len(data))

    def feed_eof(self) -> None:
        self._rest.feed_eof()


class _MendedBroker(Broker):  # type: ignore[misc]
    """amqtt 0.12, without the ways in which it loses a short-lived publisher's messages."""

    def __init__(self, first: str | None, config: dict[str, Any]) -> None:
        super().__init__(config)
        self._first, self._is_heard = first, asyncio.Event()

    async def _initialize_client_session(self, reader: Any, writer: Any, *peer: Any) -> Any:
        """amqtt takes an MQTT 5 CONNECT's properties for a long client id, and waits for the rest of it."""
        try:
            start = await reader.read(_SHORTEST_CONNECT)
        except (asyncio.IncompleteReadError, ConnectionError) as error:
            raise MQTTError(error) from None
        if b"\x00\x04MQTT\x05" in start:
            log.warning(
                "the embedded broker turned away an MQTT 5 client: it speaks 3.1.1, and mosquitto both"
            )
            writer.write(_NOT_MQTT_5)
            await writer.close()
            raise MQTTError("MQTT 5")
        return await super()._initialize_client_session(_Unread(start, reader), writer, *peer)

    async def _handle_client_session(self, reader: Any, writer: Any, session: Any, *rest: Any) -> None:
        if self._first not in (None, session.client_id):
            with suppress(asyncio.TimeoutError):
                await asyncio.wait_for(self._is_heard.wait(), _FIRST_WITHIN)
        await super()._handle_client_session(reader, writer, session, *rest)

    async def _handle_subscription(self, session: Any, *rest: Any) -> None:
        await super()._handle_subscription(session, *rest)
        if session.client_id == self._first:
            self._is_heard.set()

    async def _publish_retained_messages_for_subscription(self, subscription: Any, session: Any) -> None:
        """amqtt sends these for anyone's subscription. Left unread, they reset a publisher's socket."""
        if any(
            each.client_id == session.client_id for each, _ in self._subscriptions.get(subscription[0], ())
        ):
            await super()._publish_retained_messages_for_subscription(subscription, session)

    async def _client_message_loop(self, session: Any, handler: Any) -> None:
        """amqtt sees a client leave before it has passed on what the client sent last, and drops that."""
        wait_disconnect = handler.wait_disconnect

        async def leave_last() -> Any:
            result = await wait_disconnect()
            await asyncio.sleep(_SETTLING)
            while not session.delivered_message_queue.empty():
                await asyncio.sleep(_SETTLING)
            return result

        handler.wait_disconnect = leave_last
        await super()._client_message_loop(session, handler)


@contextmanager
def embedded_broker(port: int, first: str | None = None) -> Iterator[Address]:
    """Run amqtt on loopback, in a thread. It speaks MQTT 3.1.1 and keeps nothing on disk.

    Args:
        first: The id of a client whose subscription the others wait for.
    """
    for name in ("amqtt", "transitions"):
        logging.getLogger(name).setLevel(logging.CRITICAL)

    async def start() -> Broker:
        broker = _MendedBroker(
            first,
            {
                "listeners": {"default": {"type": "tcp", "bind": f"{_LOOPBACK}:{port}"}},
                "plugins": {"amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}},
            },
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
