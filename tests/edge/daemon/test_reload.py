import signal
import socket
from urllib.request import ProxyHandler, build_opener

import pytest

from edge_ne.firmware_bridge.mqtt.broker import free_port
from tests.live import run, until


def rule(head, within="200ms"):
    return f"[[rule]]\nbody = 'pump'\nhead = '{head}'\nwithin = '{within}'\n"


@pytest.fixture
def config(tmp_path):
    path = tmp_path / "site.toml"
    path.write_text(rule("old"))
    return path


def reload(daemon, config, text, said="the config has been read again"):
    before = daemon.log.count(said)
    config.write_text(text)
    daemon.process.send_signal(signal.SIGHUP)
    until(lambda: daemon.log.count(said) > before)


def test_new_rules_and_topics_take_over_and_no_event_is_lost(mosquitto, serve, observe, config):
    port, observer = free_port(), observe(mosquitto.port)
    daemon = serve("--broker", mosquitto.url, "--config", config, "--grace", "100ms", "--http", port)
    for round_ in range(3):
        for n in range(200):
            observer.client.publish(f"events/tick{n % 5}", f'{{"key": "{round_}-{n}"}}', qos=1)
            if n == 100:
                reload(daemon, config, rule("old"))
    observer.wait("status", lambda status: status["events"] == 600)

    reload(daemon, config, rule("new") + "[[source]]\ntopic = 'plant/#'\n")
    until(lambda: "listening to plant/#" in daemon.log)
    observer.publish("events/tick0", {})
    observer.publish("plant/x", {"event": "pump"})
    assert observer.wait("alerts")["head"] == "new"
    assert daemon.events == 601
    assert all(status["online"] for status in observer.on("status"))
    with build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{port}/healthz") as health:
        assert health.status == 200
    daemon.process.terminate()
    assert daemon.process.wait(60) == 0


def test_a_bad_config_is_refused_and_the_old_one_stays(mosquitto, serve, observe, config):
    observer = observe(mosquitto.port)
    daemon = serve("--broker", mosquitto.url, "--config", config, "--grace", "100ms")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for text, cause in [
            ("budget = [", "site.toml"),
            ("timezone = 'Mars/Olympus'", "Mars/Olympus"),
            ("notify = 'pigeon://loft'", "notify URL 1"),
            ("[learning]\ndim = 64", "dim"),
            (f"http = '{taken.getsockname()[1]}'", "another program is using that port"),
        ]:
            reload(daemon, config, f"{text}\n{rule('new')}", "the old one stays")
            status = observer.wait("status", lambda status, cause=cause: cause in str(status["problems"]))
            assert status["healthy"]
    observer.publish("events/pump", {})
    assert observer.wait("alerts")["head"] == "old"

    reload(daemon, config, rule("old"))
    until(lambda: not observer.on("status")[-1]["problems"])


def test_a_wait_that_is_open_outlasts_it_on_the_embedded_broker(serve, observe, config):
    config.write_text(rule("full", "4s"))
    daemon = serve("--port", port := free_port(), "--config", config, "--grace", "100ms")
    observer = observe(port)
    observer.publish("events/pump", {})
    observer.wait("expected")
    reload(daemon, config, rule("full", "4s") + "[alerts]\nbudget = 2")
    assert observer.wait("alerts")["head"] == "full"


def test_the_command_says_whether_the_daemon_took_its_config(mosquitto, serve, observe, config):
    daemon = serve("--broker", mosquitto.url, "--config", config, "--grace", "100ms")
    observer, command = observe(mosquitto.port), ("reload", "--state", daemon.state)
    config.write_text("timezone = 'Mars/Olympus'")
    refused = run(*command, check=False)
    assert (refused.returncode, "Mars/Olympus" in refused.stderr) == (1, True)

    config.write_text(rule("new"))
    assert "has read its config again" in run(*command).stdout
    observer.publish("events/pump", {})
    assert observer.wait("alerts")["head"] == "new"
    daemon.stop()
    assert "no daemon is running" in run(*command, check=False).stderr
    assert not list(daemon.state.glob("reload*"))
