"""The TOML config. Options on the command line take precedence over it."""

import re
from datetime import time, tzinfo
from pathlib import Path
from typing import Annotated, Any

import msgspec

from edge_ne.edge.watches.contract import Kind
from edge_ne.edge.watches.kinds import KINDS
from edge_ne.edge.zones import machine_zone, zone_named
from edge_ne.firmware_bridge.translate.translator import SourceConfig
from edge_ne.trainer.core.errors import EdgeNeError
from edge_ne.trainer.core.events import MAX_TEXT_LENGTH
from edge_ne.trainer.core.settings import MAX_DURATION
from edge_ne.trainer.core.timetext import DAY, parse_duration
from edge_ne.trainer.core.units import Units
from edge_ne.trainer.discovery.rules import Rule, rule_id
from edge_ne.trainer.memory.history import DEFAULT_KEEP

_Name = Annotated[str, msgspec.Meta(min_length=1, max_length=MAX_TEXT_LENGTH)]
_HOURS = re.compile(r"\s*(\d\d?)(?:[:.](\d\d))?\s*(?:-|–|to)\s*(\d\d?)(?:[:.](\d\d))?\s*")


class Duration(float):
    """Seconds, written as `30s` or `4h`."""


class Hours:
    """A part of each day, which may run past midnight.

    >>> Hours("22:00-07:00").holds(time(6, 59)), Hours("22-7").holds(time(7))
    (True, False)
    """

    def __init__(self, text: str) -> None:
        match = _HOURS.fullmatch(text)
        hour, minute, last_hour, last_minute = map(int, match.groups("0")) if match else (0, 0, 0, 0)
        self._start, self._end = (hour % 24, minute), (last_hour % 24, last_minute)
        if self._start == self._end or max(hour, last_hour) > 24 or max(minute, last_minute) > 59:
            raise EdgeNeError(f"{text!r} is not a part of the day: write two times, as in 22:00-07:00")

    def holds(self, clock: time) -> bool:
        now = clock.hour, clock.minute
        if self._start < self._end:
            return self._start <= now < self._end
        return now >= self._start or now < self._end


