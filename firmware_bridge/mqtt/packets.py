"""paho's client, with the one packet that strangers write, PUBLISH, read here.

paho holds a message of any size in memory, and takes a legal U+FEFF in a property for a broken connection.
Either would come again after every restart, since it would never be acknowledged.
"""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from paho.mqtt.client import Client, MQTTv5
from paho.mqtt.enums import MQTTErrorCode

from edge_ne.firmware_bridge.messages import Message

LONGEST_KEPT = 2 << 20
"""Bytes of one message. The rest is read and dropped, and what is kept is more than any reader takes."""

_READ_AT_ONCE = 256 << 10
# The properties of a PUBLISH, by section 3.3.2.3 of MQTT 5.
_FIXED_SIZES = {0x01: 1, 0x02: 4, 0x23: 2}
_SUBSCRIPTION, _RESPONSE_TOPIC, _CORRELATION, _USER = 0x0B, 0x08, 0x09, 0x26


class Delivery(NamedTuple):
    """A message, with what is needed to acknowledge or answer it. `is_resent` is the broker's DUP flag."""

    message: Message
    packet_id: int
    qos: int
    is_resent: bool = False
    response_topic: str | None = None
    correlation: bytes | None = None


class SturdyClient(Client):
    """It gives each message to `deliver`, and is for subscriptions at QoS 1 with manual acknowledgement."""

    deliver: Callable[[Delivery], None]

    def obey(self, in_flight: int, keepalive: int | None) -> None:
        """Keep to what a CONNACK says. paho lets these be set only before there is one."""
        self._max_inflight_messages = in_flight
        if keepalive:
            self._keepalive = keepalive

    def _sock_recv(self, bufsize: int) -> bytes:
        if bufsize > 1:
            del self._in_packet["packet"][LONGEST_KEPT:]
        return super()._sock_recv(min(bufsize, _READ_AT_ONCE))

    def _handle_publish(self) -> MQTTErrorCode:
        self.deliver(
            read_publish(self._in_packet["command"], self._in_packet["packet"], self._protocol == MQTTv5)
        )
        return MQTTErrorCode.MQTT_ERR_SUCCESS


def read_publish(header: int, body: bytes | bytearray, has_properties: bool) -> Delivery:
    r"""
    >>> read_publish(0x32, b"\x00\x01t\x00\x07\x00on", True)[:3][1:]
    (7, 1)
    """
    qos, packet_id = header >> 1 & 3, 0
    topic, at = _prefixed(body, 0)
    if qos:
        packet_id, at = int.from_bytes(body[at : at + 2], "big"), at + 2
    found: dict[int, Any] = {}
    if has_properties:
        length, at = _variable(body, at)
        if length:
            found, at = _properties(body[at : at + length]), at + length
    message = Message(_text(topic), bytes(body[at:]), time.time(), bool(header & 1), found.get(_USER))
    if not found:
        return Delivery(message, packet_id, qos, bool(header & 8))
    reply_to = _text(found[_RESPONSE_TOPIC]) if _RESPONSE_TOPIC in found else None
    return Delivery(message, packet_id, qos, bool(header & 8), reply_to, found.get(_CORRELATION))


def _properties(data: bytes | bytearray) -> dict[int, Any]:
    found: dict[int, Any] = {}
    at = 0
    with suppress(IndexError):  # They were cut off with the rest of an oversized message.
        while at < len(data):
            kind, at = data[at], at + 1
            if kind in _FIXED_SIZES:
                at += _FIXED_SIZES[kind]
            elif kind == _SUBSCRIPTION:
                at = _variable(data, at)[1]
            elif kind == _USER:
                name, at = _prefixed(data, at)
                value, at = _prefixed(data, at)
                found.setdefault(_USER, {})[_text(name)] = _text(value)
            else:
                found[kind], at = _prefixed(data, at)
    return found


def _prefixed(data: bytes | bytearray, at: int) -> tuple[bytes, int]:
    end = at + 2 + int.from_bytes(data[at : at + 2], "big")
    return bytes(data[at + 2 : end]), end


def _variable(data: bytes | bytearray, at: int) -> tuple[int, int]:
    value = 0
    for place, byte in enumerate(data[at : at + 4]):
        value |= (byte & 127) << 7 * place
        if byte < 128:
            return value, at + place + 1
    return 0, len(data)


def _text(data: bytes) -> str:
    return data.decode(errors="replace")
