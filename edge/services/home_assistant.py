"""Appearing in Home Assistant as one device, by MQTT discovery.

The entities read the `status` and `alerts` topics through templates, so nothing is published twice.
Every object id begins with `edge_ne_`, by which the translator knows Home Assistant's echo of them.
"""

import json
import re
import time

import msgspec

from edge_ne.edge.daemon.service import Host, Service
from edge_ne.edge.services.actions import ACTION, UnfitActionError, act
from edge_ne.edge.watches.kinds import alert_titles
from edge_ne.firmware_bridge.messages import BadInputError, decode
from edge_ne.firmware_bridge.mqtt.address import device_topic
from edge_ne.firmware_bridge.mqtt.connection import Delivery
from edge_ne.trainer.core.version import VERSION

_BIRTH_TOPIC = "homeassistant/status"
_LEAST_GAP = 1.0
_GAUGE = {"state_class": "measurement"}
_DIAGNOSTIC = {"entity_category": "diagnostic"}
# These can change every second, which would fill Home Assistant's database unasked.
_RESTLESS = {"enabled_by_default": False}
_STATUS_SENSORS: dict[str, tuple[str, dict[str, object]]] = {
    "rules": ("Rules", {**_GAUGE, "icon": "mdi:ray-start-arrow"}),
    "alerting_rules": ("Alerting rules", {**_GAUGE, "icon": "mdi:bell-cog"}),
    "types": ("Event types", {**_GAUGE, "icon": "mdi:shape"}),
    "expectations": ("Expectations", {**_GAUGE, **_RESTLESS, "icon": "mdi:timer-sand"}),
    "events": ("Events", {**_RESTLESS, **_DIAGNOSTIC, "state_class": "total_increasing"}),
    "rejected": ("Rejected messages", {**_DIAGNOSTIC, "state_class": "total_increasing"}),
    "provider": ("Provider", {**_DIAGNOSTIC, "icon": "mdi:chip"}),
}
_BUTTONS = {
    "ack": ("Acknowledge", "mdi:check"),
    "snooze": ("Snooze for 2 hours", "mdi:sleep"),
    "accept": ("Accept as normal", "mdi:check-all"),
    "mute": ("Mute", "mdi:bell-off"),
}
_SWITCHES = {
    "away": ("Away", "home", "value_json.mode == 'away'", "mdi:bag-suitcase"),
    "freeze": ("Frozen", "thaw", "value_json.frozen", "mdi:snowflake"),
}


def discovery(device: str, *, actions: bool = False, incident: str = "") -> tuple[str, dict[str, object]]:
    """The topic and the payload that announce a device. Its buttons are for the `incident` with this id."""
    status, alerts = device_topic(device, "status"), device_topic(device, "alerts")
    node = "edge_ne_" + device.replace(".", "_dot_")  # A discovery topic's levels may hold no dot.
    slug = re.sub("[^a-z0-9]+", "_", f"edge_ne_{device}".lower()).rstrip("_")
    online = "{{ 'online' if value_json.online else 'offline' }}"
    available = {"availability_topic": status, "availability_template": online}
    components: dict[str, dict[str, object]] = {}

    def entity(platform: str, key: str, name: str, **options: object) -> None:
        ids = {"unique_id": f"{node}_{key}", "default_entity_id": f"{platform}.{slug}_{key}"}
        components[key] = {"p": platform, **ids, "name": name, **options}

    def add(platform: str, key: str, name: str, topic: str, template: str, **options: object) -> None:
        entity(platform, key, name, state_topic=topic, value_template=template, **options)

    states = {"payload_on": "online", "payload_off": "offline"}
    add("binary_sensor", "online", "Online", status, online, device_class="connectivity", **states)
    overdue = "{{ 'ON' if value_json.overdue else 'OFF' }}"
    add("binary_sensor", "overdue", "Overdue", status, overdue, device_class="problem", **available)
    as_event = "{{ dict(value_json, event_type=value_json.kind) | tojson }}"
    kinds = list(alert_titles())
    # It has no availability, since coming back from `unavailable` would look like a new alert.
    add("event", "alert", "Alert", alerts, as_event, event_types=kinds, icon="mdi:bell-alert")
    message = "{{ value_json.message[:255] }}"  # The most that a state holds.
    add("sensor", "last_alert", "Last alert", alerts, message, icon="mdi:message-alert")
    for key, (name, options) in _STATUS_SENSORS.items():
        add("sensor", key, name, status, f"{{{{ value_json.{key} }}}}", **available, **options)
    foremost = "{{ value_json.incident or 'Nothing is wrong' }}"
    add("sensor", "incident", "Incident", status, foremost, icon="mdi:alert-circle", **available)
    if actions:
        # At QoS 0 the broker keeps no press for a daemon that is away.
        command = {"command_topic": device_topic(device, "action"), "qos": 0, **available}
        when_open = "{{ 'online' if value_json.online and value_json.incidents else 'offline' }}"
        for key, (name, icon) in _BUTTONS.items():
            press = json.dumps({"action": key, "incident": incident})
            entity(
                "button",
                key,
                name,
                payload_press=press,
                icon=icon,
                **command | {"availability_template": when_open},
            )
        for key, (name, undo, is_on, icon) in _SWITCHES.items():
            on, off = json.dumps({"action": key}), json.dumps({"action": undo})
            payloads = {"payload_on": on, "payload_off": off, "state_on": "ON", "state_off": "OFF"}
            add(
                "switch",
                key,
                name,
                status,
                f"{{{{ 'ON' if {is_on} else 'OFF' }}}}",
                icon=icon,
                **payloads,
                **command,
            )
    return f"homeassistant/device/{node}/config", {
        "dev": {
            "identifiers": [node],
            "name": f"edge-ne {device}",
            "model": "edge-ne",
            "sw_version": VERSION,
        },
        "o": {"name": "edge-ne", "sw_version": VERSION},
        "cmps": components,
        "qos": 1,
    }


class HomeAssistant(Service):
    """Announces the device at each connection, and whenever Home Assistant starts.

    It does so too when its buttons come to be for another incident, so that a press names the one shown.
    """

    name = "the Home Assistant service"

    def __init__(self, daemon: Host) -> None:
        self._daemon, self._actions = daemon, daemon.config.actions
        self.topics = [_BIRTH_TOPIC, *[daemon.topic("action")] * self._actions]
        self._wanted, self._next, self._incident = False, 0.0, ""

    def connected(self) -> None:
        self._wanted = True

    def handle(self, delivery: Delivery) -> None:
        message = delivery.message
        if message.topic == _BIRTH_TOPIC:
            self._wanted |= message.payload == b"online"
        elif not message.retained:
            try:
                act(self._daemon, decode(message.payload, ACTION))
            except (BadInputError, UnfitActionError) as error:
                self._daemon.reject(message.topic, str(error))

    def tick(self) -> None:
        daemon = self._daemon
        if self._actions and (foremost := daemon.view.foremost_incident()) and foremost.id != self._incident:
            self._wanted, self._incident = True, foremost.id
        if self._wanted and time.monotonic() >= self._next:
            topic, payload = discovery(daemon.device, actions=self._actions, incident=self._incident)
            self._wanted = not daemon.connection.publish(topic, msgspec.json.encode(payload), retain=True)
            self._next = time.monotonic() + _LEAST_GAP
