"""Brokers with limits and rules, and odd messages. None may leave the daemon deaf or mute."""

import json
import select
import signal
import socket
import ssl
import subprocess
import tracemalloc
from contextlib import closing, contextmanager
from urllib.error import HTTPError
from urllib.request import urlopen

import pytest
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from edge_ne.benchmarks.reliability.faults import run_faults
from edge_ne.benchmarks.rig import NATS
from edge_ne.edge.app.doctor import examine
from edge_ne.edge.config import Alerts, Config, Duration, HandRule
from edge_ne.edge.daemon import health, outbox
from edge_ne.firmware_bridge.mqtt import subscriptions
from edge_ne.firmware_bridge.mqtt.address import Address
from edge_ne.firmware_bridge.mqtt.broker import embedded_broker, free_port
from edge_ne.firmware_bridge.mqtt.connection import Connection, RefusedError
from edge_ne.firmware_bridge.mqtt.packets import LONGEST_KEPT, read_publish
from edge_ne.firmware_bridge.translate.sources import SourceConfig
from tests.edge.daemon.strict_broker import StrictBroker, packet, text
from tests.live import command, daemon_in_a_thread, until

OPEN = "allow_anonymous true\n"


@contextmanager
def serving(folder, url, rules=1, **options):
    written = tuple(HandRule(f"start{number}", f"done{number}", Duration(0.3)) for number in range(rules))
    config = Config(
        broker=url, device="dev", provider="numpy", rule=written, alerts=Alerts(grace=Duration(0)), **options
    )
    with daemon_in_a_thread(folder, config) as (daemon, _):
        yield daemon


def problem(daemon, name):
    return until(lambda: next((each for each in daemon.problems if each.name == name), None))


def events_of(daemon):
    return daemon.call(daemon.view.status).events


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_a_small_largest_packet_cuts_the_rules_and_lets_alerts_through(
    start_mosquitto, observe, tmp_path, protocol
):
    broker = start_mosquitto(extra=f"{OPEN}max_packet_size 10000")
    site = observe(broker.port)
    with serving(tmp_path / "dev", f"{broker.url}?protocol={protocol}", rules=40) as daemon:
        assert 0 < len(site.wait("rules")) < 40
        site.publish("events/start0", {})
        assert site.wait("alerts")["head"] == "done0"
        assert daemon.connection.connections <= (1 if protocol == "5" else 4)


def test_no_more_is_in_flight_than_the_broker_takes(tmp_path):
    with (
        closing(StrictBroker(in_flight=10)) as broker,
        serving(tmp_path / "dev", broker.url, rules=12) as daemon,
    ):
        until(lambda: broker.subscribed)
        broker.send("events/all", json.dumps([{"event": f"start{number}"} for number in range(12)]))
        until(lambda: len(broker.taken["edge-ne/dev/alerts"]) >= 12)
        assert (daemon.connection.connections, len(broker.taken["edge-ne/dev/alerts"])) == (1, 12)


@pytest.mark.parametrize(("setting", "name"), [("retain_available false", "retain"), ("max_qos 0", "qos")])
def test_a_broker_that_retains_nothing_or_has_only_qos_0_is_served(start_mosquitto, tmp_path, setting, name):
    broker = start_mosquitto(extra=OPEN + setting)
    with (
        serving(tmp_path / "dev", broker.url) as daemon,
        Connection(broker.address, ["edge-ne/dev/alerts"]) as site,
    ):
        assert not problem(daemon, name).grave
        site.publish("events/start0", b"{}")
        [alert] = until(lambda: site.poll(0.1))
        assert json.loads(alert.message.payload)["head"] == "done0"
        assert daemon.connection.connections == 1


def test_a_byte_order_mark_in_a_property_stops_nothing(mosquitto, tmp_path):
    user = b"\x26" + text("note") + text("\ufeffhello")
    with (
        serving(tmp_path / "dev", mosquitto.url) as daemon,
        socket.create_connection(("127.0.0.1", mosquitto.port)) as raw,
    ):
        raw.sendall(packet(0x10, text("MQTT") + b"\x05\x02\x00\x00\x00" + text("odd")))
        for number in (1, 2):
            raw.sendall(packet(0x32, text("events/door") + bytes([0, number, len(user)]) + user + b"{}"))
        until(lambda: events_of(daemon) == 2)
        assert daemon.connection.connections == 1


def test_a_publish_is_read_as_paho_writes_it():
    properties = Properties(PacketTypes.PUBLISH)
    properties.PayloadFormatIndicator, properties.MessageExpiryInterval, properties.TopicAlias = 1, 60, 3
    properties.ContentType, properties.ResponseTopic, properties.CorrelationData = (
        "x" * 200,
        "back",
        b"\x00\xff",
    )
    properties.SubscriptionIdentifier, properties.UserProperty = 300, [("a", "1"), ("b", "ø")]
    message, *rest = read_publish(0x33, text("t/ø") + b"\x01\x02" + properties.pack() + b"body", True)
    assert (message.topic, message.payload, message.retained, message[-1]) == (
        "t/ø",
        b"body",
        True,
        {"a": "1", "b": "ø"},
    )
    assert rest == [258, 1, False, "back", b"\x00\xff"]


