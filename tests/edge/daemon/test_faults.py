"""What happens when the disk or the clock fails."""

import os
import resource
import time
from types import SimpleNamespace

import pytest

from edge_ne.benchmarks.plant import plant
from edge_ne.benchmarks.reliability.faults import run_faults
from edge_ne.edge.config import Alerts, Config, Duration, HandRule, Limits
from edge_ne.edge.daemon.outbox import Outbox
from edge_ne.edge.storage.recorder import Recorder
from edge_ne.edge.storage.store import Store, read_state
from edge_ne.trainer.core.events import Event
from tests.live import daemon_in_a_thread, run, until
from tests.streams import START, engine_for, irregular, native, stream


@pytest.mark.usefixtures("mosquitto")
def test_kills_and_broker_restarts_lose_and_double_nothing():
    faults = run_faults(kills=4, restarts=1)
    assert faults.published > 200
    assert faults.alerts
    assert faults.passed, faults


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
def test_a_full_disk_ends_the_daemon_and_loses_nothing(mosquitto, serve, observe):
    daemon, site = serve("--broker", mosquitto.url), observe(mosquitto.port)
    room = (daemon.state / "state.db-wal").stat().st_size + 30_000
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (room, room))
    events = native(plant(100, START, 60_000))
    for start in range(0, len(events), 100):
        site.publish("events/all", events[start : start + 100])
    assert daemon.process.wait(60) == 1
    assert "free some space" in daemon.log
    assert "Traceback" not in daemon.log
    assert daemon.events < len(events)
    daemon.start()
    until(lambda: daemon.events == len(events))


def test_a_state_that_cannot_be_written_is_named(tmp_path):
    folder = tmp_path / "state"
    folder.mkdir(0o555)
    if os.access(folder, os.W_OK):  # Permissions do not bind root, but /proc does.
        folder = "/proc/edge-ne"
    done = run("serve", "--state", folder, check=False)
    assert done.returncode == 1
    assert f"cannot write the state in {folder}" in done.stderr


@pytest.mark.parametrize("jump", [7200, -7200])
def test_a_clock_that_jumps_raises_no_alert(mosquitto, observe, tmp_path, monkeypatch, caplog, jump):
    rule = HandRule(body="start", head="done", within=Duration(600))
    config = Config(broker=mosquitto.url, device="dev", rule=(rule,), alerts=Alerts(grace=Duration(0)))
    with daemon_in_a_thread(tmp_path / "dev", config) as (daemon, _):
        site = observe(mosquitto.port)
        site.publish("events/start", {})
        site.wait("expected")
        moved = SimpleNamespace(time=lambda: time.time() + jump, monotonic=time.monotonic, sleep=time.sleep)
        for module in (
            "edge_ne.edge.daemon.loop",
            "edge_ne.edge.daemon.watermark",
            "edge_ne.firmware_bridge.mqtt.connection",
        ):
            monkeypatch.setattr(f"{module}.time", moved)
        until(lambda: "the clock jumped by" in caplog.text)
        site.publish("events/other", {})
        site.wait("status", lambda status: status["events"] == 2 and status["expectations"] == 0)
        assert not daemon.recent_alerts()


def test_past_the_disk_limit_the_rarest_types_go(tmp_path):
    engine = engine_for(Config(limits=Limits(disk_bytes=1 << 20)))
    with Store(tmp_path, write=True) as store:
        recorder = Recorder(store, engine)
        for event in stream(busy=irregular(50)) + [Event(f"{n:0200}", START) for n in range(15_000)]:
            engine.hear(event, START)
        for _ in range(3):
            recorder.write(engine.take())
    knowledge = read_state(tmp_path).knowledge
    assert engine.evicted == 15_001 - len(knowledge.names()) == 15_001 // 4
    assert "busy" in knowledge


@pytest.mark.parametrize("dies_in", ["_note_taken", "send"], ids=["after sending", "before sending"])
def test_an_alert_comes_once_wherever_the_daemon_dies(mosquitto, observe, tmp_path, monkeypatch, dies_in):
    rules = tuple(HandRule(f"start{number}", f"done{number}", Duration(0.2)) for number in range(2))
    config = Config(broker=mosquitto.url, device="dev", rule=rules, alerts=Alerts(grace=Duration(0)))
    site, method = observe(mosquitto.port), getattr(Outbox, dies_in)

    def fatal(outbox, **options):
        if outbox.topic.endswith("alerts") and (outbox._unsent if dies_in == "send" else outbox._taken):
            raise SystemError("killed")
        method(outbox, **options)

    with monkeypatch.context() as patch, daemon_in_a_thread(tmp_path / "dev", config) as (_, running):
        patch.setattr(Outbox, dies_in, fatal)
        site.publish("events/start0", {})
        with pytest.raises(SystemError):
            running.result(60)
    with daemon_in_a_thread(tmp_path / "dev", config):
        site.publish("events/start1", {})
        site.wait("alerts", lambda alert: alert["head"] == "done1")
    assert [alert["head"] for alert in site.on("alerts")] == ["done0", "done1"]
