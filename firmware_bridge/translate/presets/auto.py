"""Tells which publisher sent a message, from its topic and payload, and has that one's preset read it."""

import re
from collections.abc import Callable
from itertools import accumulate

from edge_ne.firmware_bridge.translate.observation import Observation
from edge_ne.firmware_bridge.translate.presets import (
    cloudevents,
    deepstream,
    esphome,
    frigate,
    homeassistant,
    kepware,
    opcua,
    shelly,
    sparkplug,
    tasmota,
    zigbee2mqtt,
)
from edge_ne.firmware_bridge.translate.presets.payloads import holds, is_object

_BY_PAYLOAD = {
    "homeassistant": homeassistant.read_event_stream,
    "cloudevents": cloudevents.read,
    "deepstream": deepstream.read,
    "kepware": kepware.read,
    "opcua": opcua.read,
}
_READERS: dict[str, Callable[[Observation], None]] = {
    "esphome": esphome.read,
    "frigate": frigate.read,
    "homeassistant": homeassistant.read,
    "shelly": shelly.read,
    "sparkplug": sparkplug.read,
    "tasmota": tasmota.read,
    "zigbee2mqtt": zigbee2mqtt.read,
}
_USUAL_BASES = {
    "zigbee2mqtt": "zigbee2mqtt",
    "frigate": "frigate",
    "shellies": "shelly",
    "spBv1.0": "sparkplug",
}
_DEEPEST_BASE = 4  # levels
_BRIDGE = re.compile(r"(.+)/bridge/(?:state|info|devices|groups|logging|event)")
_TASMOTA = re.compile(r"(?:.+/)?(?:stat|tele|cmnd)/(?:.+/)?[A-Z][A-Z0-9]*")
_SHELLY = re.compile(r".+/(?:events/rpc|status/[a-z0-9]+:[0-9]+)")
_ENTITY = re.compile(r"(.+?)/([a-z_]+)/([^/]+)/(?:[^/]+/)?state")
_STATESTREAM_ONLY = re.compile(
    r"(.+)/[a-z_]+/[a-z0-9_]+/(?:last_changed|last_updated|friendly_name|device_class)"
)
_FREE_TEXT = ("sensor", "select", "text", "number", "climate", "cover", "valve", "alarm_control_panel")


def read(seen: Observation) -> None:
    root = seen.message.topic.partition("/")[0]
    if found := _by_topic(seen, root):
        preset, seen.base = found
        seen.note_publisher(preset, seen.base)
        return _READERS[preset](seen)
    for preset, reader in _BY_PAYLOAD.items():
        seen.declined = False
        reader(seen)
        if not seen.declined:
            return seen.note_publisher(preset, root)
    return None


def _by_topic(seen: Observation, root: str) -> tuple[str, str] | None:
    """The preset, and the levels that the publisher's topics begin with."""
    topic, payload = seen.message.topic, seen.message.payload
    if match := _BRIDGE.fullmatch(topic):
        return _remember(seen, "zigbee2mqtt", match[1])
    if topic.endswith("/events") and holds(payload, b'"after"', b'"camera"', b'"entered_zones"'):
        return _remember(seen, "frigate", topic.removesuffix("/events"))
    for base in reversed(list(accumulate(topic.split("/")[:-1][:_DEEPEST_BASE], "{}/{}".format))):
        if preset := seen.memory.get(f"publisher:{base}") or _USUAL_BASES.get(base):
            return preset, base
    if _TASMOTA.fullmatch(topic):
        return "tasmota", root
    if _SHELLY.fullmatch(topic) or (topic.endswith("/online") and payload in (b"true", b"false")):
        return "shelly", root
    if root != topic and holds(payload, b'"linkquality"'):
        return _remember(seen, "zigbee2mqtt", root)
    return _entity_publisher(seen)


def _remember(seen: Observation, preset: str, base: str) -> tuple[str, str]:
    seen.memory.swap(f"publisher:{base}", preset)
    return preset, base


def _entity_publisher(seen: Observation) -> tuple[str, str] | None:
    """ESPHome's topics look like Home Assistant's statestream, so each base is judged by all it sends."""
    topic, payload = seen.message.topic, seen.message.payload
    if topic.endswith("/status") and payload in (b"online", b"offline"):
        base, sign = topic.removesuffix("/status"), None
        if seen.memory.get(f"entities:{base}") is None:
            seen.memory.swap(f"entities:{base}", "maybe esphome")
    elif match := _ENTITY.fullmatch(topic):
        base, sign = match[1], _sign(topic, match[2], payload)
    elif match := _STATESTREAM_ONLY.fullmatch(topic) or homeassistant.ATTRIBUTE_TOPIC.fullmatch(topic):
        base, sign = match[1], "homeassistant"
    else:
        return None
    verdict = seen.memory.get(f"entities:{base}")
    if sign and verdict in (None, "maybe esphome"):
        seen.memory.swap(f"entities:{base}", verdict := sign)
    if verdict is None:  # A node announces itself. In case that is yet to come, it has its baseline too.
        esphome.read(Observation(seen.source, "", seen.message._replace(retained=True)))
    return (verdict or "homeassistant").removeprefix("maybe "), base


def _sign(topic: str, component: str, payload: bytes) -> str | None:
    if topic.startswith("homeassistant/") or not esphome.STATE_TOPIC.fullmatch(topic):
        return "homeassistant"
    if not homeassistant.STATE_TOPIC.fullmatch(topic) or is_object(payload):
        return "esphome"
    if payload in (b"unavailable", b"unknown") or (component not in _FREE_TEXT and payload.islower()):
        return "homeassistant"
    return "esphome" if component not in _FREE_TEXT and payload.isalpha() else None
