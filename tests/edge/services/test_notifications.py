import json
import signal
import socket
from datetime import datetime, timedelta, timezone

import pytest

from tests.live import command, run, until
from tests.webhook import SECRET

RULE = "[[rule]]\nbody = 'job/started'\nhead = 'job/done'\nwithin = '300ms'\n"


@pytest.fixture
def config(tmp_path):
    path = tmp_path / "site.toml"
    path.write_text(RULE)
    return path


@pytest.fixture
def start(mosquitto, serve, config):
    return lambda *options: serve("--broker", mosquitto.url, "--config", config, "--grace", "100ms", *options)


@pytest.fixture
def observer(mosquitto, observe):
    return observe(mosquitto.port)


def test_three_hundred_jobs_that_fail_together_are_one_notification_and_their_end_another(
    start, observer, webhook
):
    daemon = start("--notify", webhook.start().url)
    observer.publish("events/job/started", [{"key": f"job-{n}"} for n in range(300)])
    until(lambda: len(observer.on("alerts")) == 300 and webhook.taken)
    [id_] = {each["incident"] for each in observer.on("alerts")}
    command("accept", id_, "--state", daemon.state)
    until(lambda: "dev: Accepted as normal" in webhook.titles)

    first, _ = webhook.taken
    assert (first["title"], first["type"]) == ("dev: Overdue", "failure")
    assert "job/done" in first["message"]
    assert f"Incident {id_} began" in first["message"]
    assert "300 alerts" in webhook.taken[1]["message"]


def test_what_is_due_while_the_server_is_down_arrives_after_a_kill_and_no_secret_is_shown(
    start, observer, webhook
):
    daemon = start("--notify", webhook.url)
    observer.publish("events/job/started", {})
    status = observer.wait("status", lambda status: status["problems"])
    assert "notify URL 1 (JSON) takes no notifications, as it cannot be reached" in json.dumps(status)
    webhook.status = 503
    webhook.start()
    observer.wait("status", lambda status: "HTTP status 503" in json.dumps(status))
    daemon.kill()
    shown = [daemon.log, command("status", "--state", daemon.state)]

    webhook.status = 200
    daemon = start("--notify", webhook.url)
    until(lambda: "told notify URL 1" in daemon.log)
    shown.append(daemon.log)
    daemon.process.terminate()
    assert daemon.process.wait(60) == 0
    daemon = start("--notify", webhook.url)
    command("accept", observer.wait("incidents")["id"], "--state", daemon.state)
    until(lambda: len(webhook.taken) > 1)
    assert webhook.titles == ["dev: Overdue", "dev: Accepted as normal"]

    shown += [each.payload.decode() for each in observer.heard]
    shown += [path.read_bytes().decode("latin-1") for path in daemon.state.rglob("*") if path.is_file()]
    assert not [text for text in shown if SECRET in text]


def test_a_server_that_never_answers_holds_up_neither_the_stream_nor_another_target(start, observer, webhook):
    with socket.create_server(("127.0.0.1", 0)) as mute:
        mute.settimeout(60)
        start("--notify", f"json://127.0.0.1:{mute.getsockname()[1]}/", "--notify", webhook.start().url)
        observer.publish("events/job/started", {"key": "first"})
        with mute.accept()[0]:
            observer.publish("events/job/started", {"key": "second"})
            observer.wait("alerts", lambda alert: alert["key"] == "second")
            until(lambda: webhook.taken)
            assert not any(each["problems"] for each in observer.on("status"))


def test_quiet_hours_hold_it_back_until_they_are_over(start, observer, webhook, config):
    first, last = (datetime.now(timezone.utc) + timedelta(hours=hours) for hours in (-1, 1))
    config.write_text(f"notify = '{webhook.start().url}'\nquiet_hours = '{first:%H:%M}-{last:%H:%M}'\n{RULE}")
    daemon = start()
    observer.publish("events/job/started", {})
    command("accept", observer.wait("incidents")["id"], "--state", daemon.state)
    observer.wait("incidents", lambda incident: incident["accepted"])
    # A notification that had been begun would be finished before the daemon ends.
    daemon.process.terminate()
    assert daemon.process.wait(60) == 0
    assert not webhook.tries

    daemon = start()
    config.write_text(f"notify = '{webhook.url}'\n{RULE}")
    daemon.process.send_signal(signal.SIGHUP)
    assert until(lambda: webhook.titles) == ["dev: Accepted as normal"]


def test_doctor_sends_a_test_only_when_asked(webhook):
    def notify_checks(*options):
        said = run("doctor", "--json", "--provider", "numpy", "--notify", webhook.url, *options, check=False)
        assert SECRET not in said.stdout + said.stderr
        return [each["outcome"] for each in json.loads(said.stdout)["checks"] if each["name"] == "notify"]

    assert notify_checks("--send-test") == ["failed"]
    webhook.start()
    assert (notify_checks(), webhook.tries) == (["skipped"], 0)
    assert (notify_checks("--send-test"), webhook.titles) == (["ok"], ["doctor: a test from edge-ne"])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--notify", f"pigeon://loft/{SECRET}"], "notify URL 1 is not one that Apprise knows"),
        (["--quiet-hours", "at night"], "as in 22:00-07:00"),
        (["--remind", "5s"], "a minute or more apart"),
    ],
)
def test_a_wrong_setting_is_refused_at_the_start(tmp_path, mosquitto, options, cause):
    said = run("serve", "--state", tmp_path / "state", "--broker", mosquitto.url, *options, check=False)
    assert said.returncode
    assert cause in said.stderr
    assert SECRET not in said.stderr
