"""Alerts from a real daemon, through mosquitto, by the wall clock."""

import signal
import time
from datetime import datetime

import pytest

from tests.live import run, run_json
from tests.streams import DAY, START, after, irregular, native, stream


@pytest.fixture
def taught(mosquitto, serve, observe, tmp_path):
    """Starts a daemon that has learned that `full` follows `pump` after a lag."""
    config = tmp_path / "site.toml"
    config.write_text("[alerts]\nunusual_time = false")  # Or the alerts would depend on the hour of the run.

    def start(lag):
        daemon = serve("--broker", mosquitto.url, "--grace", "500ms", "--config", config)
        site, bodies = observe(mosquitto.port), irregular(60)
        site.publish("events/history", native(stream(pump=bodies, full=after(bodies, lag))))
        site.wait("rules", lambda rules: rules and rules[0]["support"] == 60)
        return daemon, site

    return start


def wait_past(instant, more=0):
    time.sleep(
        max(datetime.fromisoformat(instant.replace("Z", "+00:00")).timestamp() + more - time.time(), 0)
    )


def test_an_alert_and_its_resolution_across_a_restart(taught):
    daemon, site = taught(2)
    site.publish("events/pump", {})
    expected = site.wait("expected")
    assert (expected["body"], expected["head"], expected["key"]) == ("pump", "full", None)
    assert expected["probability"] > 0.95
    overdue = site.wait("alerts")
    assert (overdue["kind"], overdue["rule"]) == ("overdue", expected["rule"])
    assert overdue["time"] > expected["latest"]

    daemon.stop()
    daemon.start()
    site.publish("events/full", {})
    site.wait("alerts", lambda alert: alert["kind"] == "resolved")
    assert [alert["kind"] for alert in site.on("alerts")] == ["overdue", "resolved"]


def test_an_open_expectation_survives_a_kill(taught):
    daemon, site = taught(25)
    site.publish("events/pump", {})
    expected = site.wait("expected")
    daemon.stop(signal.SIGKILL)
    daemon.start()
    assert site.wait("alerts")["body_time"] == expected["body_time"]


@pytest.mark.parametrize("down", ["daemon", "broker"])
def test_no_alert_comes_of_downtime(taught, mosquitto, observe, down):
    daemon, site = taught(4)
    site.publish("events/pump", {})
    expected = site.wait("expected")
    victim = daemon if down == "daemon" else mosquitto
    victim.stop()
    wait_past(expected["latest"], 1)
    victim.start()
    site = observe(mosquitto.port)
    site.publish("events/other", {})
    site.wait("status", lambda status: status["events"] == 122 and status["expectations"] == 0)
    assert "overdue" not in daemon.log
    assert run_json("rules", "--state", daemon.state)[0]["confidence"] == 1


def test_a_lag_that_moves_from_five_to_eight_minutes_is_followed(taught):
    _, site = taught(300)
    [before] = site.on("rules")[-1]
    bodies = irregular(15, seed=7, start=START + 6 * DAY)
    site.publish("events/history", native(stream(pump=bodies, full=after(bodies, 480))))
    [rule] = site.wait("rules", lambda rules: rules and rules[0]["lag"] > 450)
    assert rule["id"] == before["id"]
    assert before["lag_high"] < rule["lag_low"] < 480 < rule["lag_high"]


def test_the_owner_corrects_a_running_daemon(taught):
    daemon, site = taught(2)
    run("mute", "pump", "full", "--state", daemon.state)
    site.wait("rules", lambda rules: rules and rules[0]["muted"])
    site.publish("events/pump", {})
    site.wait("status", lambda status: status["events"] == 121)
    assert site.on("expected") == []

    site.heard.clear()
    run("forget", "pump", "full", "--state", daemon.state)
    site.wait("rules", lambda rules: rules == [])
    run("forget", "full", "--state", daemon.state)
    site.wait("status", lambda status: status["types"] == 1)
