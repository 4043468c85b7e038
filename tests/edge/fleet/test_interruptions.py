"""A 50 MB push, with each party to it killed part way."""

import signal
import subprocess
import time
import tracemalloc

import pytest

from edge_ne.benchmarks.rig import EDGE_NE, until
from edge_ne.edge.storage.store import read_state
from edge_ne.export.writer import write_model
from edge_ne.firmware_bridge.transfer.protocol import Manifest, Push
from edge_ne.trainer.core.errors import EdgeNeError
from edge_ne.trainer.core.events import Event
from edge_ne.trainer.core.settings import Settings
from edge_ne.trainer.memory.knowledge import Knowledge
from tests.edge.fleet.sites import START, pairs, publish

MB = 10**6


@pytest.fixture
def large(tmp_path):
    knowledge = Knowledge(Settings())
    for number in range(15_700):
        knowledge.learn(Event(f"m{number}", START + number))
    assert (
        write_model(knowledge, [], tmp_path / "large.onnx", precision="float32", dense=True).bytes > 50 * MB
    )
    return tmp_path / "large.onnx"


def test_a_push_outlasts_its_sender_its_broker_and_its_device(
    mosquitto, serve, observe, keys, models, push, large
):
    device = serve("--broker", mosquitto.url, "--trust", keys.public)
    push(mosquitto.url, models["pump"])

    def received():
        return sum(path.stat().st_size for path in (device.state / "models").glob("*.part"))

    def assert_old_model():
        state = read_state(device.state)
        assert (state.site.model.version, state.knowledge.names()) == (1, ["full", "pump"])

    command = "push", large, "--device", "dev", "--key", keys.private, "--broker", mosquitto.url
    with subprocess.Popen([*EDGE_NE, *command]) as sender:
        while received() < MB and sender.poll() is None:
            time.sleep(0.001)
        sender.kill()
    assert_old_model()

    def kill_broker():
        mosquitto.stop(signal.SIGKILL)
        assert_old_model()
        mosquitto.start()

    def kill_device():
        device.stop(signal.SIGKILL)
        assert_old_model()
        device.start()
        tracemalloc.start()

    offsets, memory, mishaps = [], [], [(14 * MB, kill_broker), (18 * MB, kill_device)]

    def progress(done, total):
        offsets.append(done)
        if mishaps and done > mishaps[0][0]:
            mishaps.pop(0)[1]()
        elif not mishaps:
            memory.append(device.usage.resident)

    try:
        outcome = push(mosquitto.url, large, progress=progress)
        senders_peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert "switched to version 2, resuming" in outcome.message
    assert not mishaps
    assert offsets[0] >= MB
    assert offsets == sorted(set(offsets))
    # Either end would have grown by 32 MB, had it kept what came after the last mishap.
    assert max(memory) - memory[0] < 15 * MB
    assert senders_peak < 15 * MB
    installed = read_state(device.state).site.model
    assert (device.state / "models" / installed.file).read_bytes() == large.read_bytes()
    assert not received()

    publish(observe(mosquitto.port), pairs(1))
    until(lambda: device.events == 15_702)


def test_an_abandoned_transfer_gives_way_to_the_next(mosquitto, serve, keys, models, push, remote):
    device, manifest = serve("--broker", mosquitto.url, "--trust", keys.public), Manifest(1, 100, "a" * 64)
    with remote(mosquitto.url) as abandoned:
        abandoned.ask(Push(manifest))
        assert abandoned.ask(Push(manifest, 0, b"abc")).size == 3
        assert abandoned.ask(Push(manifest, 0, b"abc")).size == 3
        assert push(mosquitto.url, models["pump"]).version == 1
        with pytest.raises(EdgeNeError, match="dropped"):
            abandoned.ask(Push(Manifest(2, 100, "a" * 64), 3, b"def"))
    assert [path.suffix for path in (device.state / "models").iterdir()] == [".onnx"]
