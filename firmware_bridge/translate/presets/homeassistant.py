"""Home Assistant's mqtt_statestream and mqtt_eventstream. Both report an entity's state, changed or not."""

import re

import msgspec

from edge_ne.firmware_bridge.instants import UNKNOWN_ARRIVAL, parse_instant
from edge_ne.firmware_bridge.messages import Message, Reading, checked_text, decode
from edge_ne.firmware_bridge.topics import is_own_entity
from edge_ne.firmware_bridge.translate.observation import Observation
from edge_ne.firmware_bridge.translate.presets.payloads import is_object, plain

BIRTH_TOPIC = "homeassistant/status"

_STATE_TOPIC = re.compile(r".+/([a-z_]+)/([a-z0-9_]+)/state")
# The state of these entities is the time when they last fired.
_MOMENTARY = ("event.", "button.", "input_button.", "scene.", "tag.")
_FRESH = 60.0


class _State(msgspec.Struct):
    state: str
    last_changed: str | None = None


class _Change(msgspec.Struct):
    entity_id: str
    old_state: _State | None = None
    new_state: _State | None = None


class _Envelope(msgspec.Struct):
    event_type: object = None
    event_data: msgspec.Raw = msgspec.Raw(b"null")


_ENVELOPE, _CHANGE = msgspec.json.Decoder(_Envelope), msgspec.json.Decoder(_Change)


def read_birth(message: Message) -> Reading:
    """Home Assistant's own birth and last will, which speak for all its entities."""
    if message.payload not in (b"online", b"offline"):
        return Reading(ignored="it does not say whether Home Assistant is online")
    return Reading(availability=[("homeassistant", message.payload == b"online")])


def read(seen: Observation) -> None:
    topic, payload = seen.message.topic, seen.message.payload
    if (match := _STATE_TOPIC.fullmatch(topic)) and not is_object(payload):
        return _report(seen, f"{match[1]}.{match[2]}", plain(payload))
    if not (is_object(payload) and b'"event_type"' in payload and b'"event_data"' in payload):
        return seen.decline()
    envelope = decode(payload, _ENVELOPE)
    if envelope.event_type != "state_changed":
        return seen.ignore("only state_changed is read from the event stream")
    change = decode(bytes(envelope.event_data), _CHANGE)
    if is_own_entity(change.entity_id):
        return seen.ignore("edge-ne's own output")
    if change.new_state is None:
        return seen.ignore("the entity was removed")
    seen.set_time(change.new_state.last_changed)
    if change.old_state and change.old_state.state not in ("unavailable", "unknown"):
        seen.earlier_value(change.entity_id, change.old_state.state)
    return _report(seen, change.entity_id, change.new_state.state)


def _report(seen: Observation, entity: str, state: str) -> None:
    seen.device = f"homeassistant/{checked_text(entity, 'name')}"
    offline = state == "unavailable"
    was_offline = seen.memory.swap(f"offline:{entity}", "" if offline else None) is not None
    if offline or was_offline:
        seen.availability(not offline)
    if state in ("unavailable", "unknown", ""):
        seen.ignore(f"{entity} has no value")
    elif entity.startswith(_MOMENTARY):
        _report_firing(seen, entity, state)
    else:
        seen.value(entity, state)


def _report_firing(seen: Observation, entity: str, stamp: str) -> None:
    fired, arrival = parse_instant(stamp, seen.source.zone), seen.message.arrival
    last = seen.memory.swap(f"state:{entity}", stamp)
    # After a restart Home Assistant repeats the last firing, which may be the first that we hear of.
    if last == stamp or (last is None and arrival != UNKNOWN_ARRIVAL and fired < arrival - _FRESH):
        seen.ignore(f"{entity} has not fired again")
    else:
        seen.set_time(stamp)
        seen.occurrence(entity)
