"""A connection to a broker, driven from the caller's own thread.

paho's background thread is not used: an error there would leave a client that looks connected and
hears nothing, and acknowledgements have to wait for the caller's commit anyway.
"""

import logging
import select
import socket
import ssl
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

from paho.mqtt.client import Client, ConnectFlags, MQTTv5, MQTTv311
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from edge_ne.firmware_bridge.mqtt.address import Address
from edge_ne.firmware_bridge.mqtt.packets import Delivery, SturdyClient
from edge_ne.firmware_bridge.mqtt.retries import Retries
from edge_ne.firmware_bridge.mqtt.subscriptions import Subscriptions
from edge_ne.firmware_bridge.mqtt.terms import LARGEST_PACKET, RefusedError, Terms, distrust, refusal
from edge_ne.trainer.core.errors import EdgeNeError

__all__ = ["Connection", "Delivery", "RefusedError"]

KEEPALIVE = 15
LARGEST_BATCH = 1000

_SESSION_EXPIRY = 30 * 86_400
_LARGEST_BATCH_BYTES = 512 << 10
_MOST_UNSENT = 5000
_HANDSHAKE_SECONDS = 10
_HEADER_BYTES = 16  # of a PUBLISH, beside its topic and properties
_ALWAYS_FITS = 2000  # bytes
_MOST_REFUSALS = 20  # topics

log = logging.getLogger(__name__)


class _Sent(NamedTuple):
    topic: str
    size: int
    on_verdict: Callable[[bool], None] | None


