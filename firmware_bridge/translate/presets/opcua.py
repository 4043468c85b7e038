"""OPC UA PubSub in JSON (OPC 10000-14). The network header, and each field's own header, may be left out."""

from typing import Any

import msgspec

from edge_ne.firmware_bridge.messages import BadInputError, check_count, decode, label
from edge_ne.firmware_bridge.translate.observation import Observation
from edge_ne.firmware_bridge.translate.presets.payloads import leaves

_OPERATIONAL = 2  # of PubSubState
_BAD = 1 << 31  # A StatusCode's severity is in its top bits.


class _Message(msgspec.Struct, rename="pascal"):
    """A network message or a data set's, which share their fields' names."""

    message_type: str = ""
    publisher_id: str | int | None = None
    data_set_writer_name: str | None = None
    data_set_writer_id: str | int | None = None
    timestamp: str | None = None
    status: Any = None
    payload: dict[str, Any] = {}
    messages: "list[_Message] | _Message" = []


_MESSAGES = msgspec.json.Decoder(_Message | list[_Message])


def read(seen: Observation) -> None:
    payload = seen.message.payload
    is_json = payload[:32].lstrip()[:1] in (b"{", b"[")
    if not (is_json and (b'"ua-' in payload or (b'"Payload"' in payload and b'"DataSetWriter' in payload))):
        return seen.decline()
    total = 0
    for outer in _listed(decode(payload, _MESSAGES)):
        publisher = label(outer.publisher_id, "publisher") or seen.message.topic
        if outer.message_type == "ua-status":
            seen.device = f"opcua/{publisher}"
            seen.availability(outer.status == _OPERATIONAL)
        for data in _listed(outer.messages) or [outer]:
            check_count(total := total + len(data.payload) + 1, "fields")
            writer = label(data.data_set_writer_name or data.data_set_writer_id, "writer")
            _read_data_set(seen, "/".join(filter(None, (publisher, writer))), data)
    return seen.ignore("it holds no field with a good value")


def _listed(messages: list[_Message] | _Message) -> list[_Message]:
    return messages if isinstance(messages, list) else [messages]


def _read_data_set(seen: Observation, path: str, data: _Message) -> None:
    seen.device = f"opcua/{path}"
    for name, content in () if _is_bad(data.status) else data.payload.items():
        header = content if isinstance(content, dict) else {}
        if _is_bad(header.get("Status", header.get("StatusCode"))):
            continue
        try:
            seen.set_time(header.get("SourceTimestamp") or data.timestamp)
            for field, value in leaves({f"{path}.{name}": _unwrapped(content)}).items():
                seen.value(field, value)
        except BadInputError as error:
            seen.reject(str(error))


def _unwrapped(content: Any) -> Any:
    """The value within a DataValue, and within a Variant in the reversible encoding."""
    if isinstance(content, dict) and not content.keys().isdisjoint(("Value", "SourceTimestamp", "UaType")):
        content = content.get("Value")
    return content["Body"] if isinstance(content, dict) and "Body" in content else content


def _is_bad(status: Any) -> bool:
    code = status.get("Code") if isinstance(status, dict) else status
    return isinstance(code, int) and bool(code & _BAD)
