from edge_ne.benchmarks.rig import until
from edge_ne.edge.storage.store import read_state
from tests.firmware_bridge.test_auto import expected, mixed
from tests.live import run_json
from tests.signals import washer

FIVE = ["zigbee2mqtt", "tasmota", "shelly", "esphome", "homeassistant"]
LONG_AGO = 1_700_000_000


def test_a_mixed_home_with_a_washer_needs_no_config(mosquitto, serve, observe, tmp_path):
    client, options = observe(mosquitto.port), ("--broker", mosquitto.url, "--preset", "auto")
    examples = mixed(FIVE)
    for one in reversed(examples):
        if one.retained and not one.expected:
            client.publish(one.topic, one.payload, retain=True)
    daemon = serve(*options)

    def counts():
        knowledge = read_state(tmp_path / "dev").knowledge
        return {name: knowledge.events_of(name) for name in knowledge.names()}

    def publish_and_wait(messages, mark):
        for topic, payload in (*messages, (f"events/{mark}", "{}")):
            client.publish(topic, payload)
        until(lambda: mark in counts())

    publish_and_wait(
        ((one.topic, one.payload) for one in examples if not one.retained or one.expected), "first"
    )
    assert counts().keys() == {*expected(examples), "first"}

    plug = [
        (
            "washer/events/rpc",
            {"method": "NotifyStatus", "params": {"ts": LONG_AGO + time, "switch:0": {"apower": watts}}},
        )
        for time, watts in washer(days=6, every=60)
    ]
    publish_and_wait(plug[:2880], "second")
    daemon.kill()  # The first two washes must not be forgotten.
    serve(*options)
    publish_and_wait(plug[2880:], "third")
    assert run_json("levels", "--state", tmp_path / "dev")["washer.switch:0.apower"]["names"] == ["off", "on"]
    assert [counts()[f"washer.switch:0.apower={state}"] for state in ("on", "off")] == [6, 6]
