"""A model's rules: a plain list, or a column for each field where that is clearly smaller."""

from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec.structs import replace

from edge_ne.export.entries import DamagedError, Entries, pack, pack_tightly, smaller
from edge_ne.trainer.discovery.rules import Rule, rule_id

_DERIVED = ""  # In place of an id that follows from the rule's names, since ids do not compress.


def rule_entries(rules: Sequence[Rule]) -> dict[str, str]:
    columns = {field: [getattr(rule, field) for rule in rules] for field in Rule.__struct_fields__}
    columns["id"] = [_DERIVED if rule.id == rule_id(*rule.names) else rule.id for rule in rules]
    return smaller({"rules": pack(rules)}, {"rule_columns": pack_tightly(columns)})


def read_rules(entries: Entries) -> list[Rule]:
    if "rule_columns" in entries:
        return _from_columns(entries.read("rule_columns", dict[str, msgspec.Raw], packed=True))
    return entries.read("rules", list[Rule], packed=True)


def _from_columns(stored: dict[str, msgspec.Raw]) -> list[Rule]:
    columns: dict[str, list[Any]] = {}
    try:
        for field in msgspec.structs.fields(Rule):
            if field.name in stored:
                shared: dict[Any, Any] = {}  # Equal values become one object, which halves the memory.
                values = msgspec.json.decode(stored[field.name], type=list[field.type])  # type: ignore[name-defined]
                columns[field.name] = [shared.setdefault(value, value) for value in values]
        rules = (Rule(**dict(zip(columns, row, strict=True))) for row in zip(*columns.values(), strict=True))
        return [replace(rule, id=rule_id(*rule.names)) if rule.id == _DERIVED else rule for rule in rules]
    except (msgspec.DecodeError, ValueError, TypeError) as error:
        raise DamagedError(f"its rule_columns entry is invalid ({error})") from None
