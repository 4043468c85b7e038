import json
import signal
import time

import pytest

from edge_ne import Monitor
from edge_ne.edge.config import Config, Duration, HandRule, Learning
from edge_ne.edge.engine.commands import Correction
from edge_ne.edge.engine.player import Player
from edge_ne.edge.engine.watch_tables import read_carried
from edge_ne.edge.notify.incidents import ALERTS_AN_HOUR
from edge_ne.edge.storage.store import Store, read_state
from edge_ne.trainer.core.errors import EdgeNeError
from edge_ne.trainer.core.events import Event
from edge_ne.trainer.core.timetext import format_instant
from tests.lines import machine, watched
from tests.live import command, until
from tests.streams import START, engine_for, write_csv


def press(lag):
    return lambda cycle: [("down", 0), ("up", lag(cycle))]


def test_keys_that_fail_together_are_one_incident_with_a_limit_on_its_alerts():
    engine = engine_for(Config(rule=(HandRule("start", "done", Duration(60)),), learning=Learning(dim=8)))
    for job in range(20_000):
        engine.hear(Event("start", START + job / 1000, str(job)), START + job / 1000)
    engine.advance(START + 1000)
    changes = engine.take()
    assert len(changes.alerts) == ALERTS_AN_HOUR
    assert {each.id for each in changes.incidents} == {alert.incident for alert in changes.alerts}
    assert len(changes.incidents) <= 4
    assert (len({each.id for each in changes.incidents}), changes.incidents[-1].alerts) == (1, 20_000)


def test_what_depends_on_the_first_missing_step_is_inhibited():
    rules = tuple(
        HandRule(*each, Duration(within))
        for *each, within in [("a", "b", 10), ("b", "c", 10), ("a", "c", 20)]
    )
    alerts, _ = watched([Event("a", START), Event("other", START + 900)], Config(rule=rules))
    assert [alert.head for alert in alerts] == ["b"]


def test_unrelated_faults_are_incidents_of_their_own():
    rules = HandRule("a", "b", Duration(10)), HandRule("x", "y", Duration(10))
    events = [Event("a", START), Event("x", START + 1), Event("other", START + 900)]
    assert len(watched(events, Config(rule=rules))[1].incidents) == 2


def test_a_snooze_holds_back_alerts_and_counts_them():
    player = Player(engine_for(Config(rule=(HandRule("a", "b", Duration(10)),))))
    [first] = player.step(Event("a", START), START).alerts + player.step(None, START + 100).alerts
    player.engine.obey(Correction("snooze", first.incident, START + 100, START + 2500))
    later = [
        alert
        for at in (1000, 2000, 3000, 4000)
        for alert in player.step(Event("a", START + at), START + at).alerts
    ]
    # What still fires is told as the snooze lifts, and the next miss after that.
    assert [alert.incident for alert in later] == [first.incident] * 2
    assert later[0].time == format_instant(START + 2500)
    assert player.engine.watching.incidents.open[first.incident].incident.alerts == 4


@pytest.mark.parametrize("slow_cycles", [2, 30])
def test_accepting_an_incident_makes_it_normal_even_when_frozen(tmp_path, slow_cycles):
    events, state = machine(press(lambda cycle: 60 if cycle < 120 else 150), 170), tmp_path / "state"
    command("train", write_csv(tmp_path / "log.csv", events[:240]), "--state", state)
    command("freeze", "--state", state)

    def live(part):
        monitor = Monitor.load(state, provider="numpy")
        alerts = [alert for event in part for alert in monitor.observe(event.name, event.time)]
        monitor.save(state)
        return alerts

    assert live(events[240 : 240 + 2 * slow_cycles])
    [[incident]] = command("incidents", "--state", state, "--json")
    command("ack", incident["id"][:4].upper(), "--state", state)
    assert "[acknowledged]" in command("incidents", "--state", state)
    command("accept", incident["id"], "--state", state)
    assert live(events[240 + 2 * slow_cycles :]) == []
    assert command("incidents", "--state", state, "--json") == [[]]
    with Store(state) as store:
        assert [notice["kind"] for notice in store.rows("notices", dict).values()] == ["frozen", "new_normal"]
    with pytest.raises(EdgeNeError, match="has closed"):
        command("snooze", incident["id"], "--for", "2h", "--state", state)


