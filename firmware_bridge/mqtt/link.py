"""A connection to a broker, driven from the caller's own thread.

paho's background thread is not used: an error there would leave a client that looks connected and
hears nothing, and acknowledgements have to wait for the caller's commit anyway.
"""

import logging
import select
import socket
import ssl
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

from paho.mqtt.client import Client, ConnectFlags, MQTTMessage, MQTTv5, MQTTv311
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from edge_ne.firmware_bridge.messages import Message
from edge_ne.firmware_bridge.mqtt.address import Address
from edge_ne.trainer.core.errors import EdgeNeError

KEEPALIVE = 15
LARGEST_BATCH = 1000

_SESSION_EXPIRY = 30 * 86_400
_LARGEST_BATCH_BYTES = 512 << 10
_MOST_UNSENT = 5000
_HANDSHAKE_SECONDS = 10
_LONGEST_RETRY_SECONDS = 5

log = logging.getLogger(__name__)


class RefusedError(EdgeNeError):
    """The broker was reached and said no, so trying again will not help."""


class Delivery(NamedTuple):
    """A message, with what is needed to acknowledge or answer it."""

    message: Message
    packet_id: int
    qos: int
    response_topic: str | None = None
    correlation: bytes | None = None


class Link:
    """Subscribes at QoS 1, and acknowledges only when told to. Nothing moves unless it is polled.

    Args:
        session: A client id, under which the broker keeps messages while the link is away.
        will: A topic, and the payload that the broker retains on it if the link dies.

    Attributes:
        connections: How many times it has connected. Callers notice a reconnection by it.
        resumed: Whether the broker still had the session at the last connection.
    """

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
        self._session = session
        self._protocol = address.protocol
        self._client: Client | None = None
        self._inbox: list[Delivery] = []
        self._inbox_bytes = 0
        self._verdict: ReasonCode | None = None
        self._subscribed = False
        self._unconfirmed = 0
        self._retry_at = self._retry_delay = 0.0

    def __enter__(self) -> "Link":
        self.connect()
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def unconfirmed(self) -> int:
        """Publications on this connection that the broker has not yet taken."""
        return self._unconfirmed

    def connect(self) -> None:
        """Connect and subscribe, or raise with the reason."""
        for protocol in [self._protocol] if self._protocol else ["5", "3.1.1"]:
            self._handshake(protocol)
            # A broker that predates MQTT 5 either says so or hangs up.
            if self._verdict is not None and self._verdict != "Unsupported protocol version":
                break
        if self._verdict is None:
            raise EdgeNeError(f"{self.address} did not answer as an MQTT broker: check the port, and TLS")
        if self._verdict.is_failure:
            passing = self._verdict.getName() in ("Server unavailable", "Server busy")
            raise (EdgeNeError if passing else RefusedError)(
                f"{self.address} refused the connection ({self._verdict}): check the user name and password"
            )
        self._protocol = protocol
        self._subscribe()
        self.connected, self._retry_delay = True, 0.0
        self.connections += 1

    def poll(self, timeout: float) -> list[Delivery]:
        """Send what is queued and take what has come, waiting up to `timeout`. Reconnects when need be."""
        if self.connected:
            self._pump(0 if self._inbox else timeout)
            if not self.connected:
                log.warning("lost the connection to %s", self.address)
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
    ) -> bool:
        """Queue a message, unless the link is down or too much is waiting. A lost link drops the queue."""
        if not self.connected or not self._client or self._unconfirmed >= _MOST_UNSENT:
            return False
        properties = None
        if correlation is not None:
            properties = Properties(PacketTypes.PUBLISH)  # type: ignore[no-untyped-call]
            properties.CorrelationData = correlation
        self._unconfirmed += 1
        self._client.publish(topic, payload, qos, retain, properties)
        return True

    def unsubscribe(self, filters: Sequence[str]) -> None:
        if self._client and filters:
            self._client.unsubscribe(list(filters))

    def flush(self, timeout: float, leaving: int = 0) -> bool:
        """Wait until the broker has taken all but `leaving` publications, and say whether it has."""
        deadline = time.monotonic() + timeout
        while self.connected and self._unconfirmed > leaving and time.monotonic() < deadline:
            self._pump(0.1)
        return self.connected and self._unconfirmed <= leaving

    def close(self) -> None:
        """Leave cleanly, so that the broker sends no will."""
        if self._client and self.flush(2):
            self._client.disconnect()
            self._client.loop_write()
        self._hang_up()

    def _reconnect(self, timeout: float) -> None:
        if time.monotonic() < self._retry_at:
            time.sleep(timeout)
            return
        try:
            self.connect()
        except EdgeNeError as error:
            if isinstance(error, RefusedError) and not self.connections:
                raise
            if not self._retry_delay:
                log.warning("%s; trying again until it answers", error)
            self._retry_delay = min(max(2 * self._retry_delay, 0.25), _LONGEST_RETRY_SECONDS)
            self._retry_at = time.monotonic() + self._retry_delay

    def _handshake(self, protocol: str) -> None:
        self._hang_up()
        self._inbox, self._verdict, self._unconfirmed = [], None, 0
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
            raise RefusedError(
                f"the certificate of {self.address} is not trusted ({error.verify_message}): "
                "add ?ca=FILE to the URL, and use the host name that the certificate gives"
            ) from None
        except (OSError, UnicodeError) as error:
            raise EdgeNeError(f"cannot reach the broker at {self.address}: {error}") from None
        if isinstance(connection := client.socket(), socket.socket):
            # Otherwise a small packet can wait 40 ms behind an acknowledgement.
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        deadline = time.monotonic() + _HANDSHAKE_SECONDS
        while self._verdict is None and client.socket() and time.monotonic() < deadline:
            self._pump(0.1)

    def _subscribe(self) -> None:
        if not self.filters or not self._client:
            return
        self._subscribed = False
        self._client.subscribe([(topic_filter, 1) for topic_filter in self.filters])
        deadline = time.monotonic() + _HANDSHAKE_SECONDS
        # The confirmation may wait behind a long backlog, which shows as well that messages come.
        while not self._subscribed and not self._inbox:
            if not self._client.socket() or time.monotonic() > deadline:
                raise EdgeNeError(f"{self.address} did not confirm the subscription")
            self._pump(0.1)

    def _new_client(self, protocol: str) -> Client:
        client = Client(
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
            client.will_set(*self.will, qos=1, retain=True)
        client.on_connect, client.on_subscribe = self._on_connect, self._on_subscribe
        client.on_message, client.on_publish = self._on_message, self._on_publish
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
            while progress != (progress := (len(self._inbox), self._unconfirmed)):
                client.loop_read()
                if len(self._inbox) >= LARGEST_BATCH or self._inbox_bytes >= _LARGEST_BATCH_BYTES:
                    break
            client.loop_write()
            client.loop_misc()
        self.connected &= bool(client and client.socket())

    def _on_connect(
        self, _client: Client, _data: Any, flags: ConnectFlags, verdict: ReasonCode, _: Any
    ) -> None:
        self._verdict, self.resumed = verdict, flags.session_present

    def _on_subscribe(
        self, _client: Client, _data: Any, _mid: int, verdicts: list[ReasonCode], _: Any
    ) -> None:
        self._subscribed = True
        for topic_filter, verdict in zip(self.filters, verdicts, strict=False):
            if verdict.is_failure:
                log.warning("the broker denies %s: check its ACL", topic_filter)

    def _on_publish(self, _client: Client, _data: Any, _mid: int, verdict: ReasonCode, _: Any) -> None:
        self._unconfirmed -= 1
        if verdict.is_failure:
            log.warning("the broker refused a message (%s): check its ACL", verdict)

    def _on_message(self, _client: Client, _data: Any, packet: MQTTMessage) -> None:
        try:
            topic = packet.topic
        except UnicodeDecodeError:  # Brokers must refuse such a topic, but nothing here may raise.
            topic = ""
        # The packet is not kept: it is large, and a thousand of them would keep the garbage collector busy.
        extras = vars(packet.properties) if packet.properties else {}
        user = extras.get("UserProperty")
        message = Message(topic, bytes(packet.payload), time.time(), packet.retain, user and dict(user))
        reply = extras.get("ResponseTopic"), extras.get("CorrelationData")
        self._inbox.append(Delivery(message, packet.mid, packet.qos, *reply))
        self._inbox_bytes += len(message.payload)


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
