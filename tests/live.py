"""Real brokers, real `edge-ne` processes, and a client that watches them."""

import getpass
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time

from paho.mqtt.client import Client, MQTTv311
from paho.mqtt.enums import CallbackAPIVersion

from firmware_bridge.broker import free_port

MOSQUITTO = os.environ.get("EDGE_NE_MOSQUITTO") or shutil.which(
    "mosquitto", path=os.environ["PATH"] + os.pathsep + "/usr/sbin"
)
EDGE_NE = [sys.executable, "-m", "edge_ne"]


def until(condition, timeout=60):
    """Wait for a truthy result, and give it."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"still waiting after {timeout} s"
        time.sleep(0.05)
    return result


def run(*arguments, check=True):
    done = subprocess.run([*EDGE_NE, *map(str, arguments)], capture_output=True, text=True, check=False)
    assert "Traceback" not in done.stderr, done.stderr
    assert not check or done.returncode == 0, done.stderr
    return done


def run_json(*arguments):
    return json.loads(run(*arguments, "--json").stdout)


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Mosquitto:
    """It keeps its sessions across `stop` and `start`."""

    def __init__(self, folder, extra="allow_anonymous true"):
        self.port = free_port()
        self.url = f"mqtt://127.0.0.1:{self.port}"
        self._config = folder / f"mosquitto-{self.port}.conf"
        self._config.write_text(
            f"user {getpass.getuser()}\nlistener {self.port} 127.0.0.1\n{extra}\nlog_dest none\n"
            f"persistence true\npersistence_location {folder}/\npersistence_file {self.port}.db\n"
        )
        self.start()

    def start(self):
        self.process = subprocess.Popen([MOSQUITTO, "-c", self._config])
        until(lambda: is_listening(self.port))

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        self.process.wait()


class Serve:
    """An `edge-ne serve` process. `start` returns once it is subscribed."""

    def __init__(self, state, *options, device="dev"):
        self.state, self.device = state, device
        self.arguments = ["serve", "--state", str(state), "--device", device, *map(str, options)]
        self._log = state.parent / f"{state.name}.log"
        self.process = None

    @property
    def log(self):
        return self._log.read_text()

    def start(self):
        with self._log.open("w") as log:
            self.process = subprocess.Popen([*EDGE_NE, *self.arguments], stdout=log, stderr=log)
        until(lambda: "listening to" in self.log or self.process.poll() is not None)
        assert self.process.poll() is None, self.log
        return self

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        return self.process.wait(30)


class Observer:
    """A plain paho client that keeps all it hears."""

    def __init__(self, port, topic="edge-ne/#"):
        self.heard = []
        subscribed = threading.Event()
        self.client = client = Client(CallbackAPIVersion.VERSION2, protocol=MQTTv311)
        client.reconnect_delay_set(0.1, 0.2)
        client.on_connect = lambda *_: client.subscribe(topic, 1)
        client.on_subscribe = lambda *_: subscribed.set()
        client.on_message = lambda _client, _data, message: self.heard.append(message)
        client.connect("127.0.0.1", port)
        client.loop_start()
        assert subscribed.wait(30)

    def publish(self, topic, payload, **options):
        payload = payload if isinstance(payload, str | bytes) else json.dumps(payload)
        self.client.publish(topic, payload, **{"qos": 1} | options).wait_for_publish(30)

    def on(self, leaf, device="dev"):
        topic = f"edge-ne/{device}/{leaf}"
        return [json.loads(message.payload) for message in list(self.heard) if message.topic == topic]

    def wait(self, leaf, condition=lambda payload: True, device="dev", timeout=60):
        """The first payload on a device's topic that meets the condition."""
        return until(lambda: [each for each in self.on(leaf, device) if condition(each)], timeout)[0]

    def close(self):
        self.client.disconnect()
        self.client.loop_stop()