def test_a_huge_message_is_refused_without_being_held(mosquitto, observe, tmp_path):
    site = observe(mosquitto.port, "nothing")
    site.publish("events/huge", bytes(10 * LONGEST_KEPT), retain=True)
    site.publish("events/small", {}, retain=True)
    tracemalloc.start()
    with Connection(mosquitto.address, ["events/#"]) as connection:
        sizes = []
        until(
            lambda: (
                sizes.extend(len(each.message.payload) for each in connection.poll(0.1)) or len(sizes) == 2
            )
        )
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (min(sizes), peak < 4 * LONGEST_KEPT) == (2, True)


def test_a_refused_alert_is_kept_told_of_everywhere_and_sent_once_it_is_allowed(
    start_mosquitto, observe, tmp_path, monkeypatch, caplog
):
    monkeypatch.setattr(outbox, "_RETRY_AFTER", 0.2)
    (acl := tmp_path / "acl").write_text("topic deny edge-ne/dev/alerts\ntopic readwrite #\n")
    broker, port, state = start_mosquitto(extra=f"{OPEN}acl_file {acl}"), free_port(), tmp_path / "dev"
    site = observe(broker.port)
    with serving(state, broker.url, http=str(port)) as daemon:
        site.publish("events/start0", {})
        cause = problem(daemon, "write edge-ne/dev/alerts").cause
        assert (
            site.wait("status", lambda status: status["online"] and not status["healthy"])["problems"][0][
                "cause"
            ]
            == cause
        )
        with pytest.raises(HTTPError) as refusal, urlopen(f"http://127.0.0.1:{port}/healthz"):
            pass
        assert cause in json.load(refusal.value)["problem"]
        assert cause in caplog.text
        assert command("status", "--state", state, "--json")[0]["problems"][0]["cause"] == cause
        assert ("failed", cause) in [
            (each.outcome, each.detail) for each in examine(state, None, None, "numpy")
        ]
        acl.write_text("topic readwrite #\n")
        broker.process.send_signal(signal.SIGHUP)
        assert site.wait("alerts")["head"] == "done0"
        until(lambda: not daemon.problems)
    assert len(site.on("alerts")) == 1


def test_a_denied_wide_filter_leaves_the_narrower_and_is_asked_for_again(tmp_path, monkeypatch):
    monkeypatch.setattr(subscriptions, "_ASK_AGAIN_AFTER", 0.2)
    sources = SourceConfig(), SourceConfig(preset="homeassistant")
    with (
        closing(StrictBroker(denied={"#"})) as broker,
        serving(tmp_path / "dev", broker.url, source=sources) as daemon,
    ):
        assert problem(daemon, "read #").grave
        until(
            lambda: (
                {"events/#", "edge-ne/dev/sync", "edge-ne/dev/query", "edge-ne/dev/fleet/request"}
                <= broker.subscribed
            )
        )
        broker.denied.clear()
        until(lambda: broker.subscribed == {"#"} and not any(each.grave for each in daemon.problems))


def test_with_every_event_topic_denied_it_is_not_listening(tmp_path, caplog):
    caplog.set_level("INFO")
    with (
        closing(StrictBroker(denied={"events/#"})) as broker,
        serving(tmp_path / "dev", broker.url) as daemon,
    ):
        assert problem(daemon, "read events/#").grave
        assert daemon.call(lambda: daemon._engine.state.knowledge.outages.ongoing(""))
    assert "listening to" not in caplog.text


@pytest.mark.parametrize("rule", ["topic write edge-ne/dev/sync", "topic read edge-ne/dev/sync"])
def test_a_denied_marker_is_told_at_once_and_delays_no_alert(
    start_mosquitto, observe, tmp_path, monkeypatch, rule
):
    monkeypatch.setattr("edge_ne.edge.daemon.watermark._GIVE_UP", 1000)
    allowed = "".join(
        f"topic readwrite {each}\n" for each in ("events/#", "edge-ne/dev/alerts", "edge-ne/dev/incidents")
    )
    (tmp_path / "acl").write_text(f"{allowed}{rule}\n")
    broker = start_mosquitto(extra=f"{OPEN}acl_file {tmp_path / 'acl'}")
    with serving(tmp_path / "dev", broker.url) as daemon:
        site = observe(broker.port)
        assert "ACL" in problem(daemon, "sync").fix
        site.publish("events/start0", {})
        assert site.wait("alerts")["kind"] == "overdue"


