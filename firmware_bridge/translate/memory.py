"""What the presets remember between messages and across restarts: last values, and running timers."""

import math
from collections import OrderedDict
from collections.abc import Mapping

import msgspec

from edge_ne.firmware_bridge.messages import BadInputError
from edge_ne.trainer.core.events import Event

MAX_VALUES = 20_000
MAX_ENTRY_LENGTH = 2048
"""The most characters in a slot's name and value together."""
MAX_TIMERS = 2_000

_FORMAT = b"1"
_TIMER = "timer:"


class Memory:
    """A bounded map from slots to text, which knows what has changed since it was last stored.

    When it is full, the slot used longest ago goes. Slots that were written once and never asked for
    again go first while they fill half of it, so a flood of new names leaves known devices alone.
    """

    def __init__(self, stored: Mapping[str, bytes]) -> None:
        self._new: OrderedDict[str, str] = OrderedDict()
        self._known: OrderedDict[str, str] = OrderedDict()
        self._as_stored: dict[str, str | None] = {}  # only for the slots that now differ
        for slot, value in stored.items():
            if value.startswith(_FORMAT):
                self._known[slot] = value[1:].decode(errors="replace")
                self._make_room()
            else:
                self._as_stored[slot] = ""  # another version's: have it deleted

    def get(self, slot: str) -> str | None:
        if slot in self._known:
            self._known.move_to_end(slot)
        elif slot in self._new:
            self._known[slot] = self._new.pop(slot)
        return self._known.get(slot)

    def swap(self, slot: str, value: str | None) -> str | None:
        """Set a slot, or clear it with None, and return what it held."""
        old = self.get(slot)
        if value != old:
            if value is None:
                del self._known[slot]
            elif len(slot) + len(value) > MAX_ENTRY_LENGTH:
                raise BadInputError(f"a value to remember is longer than {MAX_ENTRY_LENGTH:,} characters")
            else:
                (self._new if old is None else self._known)[slot] = value
            self._note(slot, old, value)
            self._make_room()
        return old

    def starting_with(self, prefix: str) -> list[tuple[str, str]]:
        return [item for item in (self._known | self._new).items() if item[0].startswith(prefix)]

    def take_changes(self) -> dict[str, bytes | None]:
        changed, self._as_stored = self._as_stored, {}
        values = ((slot, self._known.get(slot, self._new.get(slot))) for slot in changed)
        return {slot: None if value is None else _FORMAT + value.encode() for slot, value in values}

    def _note(self, slot: str, old: str | None, new: str | None) -> None:
        if self._as_stored.setdefault(slot, old) == new:
            del self._as_stored[slot]

    def _make_room(self) -> None:
        if len(self._new) + len(self._known) > MAX_VALUES:
            tier = self._new if len(self._new) > MAX_VALUES // 2 else self._known
            self._note(*tier.popitem(last=False), None)


class Timer(msgspec.Struct, array_like=True):
    """After `wait` seconds, `event` happens, and the timer's slot takes `value` if there is one."""

    wait: float
    event: Event | None = None
    value: str | None = None


class Timers:
    """Events that happen unless they are called off.

    A timer is stored without its deadline. So putting it off costs no write, and after a restart it
    runs its whole wait again: nothing is known of the time in between.
    """

    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        # Each with its deadline on our clock, and the same instant on the sender's.
        self._running: dict[str, tuple[Timer, float, float]] = {}
        self._earliest = -math.inf  # no deadline lies before this
        for slot, text in memory.starting_with(_TIMER):
            try:
                timer = msgspec.json.decode(text, type=Timer)
                self._running[slot.removeprefix(_TIMER)] = (timer, math.inf, math.inf)
            except msgspec.DecodeError:
                memory.swap(slot, None)

    def is_running(self, slot: str) -> bool:
        return slot in self._running

    def awaited(self, slot: str) -> str | None:
        """The value that a slot is about to take."""
        return self._running[slot][0].value if slot in self._running else None

    def start(self, slot: str, timer: Timer, now: float, own_time: float | None = None) -> None:
        """Start a timer, or start it over."""
        is_new = slot not in self._running
        if is_new and len(self._running) >= MAX_TIMERS:
            raise BadInputError(f"more than {MAX_TIMERS:,} tracks and minimum durations are open at once")
        if timer.event and (is_new or timer.value != self.awaited(slot)):
            self._memory.swap(_TIMER + slot, msgspec.json.encode(timer).decode())
        self._running[slot] = (timer, now + timer.wait, (now if own_time is None else own_time) + timer.wait)
        self._earliest = min(self._earliest, now + timer.wait)

    def cancel(self, slot: str) -> None:
        if self._running.pop(slot, None):
            self._memory.swap(_TIMER + slot, None)

    def cancel_below(self, source: str) -> None:
        """Call off the events of a source, and of those below it."""
        for slot, (timer, _, _) in list(self._running.items()):
            if timer.event and f"{timer.event.source}/".startswith(f"{source}/"):
                self.cancel(slot)

    def overtaken(self, slot: str, own_time: float) -> list[Event]:
        """End a slot's timer if the sender's clock is past it, as when a backlog arrives all at once."""
        return self._end(slot) if slot in self._running and self._running[slot][2] <= own_time else []

    def due(self, now: float) -> list[Event]:
        if now < self._earliest:
            return []
        events = []
        for slot, (timer, deadline, _) in list(self._running.items()):
            if deadline == math.inf:
                self.start(slot, timer, now)
            elif deadline <= now:
                events += self._end(slot)
        self._earliest = min((deadline for _, deadline, _ in self._running.values()), default=math.inf)
        return sorted(events, key=lambda event: event.time or 0.0)

    def _end(self, slot: str) -> list[Event]:
        timer, _, time = self._running[slot]
        self.cancel(slot)
        if timer.value is not None:
            self._memory.swap(slot, timer.value)
        return [timer.event._replace(time=time)] if timer.event else []
