import json
import re

import pytest
from jinja2 import StrictUndefined
from jinja2.sandbox import ImmutableSandboxedEnvironment

from edge_ne.edge.services.home_assistant import discovery
from edge_ne.firmware_bridge.topics import is_own_entity
from tests.live import until

TOPIC = "homeassistant/device/edge_ne_dev/config"


def render(template, payload):
    """As Home Assistant does, but a missing field is an error."""
    return (
        ImmutableSandboxedEnvironment(undefined=StrictUndefined)
        .from_string(template)
        .render(value_json=payload)
    )


@pytest.mark.parametrize("device", ["dev", "Barn.2", "a--b_"])
def test_ids_are_ones_that_home_assistant_takes_and_the_translator_ignores(device):
    topic, payload = discovery(device)
    assert re.fullmatch(r"homeassistant/device/[a-zA-Z0-9_-]+/config", topic)
    components = payload["cmps"].values()
    assert len({each["unique_id"] for each in components}) == len(components)
    for each in components:
        assert re.fullmatch(rf"{each['p']}\.edge_ne(_[a-z0-9]+)+", each["default_entity_id"])
        assert is_own_entity(each["default_entity_id"])


def test_entities_follow_the_daemon_and_their_echo_is_not_learned(tmp_path, mosquitto, serve, observe):
    head, config = 'tank "full" ' + "x" * 230, tmp_path / "site.toml"
    config.write_text(f"[[rule]]\nbody = 'light.hall=on'\nhead = '{head}'\nwithin = '200ms'\n")
    observer = observe(mosquitto.port, "#")
    options = "--home-assistant", "--preset", "homeassistant", "--config", config, "--grace", "100ms"
    daemon = serve("--broker", mosquitto.url, *options)

    def announcements(client):
        return [message for message in client.heard if message.topic == TOPIC]

    until(lambda: announcements(observer))
    latecomer = observe(mosquitto.port, TOPIC)
    [retained] = until(lambda: announcements(latecomer))
    assert retained.retain
    observer.publish("homeassistant/status", "online")
    until(lambda: len(announcements(observer)) == 2)

    entities = json.loads(retained.payload)["cmps"]
    for entity in entities.values():
        for state in ("one", "two"):
            observer.publish(f"homeassistant/{entity['default_entity_id'].replace('.', '/')}/state", state)
    for state in ("off", "on"):
        observer.publish("homeassistant/light/hall/state", state)
    alert = observer.wait("alerts")
    status = observer.wait("status", lambda status: status["overdue"])
    assert (status["events"], status["rejected"]) == (1, 0)

    heard = {"edge-ne/dev/status": status, "edge-ne/dev/alerts": alert}
    states = {
        key: render(each["value_template"], heard[each["state_topic"]]) for key, each in entities.items()
    }
    event = json.loads(states["alert"])
    assert (event["event_type"], event["head"]) == ("overdue", head)
    assert event["event_type"] in entities["alert"]["event_types"]
    assert len(states["last_alert"]) == 255 < len(alert["message"])
    assert (states["rules"], states["overdue"], states["online"]) == (
        "1",
        "ON",
        entities["online"]["payload_on"],
    )

    daemon.process.kill()
    will = observer.wait("status", lambda status: not status["online"])
    assert render(entities["rules"]["availability_template"], will) == "offline"
