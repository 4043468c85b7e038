"""What a real `serve` process costs, with many busy types, priors and the web page."""

import signal
import statistics
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.request import ProxyHandler, build_opener

import msgspec
import numpy as np

from edge_ne.benchmarks.plant import MEAN_INTERVAL, plant
from edge_ne.benchmarks.rig import ROOMY, Mosquitto, Serve, until
from edge_ne.edge.config import Config
from edge_ne.edge.storage.store import Store
from edge_ne.firmware_bridge.mqtt.broker import free_port
from edge_ne.firmware_bridge.mqtt.connection import Connection
from edge_ne.trainer.core.events import Event
from edge_ne.trainer.memory.history import BLOCK, DEFAULT_KEEP

_ROUNDS = 3
_PROBES = 500
_PROBE_EVERY = 0.02
_IDLE_SECONDS = 5
_RULE = '[[rule]]\nbody = "probe"\nhead = "echo"\nwithin = "1d"\n'


class Serving(msgspec.Struct):
    """Rates are messages a second, each the median of three rounds. Written bytes are for each event."""

    mosquitto: str
    types: int
    rules: int
    bare_rate: float
    serve_rate: float
    latency_median_ms: float
    latency_p99_ms: float
    start_seconds: float
    idle_cpu: float
    written_under_load: float
    written_one_at_a_time: float
    peak_resident_mb: float


def serving_speed(types: int = 1000, messages: int = 50_000) -> Serving:
    """Each subscriber is paused while the broker queues its messages, then timed as it drains them.

    That keeps the publisher's own speed out of the figure. The daemon is timed just after it starts,
    while its first scan of all pairs is running.
    """
    with TemporaryDirectory() as scratch, ExitStack() as stack:
        folder, port = Path(scratch), free_port()
        stretch = 1.1 * messages * MEAN_INTERVAL / types
        start = time.time() - (_ROUNDS + 1) * stretch
        _fill_state(folder / "dev", types, start)
        (folder / "config.toml").write_text(_RULE)
        broker = Mosquitto(folder, ROOMY + "\nset_tcp_nodelay true")
        stack.callback(broker.kill)
        rounds = [
            plant(types, start + turn * stretch, stretch, seed=turn)[:messages] for turn in range(_ROUNDS)
        ]
        bare = statistics.median(_bare_rate(broker, events) for events in rounds)

        daemon = Serve(
            folder / "dev", "--broker", broker.url, "--http", port, "--config", folder / "config.toml"
        )
        started = time.monotonic()
        daemon.start()
        stack.callback(daemon.kill)
        start_seconds, before = time.monotonic() - started, daemon.usage
        rate = statistics.median(_serve_rate(broker, daemon, events) for events in rounds)
        under_load = (daemon.usage.written - before.written) / sum(map(len, rounds))

        until(lambda: _cpu_share(daemon, 3) < 0.05 and _rule_count(daemon) > 1, 900)
        build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{port}/").close()
        before, latencies = daemon.usage, _latencies(broker)
        one_at_a_time = (daemon.usage.written - before.written) / len(latencies)
        until(lambda: _cpu_share(daemon, 3) < 0.05, 900)
        median, p99 = np.percentile(latencies, [50, 99]).tolist()
        return Serving(
            mosquitto=broker.version,
            types=types,
            rules=_rule_count(daemon) - 1,
            bare_rate=bare,
            serve_rate=rate,
            latency_median_ms=1000 * median,
            latency_p99_ms=1000 * p99,
            start_seconds=start_seconds,
            idle_cpu=statistics.median(_cpu_share(daemon, _IDLE_SECONDS) for _ in range(5)),
            written_under_load=under_load,
            written_one_at_a_time=one_at_a_time,
            peak_resident_mb=daemon.usage.peak_resident / 1e6,
        )


def _fill_state(folder: Path, types: int, end: float) -> None:
    """A state in which every type's list of onsets is full."""
    stretches, seconds = 10, (DEFAULT_KEEP + 3 * BLOCK) * MEAN_INTERVAL / 10
    with Store(folder, write=True) as store:
        state = store.open_state(Config(), "dev")
        for left in range(stretches, 0, -1):
            for event in plant(types, end - left * seconds, seconds, seed=100 + left):
                state.knowledge.learn(event)
        store.checkpoint(state)


def _queue(broker: Mosquitto, subscriber: subprocess.Popen[bytes], events: list[Event]) -> float:
    """Publish while the subscriber is paused, and give the moment at which it goes on."""
    subscriber.send_signal(signal.SIGSTOP)
    with Connection(broker.address) as connection:
        for event in events:
            connection.publish("events/plant", msgspec.json.encode({"event": event.name, "time": event.time}))
            connection.flush(30, leaving=10)
    subscriber.send_signal(signal.SIGCONT)
    return time.monotonic()


def _bare_rate(broker: Mosquitto, events: list[Event]) -> float:
    command = [
        sys.executable,
        "-m",
        "edge_ne.benchmarks.speed.bare_subscriber",
        str(broker.port),
        str(len(events)),
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as subscriber:
        try:
            lines = iter(subscriber.stdout or ())
            next(lines)
            started = _queue(broker, subscriber, events)
            next(lines)
            return len(events) / (time.monotonic() - started)
        finally:
            subscriber.kill()


def _serve_rate(broker: Mosquitto, daemon: Serve, events: list[Event]) -> float:
    total = daemon.events + len(events)
    started = _queue(broker, daemon.process, events)
    until(lambda: daemon.events == total, 300)
    return len(events) / (time.monotonic() - started)


def _latencies(broker: Mosquitto) -> list[float]:
    """Seconds from publishing a body to receiving its expectation, both through the broker."""
    latencies = []
    with Connection(broker.address, ["edge-ne/dev/expected"]) as connection:
        for number in range(_PROBES):
            started = time.monotonic()
            connection.publish("events/probe", msgspec.json.encode({"key": number}))
            while not connection.poll(1) and time.monotonic() < started + 10:
                pass
            latencies.append(time.monotonic() - started)
            time.sleep(_PROBE_EVERY)
    return latencies


def _cpu_share(daemon: Serve, seconds: float) -> float:
    before = daemon.usage.cpu
    time.sleep(seconds)
    return (daemon.usage.cpu - before) / seconds


def _rule_count(daemon: Serve) -> int:
    with Store(daemon.state) as store:
        return len(store.rules())
