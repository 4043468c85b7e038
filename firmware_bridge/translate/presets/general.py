"""Any other JSON or plain payload, mapped by the source's templates.

In a template, `{0}` is the topic's first level, `{-1}` its last, `{topic}` all of it, `{payload}` a
plain payload, and any other name a field of the JSON, with dots for nesting.
"""

import re
from collections import ChainMap
from collections.abc import Iterator, MutableMapping
from itertools import islice
from typing import Any

from edge_ne.firmware_bridge.messages import MAX_ARRAY_LENGTH, BadInputError, check_count, decode_any, label
from edge_ne.firmware_bridge.translate.observation import Observation
from edge_ne.firmware_bridge.translate.presets.payloads import is_object, leaves, plain

_PLACEHOLDER = re.compile(r"\{([^{}]+)\}")


class _Fields:
    """One record's fields. Those that a template has used are not states as well."""

    def __init__(self, around: MutableMapping[str, Any], record: object) -> None:
        self.unused = leaves(record) if isinstance(record, dict) else {"payload": record}
        self._all = ChainMap(dict(self.unused), around)

    def fill(self, template: str | None) -> str | None:
        """The template with its placeholders filled, or None if a field is missing."""
        if template is None:
            return None
        texts = {name: self._take(name) for name in _PLACEHOLDER.findall(template)}
        return _PLACEHOLDER.sub(lambda match: texts[match[1]], template) if all(texts.values()) else None

    def fill_field(self, template: str | None) -> str | None:
        """As `fill`, where a bare name means that field."""
        return self.fill(template if template is None or "{" in template else f"{{{template}}}")

    def _take(self, name: str) -> str:
        self.unused.pop(name, None)
        value = self._all.get(name)
        return str(value).lower() if isinstance(value, bool) else label(value, f"field {name}") or ""


def read(seen: Observation) -> None:
    topic, payload = seen.message.topic, seen.message.payload
    if not payload:
        return seen.ignore("an empty payload only clears a retained one")
    content = decode_any(payload) if is_object(payload) or payload[:1] in b'["' else plain(payload)
    records = list(islice(_records(content, seen.config.each, {}), MAX_ARRAY_LENGTH + 1))
    check_count(len(records), "records")
    levels, total = topic.split("/"), 0
    topic_parts = {"topic": topic} | {str(at): levels[at] for at in range(-len(levels), len(levels))}
    for record, around in records:
        fields = _Fields(ChainMap(around, topic_parts), record)
        check_count(total := total + len(fields.unused), "fields")
        try:
            _read_record(seen, fields)
        except BadInputError as error:
            seen.reject(str(error))
    return None


def _records(
    content: object, path: str | None, around: MutableMapping[str, Any]
) -> Iterator[tuple[object, MutableMapping[str, Any]]]:
    """What a dotted path leads to through any arrays, each with the fields of the objects around it."""
    step, _, rest = (path or "").partition(".")
    for record in content if isinstance(content, list) else [content]:
        if not step:
            yield record, around
        elif isinstance(record, dict) and step in record:
            beside = leaves({name: value for name, value in record.items() if name != step})
            yield from _records(record[step], rest, ChainMap(beside, around))


def _read_record(seen: Observation, fields: _Fields) -> None:
    config = seen.config
    name = fields.fill(config.name or "{topic}")
    if name is None:
        return seen.ignore(f"it lacks a field of the name {config.name}")
    seen.device = fields.fill(config.device) or name
    if config.online or config.offline:
        word = fields.fill(config.event or "{payload}")
        if word in config.online or word in config.offline:
            return seen.availability(word in config.online)
        return seen.ignore("it does not say whether it is online")
    seen.set_time(fields.fill_field(config.time))
    seen.key, seen.id = label(fields.fill_field(config.key), "key"), label(fields.fill_field(config.id), "id")
    if config.event:
        event = fields.fill(config.event)
        return (
            seen.occurrence(event) if event else seen.ignore(f"it lacks a field of the event {config.event}")
        )
    if config.value:
        return seen.value(name, fields.fill_field(config.value))
    for field, value in fields.unused.items():
        seen.value(name if field == "payload" else f"{name}.{field}", value)
    return None