class _Table(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    pass


class Learning(_Table, frozen=True):
    """The fields of `Settings`. One that is not given is the state's own, or else the default."""

    tick: Duration | None = None
    max_lag: Duration | None = None
    dim: int | None = None
    burst_gap: Duration | None = None
    half_life: Duration | None = None
    seed: int | None = None

    def given(self) -> dict[str, Any]:
        fields = msgspec.structs.asdict(self).items()
        return {
            name: float(each) if isinstance(each, Duration) else each
            for name, each in fields
            if each is not None
        }


class Alerts(_Table, frozen=True):
    """
    Attributes:
        budget: False alerts a day.
        grace: How long late data is waited for. By default each watch has its own, of 2 to 30 s.
        new_normal_after: How long a change must last to become normal, on a site that is not frozen.
        off: The kinds of watch that are not wanted. `unusual_time = false` is short for naming that one.
    """

    budget: Annotated[float, msgspec.Meta(ge=0)] = 0.5
    grace: Duration | None = None
    new_normal_after: Duration = Duration(14 * DAY)
    unusual_time: bool = True
    off: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        names = [kind.name for kind in KINDS]
        if unknown := [name for name in self.off if name not in names]:
            raise ValueError(f"{unknown[0]!r} is not a kind of watch: the kinds are {', '.join(names)}")

    @property
    def kinds(self) -> list[type[Kind[Any]]]:
        off = self.off if self.unusual_time else (*self.off, "unusual_time")
        return [kind for kind in KINDS if kind.name not in off]


class Limits(_Table, frozen=True):
    """`keep` is the onsets listed for each type, and `expectations` the most that are open at once."""

    keep: Annotated[int, msgspec.Meta(ge=50, le=1_000_000)] = DEFAULT_KEEP
    types: Annotated[int, msgspec.Meta(ge=10)] = 20_000
    expectations: Annotated[int, msgspec.Meta(ge=0)] = 250_000
    disk_bytes: Annotated[int, msgspec.Meta(ge=1 << 20)] = 256 << 20
    model_bytes: Annotated[int, msgspec.Meta(ge=0)] = 64 << 20


class HandRule(_Table, frozen=True):
    """`head`, or any of several, must follow `body`, no sooner than `after` and no later than `within`."""

    body: _Name
    head: _Name | Annotated[tuple[_Name, ...], msgspec.Meta(min_length=1, max_length=100)]
    within: Duration
    after: Duration = Duration(0)

    def __post_init__(self) -> None:
        if not self.after < self.within <= MAX_DURATION:
            raise ValueError("`within` must be longer than `after`, and under 100 years")

    @classmethod
    def of(cls, rule: Rule) -> "HandRule":
        return cls(rule.body, rule.names[1:], Duration(rule.lag_high), Duration(rule.lag_low))

    def as_rule(self) -> Rule:
        heads = (self.head,) if isinstance(self.head, str) else tuple(dict.fromkeys(self.head))
        return Rule(
            id=rule_id(self.body, *heads),
            body=self.body,
            head=heads[0],
            alternatives=heads[1:],
            lag=(self.after + self.within) / 2,
            lag_low=float(self.after),
            lag_high=float(self.within),
            manual=True,
        )


class Config(_Table, frozen=True):
    broker: str | None = None
    device: str | None = None
    timezone: str | None = None
    provider: str = "auto"
    http: str | None = None
    http_prefix: str = ""
    actions: bool = False
    token: str | None = None
    notify: str | tuple[str, ...] = ()
    remind: Duration | None = None
    quiet_hours: Hours | None = None
    trust: tuple[str, ...] = ()
    home_assistant: bool = False
    units: str | tuple[str, ...] | None = None
    learning: Learning = Learning()
    alerts: Alerts = Alerts()
    limits: Limits = Limits()
    source: tuple[SourceConfig, ...] = ()
    rule: tuple[HandRule, ...] = ()
    descriptions: dict[str, str] = {}

    @property
    def notify_urls(self) -> tuple[str, ...]:
        return (self.notify,) if isinstance(self.notify, str) else self.notify

    @property
    def unit_patterns(self) -> tuple[str, ...] | None:
        """None leaves a state's as they are."""
        patterns = (self.units,) if isinstance(self.units, str) else self.units
        return None if patterns is None else Units(patterns).patterns

    @property
    def zone(self) -> tzinfo:
        return zone_named(machine_zone() if self.timezone is None else self.timezone)


class Overrides(msgspec.Struct, frozen=True):
    """A config file, and values that take the place of its own. They are spelled as in the file."""

    path: str | None = None
    values: dict[str, Any] = {}

    def load(self) -> Config:
        try:
            given = msgspec.convert(self.values, Config, dec_hook=_from_text)
        except msgspec.ValidationError as error:
            raise EdgeNeError(str(error)) from None
        config: Config = _overridden(load_config(Path(self.path) if self.path else None), given, self.values)
        return config


def _overridden(old: Any, new: Any, given: object) -> Any:
    if not isinstance(given, dict):
        return new
    changes = {key: _overridden(getattr(old, key), getattr(new, key), each) for key, each in given.items()}
    return msgspec.structs.replace(old, **changes)


def load_config(path: Path | None) -> Config:
    if path is None:
        return Config()
    try:
        return msgspec.toml.decode(path.read_text(encoding="utf-8-sig"), type=Config, dec_hook=_from_text)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError, EdgeNeError) as error:
        raise EdgeNeError(f"{path}: {error}") from None


def _from_text(kind: type, value: object) -> Duration | Hours:
    try:
        return Hours(str(value)) if kind is Hours else Duration(parse_duration(str(value)))
    except EdgeNeError as error:
        raise ValueError(str(error)) from None  # msgspec adds the key's place to this kind of error.
