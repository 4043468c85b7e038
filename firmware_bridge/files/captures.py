"""Messages from what `mosquitto_sub -F %j` prints."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import tzinfo
from typing import Any

import msgspec

from edge_ne.firmware_bridge.files.lines import OnBadRow
from edge_ne.firmware_bridge.instants import UNKNOWN_ARRIVAL, parse_instant, within_range
from edge_ne.firmware_bridge.messages import BadInputError, Message, Reading
from edge_ne.firmware_bridge.translate.translator import Translator
from edge_ne.trainer.core.events import Event

# mosquitto 2.0.11 writes local time with both a Z and the true offset.
_Z_BEFORE_OFFSET = re.compile(r"Z(?=[-+])")
_BARE_OFFSET = re.compile(r"(?<=[-+][0-9]{2})(?=[0-9]{2}$)")
_CAPTURE_LINE = re.compile(r'"topic"\s*:'), re.compile(r'"payload(?:len|_hex)?"\s*:')


class _Line(msgspec.Struct):
    topic: str
    tst: str | float | None = None
    retain: bool | int = False
    payloadlen: int | None = None
    payload: Any = None
    payload_hex: str | None = None
    properties: dict[str, Any] = {}


def is_capture(head: Sequence[str]) -> bool:
    return any(
        line.lstrip().startswith("{") and all(key.search(line) for key in _CAPTURE_LINE) for line in head[:5]
    )


def read_messages(lines: Iterable[str], zone: tzinfo, on_bad_row: OnBadRow) -> Iterator[tuple[int, Message]]:
    """Each message with its line number. A line with no `tst` arrives at UNKNOWN_ARRIVAL."""
    for number, text in enumerate(lines, 1):
        if text.strip():
            try:
                message = _message(text, zone)
            except (ValueError, TypeError, RecursionError, msgspec.ValidationError) as error:
                on_bad_row(number, f"not a line of mosquitto_sub -F %j: {error}")
            else:
                yield number, message


def _message(text: str, zone: tzinfo) -> Message:
    # Binary payloads are printed raw. Only the standard library's parser lets those bytes through.
    line = msgspec.convert(json.loads(text, strict=False), _Line)
    if line.payload_hex is not None:
        payload = bytes.fromhex(line.payload_hex)
    elif isinstance(line.payload, str | None):
        payload = (line.payload or "").encode(errors="surrogateescape")
        if line.topic.startswith("spBv1.0/") and len(payload) < (line.payloadlen or 0):
            raise BadInputError("the payload was cut at a zero byte; capture it as payload_hex, with %x")
    else:  # -F %J prints a JSON payload as it is
        payload = msgspec.json.encode(line.payload)
    tst = _BARE_OFFSET.sub(":", _Z_BEFORE_OFFSET.sub("", line.tst)) if isinstance(line.tst, str) else line.tst
    arrival = UNKNOWN_ARRIVAL if tst is None else within_range(parse_instant(tst, zone))
    given = msgspec.convert(line.properties.get("user-properties", {}), dict[str, str] | list[dict[str, str]])
    pairs = [given] if isinstance(given, dict) else given
    properties = {name: value for pair in pairs for name, value in pair.items()}
    return Message(line.topic, payload, arrival, bool(line.retain), properties)


def replay(translator: Translator, message: Message) -> tuple[list[Event], Reading]:
    """What time brought about before a recorded message, and what the message meant.

    An event with no time of its own gets the arrival, if that is known.
    """
    if message.arrival == UNKNOWN_ARRIVAL:
        return [], translator.translate(message)
    before, reading = translator.due(message.arrival), translator.translate(message)
    reading.events = [
        one._replace(time=message.arrival) if one.time is None else one for one in reading.events
    ]
    return before, reading