def test_hearing_nothing_gets_a_hint_and_so_does_hearing_no_event(mosquitto, observe, tmp_path, monkeypatch):
    monkeypatch.setattr(health, "_FIRST_HINT", 0.2)
    with serving(tmp_path / "dev", mosquitto.url) as daemon:
        site = observe(mosquitto.port)
        assert problem(daemon, "quiet").cause.startswith("nothing has come on events/#")
        site.publish("events/door", "not JSON")
        until(lambda: "preview" in problem(daemon, "quiet").fix)
        site.publish("events/door", {})
        until(lambda: not daemon.problems)


def test_two_daemons_with_one_id_back_off_and_say_why(mosquitto, tmp_path):
    with serving(tmp_path / "one", mosquitto.url) as one, serving(tmp_path / "other", mosquitto.url) as other:
        for daemon in (one, other):
            assert "--device" in problem(daemon, "thrown off").fix
        assert one.connection.connections + other.connection.connections < 14


@pytest.mark.parametrize(
    ("preset", "topic", "source"),
    [
        ("homeassistant", "homeassistant/status", "homeassistant"),
        ("frigate", "frigate/yard/status/detect", "frigate/yard"),
    ],
)
def test_a_publishers_own_offline_message_is_heeded(mosquitto, observe, tmp_path, preset, topic, source):
    with serving(
        tmp_path / "dev", mosquitto.url, source=(SourceConfig(preset=preset),), home_assistant=True
    ) as daemon:
        site = observe(mosquitto.port)
        for word, offline in (("offline", {source}), ("online", set())):
            site.publish(topic, word)
            until(lambda offline=offline: daemon.call(daemon.view.site).offline == offline)


def test_the_embedded_broker_loses_no_one_shot_message_and_turns_mqtt_5_away_at_once():
    hello = packet(0x10, text("MQTT") + b"\x04\x02\x00\x00" + text("once"))
    with (
        embedded_broker(port := free_port()) as address,
        Connection(address, ["#"], session="daemon") as connection,
    ):
        connection.publish("edge-ne/dev/rules", bytes(5000), retain=True)
        connection.flush(10)
        for number in range(20):
            with socket.create_connection(("127.0.0.1", port)) as raw:
                raw.sendall(hello.replace(b"once", b"%04d" % number))
                raw.recv(4)
                raw.sendall(3 * packet(0x30, text("events/door") + b"{}") + packet(0xE0, b""))
        heard = []
        until(
            lambda: (
                heard.extend(each for each in connection.poll(0.1) if each.message.topic == "events/door")
                or len(heard) == 60
            )
        )
        with socket.create_connection(("127.0.0.1", port), timeout=10) as raw:
            raw.sendall(packet(0x10, text("MQTT") + b"\x05\x02\x00\x3c\x03\x21\x00\x14" + text("")))
            assert raw.recv(5)[3] == 0x84


def test_a_home_made_ca_is_taken_under_python_3_13s_strict_check(start_mosquitto, tmp_path, monkeypatch):
    def openssl(words):
        subprocess.run(["openssl", *words.split()], check=True, capture_output=True, cwd=tmp_path)

    def strict_context(make=ssl.create_default_context, **options):
        context = make(**options)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes"
    signed = "-addext subjectAltName=IP:127.0.0.1 -CA ca.pem -CAkey ca.key"
    openssl(f"{request} -subj /CN=ca -keyout ca.key -out ca.pem")
    openssl(f"{request} -subj /CN=hub {signed} -keyout hub.key -out hub.pem")
    port = start_mosquitto(extra=f"{OPEN}certfile {tmp_path}/hub.pem\nkeyfile {tmp_path}/hub.key").port
    monkeypatch.setattr(ssl, "create_default_context", strict_context)
    with Connection(Address.parse(f"mqtts://127.0.0.1:{port}?ca={tmp_path}/ca.pem")) as connection:
        assert connection.connected
    monkeypatch.setenv("SSL_CERT_FILE", f"{tmp_path}/ca.pem")
    with pytest.raises(RefusedError, match=r"Python 3\.13"):
        Connection(Address.parse(f"mqtts://127.0.0.1:{port}")).connect()


@pytest.mark.skipif(not NATS, reason="nats-server is not installed")
def test_kills_lose_and_double_nothing_on_another_broker():
    # With no restart, at which nats-server 2.9 itself loses messages that it has acknowledged.
    faults = run_faults(kills=3, restarts=0, nats=True)
    assert faults.alerts
    assert faults.passed, faults


def test_on_the_embedded_broker_a_publisher_waits_until_the_daemon_listens():
    port = free_port()
    with (
        embedded_broker(port, first="daemon") as address,
        socket.create_connection(("127.0.0.1", port)) as raw,
    ):
        raw.sendall(packet(0x10, text("MQTT") + b"\x04\x02\x00\x00" + text("early")))
        raw.sendall(packet(0x30, text("events/door") + b"{}"))
        assert not select.select([raw], [], [], 0.3)[0]
        with Connection(address, ["events/#"], session="daemon") as connection:
            assert until(lambda: connection.poll(0.1))[0].message.topic == "events/door"