class Connection:
    """Subscribes at QoS 1, and acknowledges only when told to. Nothing moves unless it is polled.

    Args:
        session: A client id, under which the broker keeps messages while the connection is away.
        will: A topic, and the payload that the broker retains on it if the connection dies.

    Attributes:
        connections: How many times it has connected. Callers notice a reconnection by it.
        resumed: Whether the broker still had the session at the last connection.
        failure: Why the last try to connect failed, if it did.
        refusals: By topic, why the last message on it was not taken.
    """

    subscriptions: Subscriptions

    def __init__(
        self,
        address: Address,
        filters: Sequence[str] = (),
        *,
        session: str | None = None,
        will: tuple[str, bytes] | None = None,
    ) -> None:
        self.address, self.filters, self.will = address, list(filters), will
        self.connected = self.resumed = False
        self.connections = 0
        self.terms, self.retries = Terms(), Retries()
        self.failure: EdgeNeError | None = None
        self.refusals: dict[str, str] = {}
        self._session = session
        self._protocol = address.protocol
        self._client: SturdyClient | None = None
        self._inbox: list[Delivery] = []
        self._inbox_bytes = 0
        self._verdict: ReasonCode | None = None
        self._unconfirmed: dict[int, _Sent] = {}
        self._unanswered = 0  # The largest packet since the broker last said anything.
        self._largest_guessed = LARGEST_PACKET

    def __enter__(self) -> "Connection":
        self.connect()
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def unconfirmed(self) -> int:
        """Publications on this connection that the broker has not yet answered."""
        return len(self._unconfirmed)

    def room(self, topic: str) -> int:
        """The most bytes of payload that the broker takes on a topic."""
        return min(self.terms.largest, self._largest_guessed) - len(topic.encode()) - _HEADER_BYTES

    def connect(self) -> None:
        """Connect and subscribe, or raise with the reason."""
        for protocol, terms in self._attempts():
            self.terms = terms
            self._handshake(protocol)
            while self._verdict is not None and terms.give_way(self._verdict):
                self._handshake(protocol)
            # A broker that predates MQTT 5 either says so or hangs up.
            if self._verdict is not None and self._verdict != "Unsupported protocol version":
                break
        if self._verdict is None or self._client is None:
            raise EdgeNeError(f"{self.address} did not answer as an MQTT broker: check the port, and TLS")
        if self._verdict.is_failure:
            raise refusal(self.address, self._verdict)
        self._protocol = protocol
        self._subscribe(self._client)
        self.connected, self.failure = True, None
        self.connections += 1
        self.retries.connected()

    def take_over(self, filters: Sequence[str]) -> None:
        """Want these filters from now on. If it is connected, what has come meanwhile is a backlog."""
        is_same, self.filters = list(filters) == self.filters, list(filters)
        if self.connected and self._client:
            self.resumed = True
            self.subscriptions = self.subscriptions if is_same else Subscriptions(self._client, self.filters)

    def poll(self, timeout: float) -> list[Delivery]:
        """Send what is queued and take what has come, waiting up to `timeout`. Reconnects when need be."""
        if self.connected:
            self.subscriptions.tick()
            self._pump(0 if self._inbox else timeout)
        else:
            self._reconnect(timeout)
        deliveries, self._inbox, self._inbox_bytes = self._inbox, [], 0
        return deliveries

    def acknowledge(self, deliveries: Sequence[Delivery]) -> None:
        """Acknowledge all that the last poll gave, before polling again."""
        if deliveries and self.connected and self._client:
            with _corked(self._client.socket()):
                for delivery in deliveries:
                    self._client.ack(delivery.packet_id, delivery.qos)

    def publish(
        self,
        topic: str,
        payload: bytes,
        *,
        qos: int = 1,
        retain: bool = False,
        correlation: bytes | None = None,
        on_verdict: Callable[[bool], None] | None = None,
    ) -> bool:
        """Queue a message, unless it is too large, the connection is down or too much is waiting.

        `on_verdict` is told whether the broker took it. A lost connection drops the queue, and tells nobody.
        """
        if not self.connected or not self._client or len(self._unconfirmed) >= _MOST_UNSENT:
            return False
        properties, size = None, len(payload)
        if correlation is not None:
            properties = Properties(PacketTypes.PUBLISH)  # type: ignore[no-untyped-call]
            properties.CorrelationData, size = correlation, size + len(correlation) + 3
        if size > self.room(topic):
            self._note_verdict(topic, f"{size:,} bytes is more than the {self.room(topic):,} that it takes")
            return False
        qos, self._unanswered = min(qos, self.terms.qos), max(self._unanswered, size)
        sent = self._client.publish(topic, payload, qos, retain and self.terms.retains, properties)
        if qos or not (sent.rc or sent.is_published()):
            self._unconfirmed[sent.mid] = _Sent(topic, size, on_verdict)
        elif on_verdict and not sent.rc:  # Nothing more will be heard of it.
            on_verdict(True)
        return True

    def unsubscribe(self, filters: Sequence[str]) -> None:
        if self._client and filters:
            self._client.unsubscribe(list(filters))

    def flush(self, timeout: float, leaving: int = 0) -> bool:
        """Wait until the broker has answered all but `leaving` publications, and say whether it has."""
        deadline = time.monotonic() + timeout
        while self.connected and self.unconfirmed > leaving and time.monotonic() < deadline:
            self._pump(0.1)
        return self.connected and self.unconfirmed <= leaving

    def close(self) -> None:
        """Leave cleanly, so that the broker sends no will."""
        if self._client and self.flush(2):
            self._client.disconnect()
            self._client.loop_write()
        self._hang_up()

    def _attempts(self) -> Iterator[tuple[str, Terms]]:
        yield from (
            (protocol, Terms()) for protocol in ([self._protocol] if self._protocol else ["5", "3.1.1"])
        )
        if self.will and self._protocol != "5":  # Under 3.1.1 a broker can refuse a will only by hanging up.
            yield "3.1.1", Terms(retains=False)

    def _reconnect(self, timeout: float) -> None:
        if not self.retries.is_due:
            time.sleep(timeout)
            return
        try:
            self.connect()
        except EdgeNeError as error:
            if isinstance(error, RefusedError) and not self.connections:
                raise
            if not self.failure:
                log.warning("%s; trying again until it answers", error)
            self.failure = error
            self.retries.failed()

    def _handshake(self, protocol: str) -> None:
        self._hang_up()
        self._inbox, self._verdict, self._unconfirmed = [], None, {}
        self._client = client = self._new_client(protocol)
        extras: dict[str, Any] = {}
        if protocol == "5":
            properties = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
            # mosquitto drops what is neither in flight nor in its short queue, so keep much in flight.
            properties.ReceiveMaximum = 65_535
            properties.SessionExpiryInterval = _SESSION_EXPIRY if self._session else 0
            extras = {"clean_start": not self._session, "properties": properties}
        try:
            client.connect(self.address.host, self.address.port, KEEPALIVE, **extras)
        except ssl.SSLCertVerificationError as error:
            raise distrust(self.address, error) from None
        except (OSError, UnicodeError) as error:
            raise EdgeNeError(f"cannot reach the broker at {self.address}: {error}") from None
        if isinstance(connection := client.socket(), socket.socket):
            # Otherwise a small packet can wait 40 ms behind an acknowledgement.
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        deadline = time.monotonic() + _HANDSHAKE_SECONDS
        while self._verdict is None and client.socket() and time.monotonic() < deadline:
            self._pump(0.1)

    def _subscribe(self, client: SturdyClient) -> None:
        client.obey(self.terms.in_flight, self.terms.keepalive)
        self.subscriptions = Subscriptions(client, self.filters)
        deadline = time.monotonic() + _HANDSHAKE_SECONDS
        # The confirmation may wait behind a long backlog, which shows as well that messages come.
        while not self.subscriptions.is_settled and not self._inbox:
            if not client.socket() or time.monotonic() > deadline:
                raise EdgeNeError(f"{self.address} did not confirm the subscription: see its log")
            self._pump(0.1)

    def _new_client(self, protocol: str) -> SturdyClient:
        client = SturdyClient(
            CallbackAPIVersion.VERSION2,
            client_id=self._session or "",
            clean_session=None if protocol == "5" else not self._session,
            protocol=MQTTv5 if protocol == "5" else MQTTv311,
            reconnect_on_failure=False,
            manual_ack=True,
        )
        if self.address.username:
            client.username_pw_set(self.address.username, self.address.password)
        if self.address.tls:
            client.tls_set_context(self.address.tls)
        if self.will:
            client.will_set(*self.will, qos=self.terms.qos, retain=self.terms.retains)
        client.on_connect, client.on_subscribe = self._on_connect, self._on_subscribe
        client.deliver, client.on_publish = self._on_message, self._on_publish
        return client

    def _hang_up(self) -> None:
        self.connected = False
        if self._client and (connection := self._client.socket()):
            connection.close()
        self._client = None

    def _pump(self, timeout: float) -> None:
        client = self._client
        if client and (connection := client.socket()):
            decrypted = isinstance(connection, ssl.SSLSocket) and connection.pending()
            writing = [connection] if client.want_write() else []
            select.select([connection], writing, [], 0 if decrypted else timeout)
            progress = None
            while progress != (progress := (len(self._inbox), len(self._unconfirmed))):
                client.loop_read()
                if len(self._inbox) >= LARGEST_BATCH or self._inbox_bytes >= _LARGEST_BATCH_BYTES:
                    break
            client.loop_write()
            client.loop_misc()
        if self.connected and not (client and client.socket()):
            self._lose()

    def _lose(self) -> None:
        """Under 3.1.1 a broker cannot state its largest packet, and only hangs up on a larger one."""
        log.warning("lost the connection to %s", self.address)
        self.connected = False
        self.retries.lost()
        suspect = max([self._unanswered, *(each.size for each in self._unconfirmed.values())])
        if not self.retries.quick_losses:
            self._largest_guessed = LARGEST_PACKET
        elif self._protocol != "5" and self.retries.quick_losses > 1 and suspect > _ALWAYS_FITS:
            self._largest_guessed, self.retries.quick_losses = max(suspect // 2, _ALWAYS_FITS), 1
        self._unanswered = 0

    def _note_verdict(self, topic: str, cause: str | None) -> None:
        if cause is None:
            self.refusals.pop(topic, None)
        elif len(self.refusals) < _MOST_REFUSALS or topic in self.refusals:
            self.refusals[topic] = cause

    def _on_connect(
        self, client: Client, _data: Any, flags: ConnectFlags, verdict: ReasonCode, stated: Properties | None
    ) -> None:
        self._verdict, self.resumed = verdict, flags.session_present
        if stated and client.protocol == MQTTv5 and not verdict.is_failure:
            self.terms.take(stated)

    def _on_subscribe(
        self, _client: Client, _data: Any, mid: int, verdicts: list[ReasonCode], _: Any
    ) -> None:
        self.subscriptions.answered(mid, verdicts)

    def _on_publish(self, _client: Client, _data: Any, mid: int, verdict: ReasonCode, _: Any) -> None:
        if sent := self._unconfirmed.pop(mid, None):
            self._note_verdict(sent.topic, str(verdict) if verdict.is_failure else None)
            if verdict.is_failure and verdict.getName() == "Packet too large":
                self._largest_guessed = max(sent.size // 2, _ALWAYS_FITS)
            if sent.on_verdict:
                sent.on_verdict(not verdict.is_failure)

    def _on_message(self, delivery: Delivery) -> None:
        self._inbox.append(delivery)
        self._inbox_bytes += len(delivery.message.payload)
        self._unanswered = 0


@contextmanager
def _corked(connection: object) -> Iterator[None]:
    """Let many small writes leave as one packet, which spares both ends a wake-up for each."""
    if not isinstance(connection, socket.socket) or not hasattr(socket, "TCP_CORK"):
        yield
        return
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_CORK, 1)
    yield
    with suppress(OSError):  # A write may have found it dead, and closed it.
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_CORK, 0)