def test_an_accepted_type_is_novel_no_more_and_thawing_ends_it_all(tmp_path):
    monitor = Monitor(provider="numpy")
    monitor.observe("known", START)
    monitor.freeze()
    [alert] = monitor.observe("new", START + 10)
    monitor.accept(alert.incident)
    assert monitor.observe("new", START + 9000) == []
    assert [alert.kind for alert in monitor.observe("newer", START + 9001)] == ["novel"]
    monitor.thaw()
    assert monitor.observe("newest", START + 9002) == []


def test_a_backtest_starts_from_a_state_or_its_model_and_changes_neither(tmp_path):
    events, state = machine(press(lambda cycle: 400 if cycle == 61 else 60), 64), tmp_path / "state"
    command("train", write_csv(tmp_path / "good.csv", events[:120]), "--state", state)
    command("export", "--state", state, "--out", tmp_path / "model.onnx")
    log, stored = write_csv(tmp_path / "log.csv", events[120:]), (state / "state.db").read_bytes()
    assert command("backtest", log, "--json") == []
    for start in (["--state", state], ["--model", tmp_path / "model.onnx"]):
        assert [alert["kind"] for alert in command("backtest", log, *start, "--json")] == [
            "overdue",
            "resolved",
        ]
        [incident] = command("backtest", log, *start, "--incidents", "--json")
        assert incident["subjects"] == ["up"]
    assert (state / "state.db").read_bytes() == stored


def test_a_frozen_model_watches_another_unit_and_its_incident_outlasts_a_kill(
    tmp_path, mosquitto, serve, observe
):
    work, model, keys = tmp_path / "work", tmp_path / "m1.onnx", tmp_path / "keys"
    history = machine(lambda cycle: [("hall/m1/load", 0), ("hall/m1/weld", 1)], 60)
    command("train", write_csv(tmp_path / "m1.csv", history), "--state", work, "--units", "hall/{unit}/")
    command("freeze", "--state", work)
    command("export", "--state", work, "--out", model)
    command("keygen", "--out", keys)
    device = serve("--broker", mosquitto.url, "--trust", keys / "signing.pub", "--grace", "0s")
    remote, site = (
        ("--broker", mosquitto.url, "--device", "dev", "--key", keys / "signing.key"),
        observe(mosquitto.port),
    )
    command("push", model, *remote)

    site.publish("events/hall/m2/load", {"time": time.time()})
    alert, incident = site.wait("alerts"), site.wait("incidents")
    assert (alert["kind"], alert["subjects"], alert["incident"]) == (
        "overdue",
        ["hall/m2/weld"],
        incident["id"],
    )
    with Store(device.state) as store:
        until(lambda: store.get("incidents_sent", int, 0) and store.get("alerts_sent", int, 0))
    device.stop(signal.SIGKILL)
    device.start()
    command("ack", incident["id"], "--state", device.state)
    site.wait("incidents", lambda each: each["acknowledged"])
    assert [(each["id"], each["acknowledged"]) for each in site.on("incidents")] == [
        (incident["id"], False),
        (incident["id"], True),
    ]
    assert site.on("alerts") == [alert]

    command("rollback", *remote)
    assert "no longer watched" in site.wait("notices", lambda notice: notice["kind"] == "stopped")["message"]
    assert not read_state(device.state).site.frozen


@pytest.mark.parametrize("band", [[5, 1, 2], [0, 1, 1e300], "wide"])
def test_a_model_with_impossible_watches_is_refused(band):
    link = {"id": "a", "names": ["a", "b"], "baseline": {"bands": [band]}}
    with pytest.raises(EdgeNeError, match="watches are damaged"):
        read_carried(json.dumps({"watches": {"link": [link]}}).encode())


def test_one_units_new_normal_leaves_its_peers_as_they_were():
    def cycles(unit, lag, count, start):
        steps = [(f"{unit}/load", 0), (f"{unit}/weld", lag)]
        return machine(lambda cycle: steps, count, start=START + start)

    def kinds(events):
        return {alert.kind for event in events for alert in monitor.observe(event.name, event.time)}

    monitor = Monitor(units="{unit}/", provider="numpy")
    monitor.learn_many(cycles("m1", 40, 60, 0))
    monitor.freeze()
    assert "drift" in kinds(cycles("m2", 60, 25, 50_000))
    [incident] = monitor.incidents()
    monitor.accept(incident.id)
    assert [notice.kind for notice in monitor.notices()] == ["frozen", "new_normal"]
    assert kinds(cycles("m2", 60, 25, 70_000)) == set()
    assert kinds(cycles("m1", 60, 1, 90_000)) == {"late"}
