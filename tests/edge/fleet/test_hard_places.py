"""Pushes through small packets and another broker, and models that are damaged on the device."""

import io
from contextlib import ExitStack

import pytest

from edge_ne.benchmarks.rig import NATS, Nats
from edge_ne.edge.config import Config
from edge_ne.edge.storage.backup import back_up
from edge_ne.edge.storage.store import read_state
from tests.live import daemon_in_a_thread, until


def serving(folder, url, keys):
    return daemon_in_a_thread(folder, Config(broker=url, device="dev", trust=(str(keys.public),)))


@pytest.mark.parametrize(
    "kind",
    ["5", "3.1.1", pytest.param("nats", marks=pytest.mark.skipif(not NATS, reason="needs nats-server"))],
)
def test_a_round_trip(kind, start_mosquitto, tmp_path, keys, models, remote):
    with ExitStack() as stack:
        if kind == "nats":
            stack.callback((broker := Nats(tmp_path)).kill)
            url = broker.url
        else:
            url = (
                start_mosquitto(extra="allow_anonymous true\nmax_packet_size 10000").url + f"?protocol={kind}"
            )
        daemon, _ = stack.enter_context(serving(tmp_path / "dev", url, keys))
        assert models["pump"].stat().st_size > 10_000
        with remote(url) as device:
            assert device.push(models["pump"]).version == 1
        assert daemon.call(lambda: daemon.view.answer("pump", "full")).valid
        with remote(url) as device:
            device.pull(copy := io.BytesIO())
        assert copy.tell()
        with remote(url) as device:
            assert device.rollback().version is None


def test_a_damaged_model_gives_way_to_the_previous_or_none_until_the_next_push(
    mosquitto, tmp_path, keys, models, push
):
    state = tmp_path / "dev"
    with serving(state, mosquitto.url, keys):
        assert [push(mosquitto.url, models[name]).version for name in ("pump", "bell")] == [1, 2]
        back_up(state, tmp_path / "copy")
    assert "bell" in read_state(tmp_path / "copy").knowledge
    for harm, left in (
        (lambda path: path.write_bytes(path.read_bytes()[:999]), 1),
        (lambda path: path.unlink(), None),
    ):
        harm(state / "models" / read_state(state).site.model.file)
        with serving(state, mosquitto.url, keys) as (daemon, _):
            assert daemon.call(daemon.view.status).model == left
            assert "cannot be read" in until(lambda: daemon.problems)[0].cause
    with serving(state, mosquitto.url, keys) as (daemon, _):
        assert push(mosquitto.url, models["bell"]).version == 3
        until(lambda: not any(each.name == "model" for each in daemon.problems))
