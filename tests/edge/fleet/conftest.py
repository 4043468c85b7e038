from contextlib import contextmanager
from typing import NamedTuple

import pytest

from edge_ne.edge.storage.store import read_state
from edge_ne.firmware_bridge.mqtt.address import Address, device_topic
from edge_ne.firmware_bridge.mqtt.connection import Connection
from edge_ne.firmware_bridge.transfer.keys import Keyring, generate_keys
from edge_ne.firmware_bridge.transfer.protocol import ANSWERS
from edge_ne.firmware_bridge.transfer.sender import Remote
from tests.edge.fleet.sites import exported, pairs, quiet, trained


class Keys(NamedTuple):
    private: object
    public: object


@pytest.fixture
def keys(tmp_path_factory):
    return Keys(*generate_keys(tmp_path_factory.mktemp("keys")))


@pytest.fixture(scope="session")
def models(tmp_path_factory):
    """Two models, each with one rule: `pump` → `full`, and `bell` → `door`."""
    folder = tmp_path_factory.mktemp("models")
    logs = {"pump": pairs(60), "bell": pairs(60, "bell", "door", 90, seed=1)}
    return {
        name: exported(read_state(trained(folder / name, log)), folder / f"{name}.onnx")
        for name, log in logs.items()
    }


@pytest.fixture
def remote(keys):
    """Opens one operation on a device, from this process."""

    @contextmanager
    def connect(url, device="dev", key=keys.private, progress=quiet, timeout=60):
        with Connection(Address.parse(url), [device_topic(device, ANSWERS)]) as connection:
            yield Remote(connection, device, Keyring(key), timeout, progress)

    return connect


@pytest.fixture
def push(remote):
    def send(url, path, version=None, **options):
        with remote(url, **options) as device:
            return device.push(path, version)

    return send
