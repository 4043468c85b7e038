"""CloudEvents 1.0 over MQTT: as JSON, or in binary mode with its attributes as user properties."""

import msgspec

from edge_ne.firmware_bridge.messages import BadInputError, decode, label
from edge_ne.firmware_bridge.translate.observation import Observation
from edge_ne.firmware_bridge.translate.presets.payloads import is_object


class _Attributes(msgspec.Struct):
    id: str | int
    source: str
    type: str
    subject: str | int | None = None
    time: str | None = None


_STRUCTURED = msgspec.json.Decoder(_Attributes)


def read(seen: Observation) -> None:
    payload, properties = seen.message.payload, seen.message.properties or {}
    if is_object(payload) and b'"specversion"' in payload:
        event = decode(payload, _STRUCTURED)
    elif "specversion" in properties:
        event = decode(msgspec.json.encode(dict(properties)), _STRUCTURED)
    else:
        return seen.decline()
    seen.id = label(event.id, "id")  # unique only within its source, which is part of the name
    if not (seen.id and event.source and event.type):
        raise BadInputError("a CloudEvent needs an id, a source and a type")
    seen.device, seen.key = event.source, label(event.subject, "subject")
    seen.set_time(event.time)
    return seen.occurrence(f"{event.source}.{event.type}")
