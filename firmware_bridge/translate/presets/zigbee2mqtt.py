"""Zigbee2MQTT. Each report repeats the device's whole cached state, but for the presses.

`last_seen` is the last radio contact and not the time of a change, so events take their arrival time.
"""

import re

from edge_ne.firmware_bridge.messages import label
from edge_ne.firmware_bridge.translate.observation import Observation
from edge_ne.firmware_bridge.translate.presets.payloads import (
    is_object,
    json_object,
    leaves,
    plain,
    report_life,
)

_PRESSES = {"action", "click", "button", "button_left", "button_right"}
_NOISE = re.compile(r"action_.*|last_seen|elapsed|update_available|(update|device)[.-].*")


def read(seen: Observation) -> None:
    levels, payload = seen.below_base(), seen.message.payload
    if not payload:
        return seen.ignore("an empty payload only clears a retained one")
    if levels == ["bridge", "state"] or (levels[-1] == "availability" and len(levels) > 1):
        seen.device = seen.base if levels[0] == "bridge" else "/".join([seen.base, *levels[:-1]])
        return report_life(seen, json_object(payload).get("state") if is_object(payload) else plain(payload))
    if levels[0] == "bridge":
        return seen.ignore("the bridge's own housekeeping")
    if not {"set", "get"}.isdisjoint(levels[1:]):
        return seen.ignore("a command, not a report")
    if is_object(payload) == seen.config.attribute_topics:
        return seen.ignore("a copy of a report in another form; see the option attribute_topics")
    fields = {levels.pop(): plain(payload)} if seen.config.attribute_topics else leaves(json_object(payload))
    device = "/".join(levels)
    seen.device = f"{seen.base}/{device}"
    for field, value in fields.items():
        if field in _PRESSES and not isinstance(value, bool | list):
            if action := label(value, field):  # older versions follow each press with an empty one
                seen.occurrence(f"{device}.{field}={action}")
        elif not _NOISE.fullmatch(field):
            seen.value(f"{device}.{field}", value)
    return None
