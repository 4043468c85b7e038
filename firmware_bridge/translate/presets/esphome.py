"""ESPHome: `<node>/<component>/<name>/state`, with one more level for the parts of a climate or a fan."""

import re

from edge_ne.firmware_bridge.messages import label
from edge_ne.firmware_bridge.translate.observation import Observation
from edge_ne.firmware_bridge.translate.presets.payloads import is_object, json_object, plain, report_life

_STATE_TOPIC = re.compile(
    r"(.+?)/(alarm_control_panel|binary_sensor|climate|cover|event|fan|light|lock|number|select|sensor|switch"
    r"|text|valve)/([^/]+(?:/[^/]+)?)/state"
)


def read(seen: Observation) -> None:
    topic, payload = seen.message.topic, seen.message.payload
    if topic.endswith("/status") and payload in (b"online", b"offline"):
        seen.device = f"esphome/{topic.removesuffix('/status')}"
        return report_life(seen, plain(payload))
    if not (match := _STATE_TOPIC.fullmatch(topic)):
        return seen.decline()
    node, component, name = match.groups()
    seen.device, field = f"esphome/{node}", f"{node}.{name.replace('/', '.')}"
    if payload in (b"", b"None"):
        return seen.ignore(f"{field} has no value")
    if component != "event":
        return seen.value(field, json_object(payload).get("state") if is_object(payload) else plain(payload))
    kind = label(json_object(payload).get("event_type"), "event_type")
    return seen.occurrence(f"{field}={kind}") if kind else seen.ignore("it has no event_type")
