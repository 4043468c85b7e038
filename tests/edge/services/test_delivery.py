"""Slow services, several recipients and on-call services, each played by a server on loopback."""

import json

import pytest

from edge_ne.firmware_bridge.mqtt.broker import free_port
from tests.live import command, run, until

RULES = "".join(f"[[rule]]\nbody = '{job}/started'\nhead = '{job}/done'\nwithin = '300ms'\n" for job in "ab")
# These services have fixed hosts, so the sender's process is pointed at the test's server as it starts.
REDIRECT = """
import sys
if "notify" in sys.orig_argv[-1]:
    from apprise.plugins import opsgenie, pagerduty
    opsgenie.OPSGENIE_API_LOOKUP["us"] = "http://127.0.0.1:{port}/v2/alerts"
    pagerduty.PAGERDUTY_API_LOOKUP["us"] = "http://127.0.0.1:{port}/v2/enqueue"
"""


@pytest.fixture
def observer(mosquitto, observe):
    return observe(mosquitto.port)


@pytest.fixture
def start(mosquitto, serve, tmp_path):
    (config := tmp_path / "site.toml").write_text(RULES)
    options = "--broker", mosquitto.url, "--config", config, "--grace", "100ms", "--provider", "numpy"
    return lambda *urls: serve(*options, *(f"--notify={url}" for url in urls))


def fail(observer, job):
    observer.publish(f"events/{job}/started", {})
    return observer.wait("incidents", lambda incident: f"{job}/done" in incident["subjects"])["id"]


def test_a_service_that_is_slow_to_answer_gets_one_copy(start, observer, webhook):
    webhook.delay = 7
    daemon = start(webhook.start().url)
    fail(observer, "a")
    until(lambda: "told notify URL 1" in daemon.log or webhook.tries > 1)
    assert webhook.titles == ["A is still running · dev"]


def test_a_refused_recipient_neither_blocks_the_others_nor_has_them_told_again(start, observer, webhook):
    def told(topic):
        return [each["title"][0].lower() for each in webhook.taken if each["topic"] == topic]

    webhook.refuses = lambda body: body["topic"] == "bob"
    start(f"ntfy://127.0.0.1:{webhook.start().port}/ann/bob/cat")
    fail(observer, "a")
    observer.wait("status", lambda status: "recipient 2 of notify URL 1" in str(status["problems"]))
    fail(observer, "b")
    until(lambda: len(told("ann")) > 1 and len(told("cat")) > 1)
    webhook.refuses = lambda body: False
    until(lambda: len(told("bob")) > 1)
    assert told("ann") == told("bob") == told("cat") == ["a", "b"]


def test_on_call_services_have_each_incident_resolved_by_its_own_key(
    start, observer, webhook, tmp_path, monkeypatch
):
    (tmp_path / "sitecustomize.py").write_text(REDIRECT.format(port=webhook.start().port))
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=":")
    monkeypatch.setenv("https_proxy", f"http://127.0.0.1:{free_port()}")  # Nothing may leave the machine.
    daemon = start("pagerduty://routing@key", "opsgenie://key/@ann/@bob")
    first, second = (f"edge-ne-dev-{fail(observer, job)}" for job in "ab")
    until(lambda: len(webhook.taken) >= 4)
    command("accept", second[-8:], "--state", daemon.state)
    until(lambda: daemon.log.count("Accepted as normal") == 2)

    paged = [(each["event_action"], each.get("dedup_key")) for each in webhook.taken if "routing_key" in each]
    assert paged == [("trigger", first), ("trigger", second), ("resolve", second)]
    *opened, closed = (each for each in webhook.taken if "/alerts" in each["path"])
    assert [(each["alias"], len(each["responders"])) for each in opened] == [(first, 2), (second, 2)]
    assert closed["path"] == f"/v2/alerts/{second}/close?identifierType=alias"


def test_doctor_fails_a_recipient_that_its_service_would_refuse():
    urls = {
        "ntfys://ntfy.example/fine_Topic-1": "is well formed",
        "ntfys://ntfy.example/my.topic": "nobody, as an ntfy topic is 1 to 64",
        "ntfys://ntfy.example/my topic": "nobody, as an ntfy topic is 1 to 64",
        f"ntfys://ntfy.example/fine/{'a' * 65}": "only some, as an ntfy topic is 1 to 64",
        "ntfys://ntfy.example/docs": "keeps that topic for its own pages",
        "ntfys://ntfy.sh/": "names no topic",
        "mailtos://user:secret@mail.example/ann@mail.example/bob": "only some, as a recipient is not written",
    }
    said = run("doctor", "--json", "--provider=numpy", *(f"--notify={url}" for url in urls), check=False)
    checks = [each for each in json.loads(said.stdout)["checks"] if each["name"] == "notify"]
    for number, words in enumerate(urls.values(), 1):
        check = next(each for each in checks if f"URL {number} " in each["detail"])
        assert words in check["detail"]
        assert check["outcome"] == ("skipped" if number == 1 else "failed")
