"""Nobody can answer in a device's place."""

import shutil

import msgspec
import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from edge_ne.edge.storage.backup import back_up
from edge_ne.edge.storage.store import read_state
from edge_ne.firmware_bridge.messages import BadInputError
from edge_ne.firmware_bridge.transfer import protocol
from edge_ne.firmware_bridge.transfer.protocol import Answer
from tests.edge.fleet.sites import pairs, publish
from tests.live import run, until


@pytest.fixture
def pull(mosquitto, keys, tmp_path):
    options = "--device=dev", "--key", keys.private, "--broker", mosquitto.url, "--out", tmp_path / "pulled"
    return lambda: run("pull", *options, check=False)


@pytest.fixture
def impostor(mosquitto, observe):
    """A client of the broker that answers each request at once, in every way that it can."""
    client, key = observe(mosquitto.port, "edge-ne/dev/fleet/request").client, Ed25519PrivateKey.generate()

    def answer(_client, _data, request):
        lie = Answer("done", copy="mine", size=0)
        unsigned = request.payload[:12] + msgspec.msgpack.encode(lie)
        signed = protocol.sign_answer(lie, request.payload, key.public_key(), key)
        for payload in (protocol.unsigned_refusal("go away", request.payload), signed, unsigned):
            client.publish("edge-ne/dev/fleet/answer", payload)

    client.on_message = answer


@pytest.mark.usefixtures("impostor")
def test_an_impostor_is_not_believed_and_does_not_stand_in_the_way(
    mosquitto, serve, observe, keys, pull, tmp_path
):
    assert "its answer is not properly signed" in pull().stderr
    assert not (tmp_path / "pulled").exists()

    device = serve("--broker", mosquitto.url, "--trust", keys.public, "--timezone", "Asia/Tokyo")
    publish(observe(mosquitto.port), pairs(3))
    until(lambda: device.events == 6)
    assert pull().returncode == 0
    pulled = read_state(tmp_path / "pulled")
    assert (pulled.knowledge.events, pulled.site.timezone) == (6, "Asia/Tokyo")


def test_a_device_is_known_by_its_first_key_which_a_backup_keeps(mosquitto, serve, keys, pull, tmp_path):
    device = serve("--broker", mosquitto.url, "--trust", keys.public)
    assert pull().returncode == 0
    back_up(device.state, tmp_path / "backup")
    device.stop()
    shutil.rmtree(device.state)
    device.start()
    assert f"delete {keys.private.parent / 'devices' / 'dev.pub'}" in pull().stderr
    device.stop()
    shutil.rmtree(device.state)
    (tmp_path / "backup").rename(device.state)
    device.start()
    assert pull().returncode == 0


def test_an_answer_holds_only_unchanged_and_for_its_own_request():
    workstation, device = Ed25519PrivateKey.generate().public_key(), Ed25519PrivateKey.generate()
    request, answer = b"ENF1 a request", Answer("done", data=b"abc")
    payload = protocol.sign_answer(answer, request, workstation, device)
    assert protocol.verify_answer(payload, request, workstation) == (answer, device.public_key())
    with pytest.raises(BadInputError):
        protocol.verify_answer(payload, request + b"!", workstation)
    for place in range(12, len(payload)):
        flipped = payload[:place] + bytes([payload[place] ^ 1]) + payload[place + 1 :]
        for changed in (payload[:place], flipped):
            with pytest.raises(BadInputError):
                protocol.verify_answer(changed, request, workstation)
