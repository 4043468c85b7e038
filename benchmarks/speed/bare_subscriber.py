"""A paho subscriber that does nothing, as a program: `bare_subscriber PORT COUNT`.

It prints a line when it has subscribed, and another when it has had COUNT messages.
"""

import itertools
import sys

from paho.mqtt.client import Client, MQTTv5
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties


def main(port: int, count: int) -> None:
    received = itertools.count(1)

    def on_message(*_: object) -> None:
        if next(received) == count:
            print("done", flush=True)

    client = Client(CallbackAPIVersion.VERSION2, protocol=MQTTv5)
    client.on_message = on_message
    client.on_subscribe = lambda *_: print("ready", flush=True)
    properties = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
    properties.ReceiveMaximum = 65_535  # As the daemon asks for.
    client.connect("127.0.0.1", port, properties=properties)
    client.subscribe("events/#", 1)
    client.loop_forever()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
