"""One `[[source]]` table of the config: which topics carry which publisher's messages."""

import math

import msgspec

from edge_ne.firmware_bridge.topics import check_filter
from edge_ne.trainer.core.errors import EdgeNeError
from edge_ne.trainer.core.timetext import parse_duration

_FOR_ONE_PRESET = {
    "general": ("name", "device", "event", "time", "key", "id", "online", "offline", "each", "value"),
    "zigbee2mqtt": ("attribute_topics",),
    "deepstream": ("silence",),
}
_NOT_FOR_NATIVE = ("threshold", "states", "presses", "repeat_gap", "levels")


class Threshold(msgspec.Struct, forbid_unknown_fields=True, frozen=True):
    """Turns the numbers of the fields that match `field` into two states.

    The state is `high` once a number exceeds `above`, and stays so until one falls under `below`.
    A new state counts only when it has lasted `min_duration`.
    """

    field: str
    above: float
    below: float | None = None
    min_duration: str = "0s"
    high: str = "high"
    low: str = "low"

    def __post_init__(self) -> None:
        parse_duration(self.min_duration)
        if not -math.inf < self.floor <= self.above < math.inf:
            raise EdgeNeError(f"the threshold for {self.field!r} needs finite numbers, with below <= above")
        if self.high == self.low:
            raise EdgeNeError(f"the threshold for {self.field!r} needs different words for high and low")

    @property
    def floor(self) -> float:
        return self.above if self.below is None else self.below


class SourceConfig(msgspec.Struct, forbid_unknown_fields=True, frozen=True):
    """A topic filter, its preset and the preset's options. docs/publishers.md describes each."""

    topic: str | None = None
    preset: str = "native"
    base_topic: str | None = None
    ignore_topics: tuple[str, ...] = ()

    # Shell-style patterns for names of fields and events.
    ignore: tuple[str, ...] = ()
    only: tuple[str, ...] = ()
    states: tuple[str, ...] = ()
    presses: tuple[str, ...] = ()

    threshold: tuple[Threshold, ...] = ()
    levels: bool | None = None
    repeat_gap: str | None = None
    silence: str | None = None
    attribute_topics: bool = False

    # The general mapping. The first six are templates.
    name: str | None = None
    device: str | None = None
    event: str | None = None
    time: str | None = None
    key: str | None = None
    id: str | None = None
    online: tuple[str, ...] = ()
    offline: tuple[str, ...] = ()
    each: str | None = None
    value: str | None = None

    def __post_init__(self) -> None:
        for topic_filter in (self.topic, *self.ignore_topics):
            if topic_filter is not None:
                check_filter(topic_filter)
        for duration in filter(None, (self.repeat_gap, self.silence)):
            parse_duration(duration)
        misplaced = [
            name for preset, names in _FOR_ONE_PRESET.items() if preset != self.preset for name in names
        ]
        for option in (*misplaced, *(_NOT_FOR_NATIVE if self.preset == "native" else ())):
            if getattr(self, option):
                raise EdgeNeError(
                    f"the source option {option!r} does not apply to the preset {self.preset!r}: "
                    "remove it, or choose another preset"
                )
