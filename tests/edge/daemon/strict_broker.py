"""Just enough of an MQTT 5 broker, for one client, to do what mosquitto does not.

Like HiveMQ it hangs up on a client that has too much in flight, and like EMQX it denies subscriptions aloud.
"""

import select
import socket
from collections import defaultdict
from contextlib import suppress
from threading import Thread

from paho.mqtt.properties import VariableByteIntegers

from edge_ne.firmware_bridge.mqtt.packets import read_publish
from edge_ne.firmware_bridge.topics import covers


def text(words):
    return len(data := words.encode()).to_bytes(2, "big") + data


def packet(header, body):
    return bytes([header]) + bytes(VariableByteIntegers.encode(len(body))) + body


class StrictBroker:
    def __init__(self, in_flight=100, denied=()):
        self._server = socket.create_server(("127.0.0.1", 0))
        self.url = f"mqtt://127.0.0.1:{self._server.getsockname()[1]}"
        self._in_flight, self.denied = in_flight, set(denied)
        self.subscribed, self.taken = set(), defaultdict(list)
        Thread(target=self._serve, daemon=True).start()

    def close(self):
        self._server.shutdown(socket.SHUT_RDWR)
        self._server.close()

    def send(self, topic, payload):
        payload = payload.encode() if isinstance(payload, str) else payload
        self._client.sendall(packet(0x30, text(topic) + b"\x00" + payload))

    def _serve(self):
        with suppress(OSError):
            while True:
                self._client, self._owed = self._server.accept()[0], []
                with self._client, suppress(OSError, IndexError):
                    while len(self._owed) <= self._in_flight:
                        self._step()

    def _step(self):
        if not select.select([self._client], [], [], 0.05)[0]:  # It answers only once the client pauses.
            self._client.sendall(b"".join(self._owed))
            self._owed = []
            return
        header, length = self._client.recv(1)[0], self._client.recv(1)
        while length[-1] > 127:
            length += self._client.recv(1)
        size = VariableByteIntegers.decode(length)[0]
        body = self._client.recv(size, socket.MSG_WAITALL) if size else b""
        if header == 0x10:
            self._client.sendall(packet(0x20, b"\x00\x00\x03\x21" + self._in_flight.to_bytes(2, "big")))
        elif header >> 4 == 3:
            self._take(read_publish(header, body, True))
        elif header in (0x82, 0xA2):
            self._change(body, subscribing=header == 0x82)

    def _take(self, delivery):
        topic, payload = delivery.message[:2]
        self.taken[topic].append(payload)
        self._owed += [packet(0x40, delivery.packet_id.to_bytes(2, "big"))] * delivery.qos
        if any(covers(each, topic) for each in self.subscribed):
            self.send(topic, payload)

    def _change(self, body, subscribing):
        rest, verdicts = body[3:], b""
        while rest:
            end = 2 + int.from_bytes(rest[:2], "big")
            name, rest = rest[2:end].decode(), rest[end + subscribing :]
            is_granted = subscribing and name not in self.denied
            self.subscribed = self.subscribed | {name} if is_granted else self.subscribed - {name}
            verdicts += bytes([1 if is_granted else 0x87 * subscribing])
        self._client.sendall(packet(0x90 if subscribing else 0xB0, body[:3] + verdicts))
