"""A real home's log, as a real site would have it."""

from pathlib import Path

import numpy as np

from edge_ne.edge.offline.logs import LogReader
from edge_ne.firmware_bridge.files.options import FileOptions
from edge_ne.trainer.core.errors import EdgeNeError
from edge_ne.trainer.core.events import Event
from edge_ne.trainer.core.names import is_trouble, parse_name
from edge_ne.trainer.core.timetext import DAY, Seconds

_STATES = {"ON": "on", "1": "on", "OFF": "off", "0": "off"}


def two_state_events(folder: Path, length: Seconds) -> list[Event]:
    """Those of its two-state sensors, over the first stretch of this length in which no day is missing."""
    events = [
        Event(f"{name.signal}/{_STATES[name.state]}", each.time)
        for each in LogReader(FileOptions()).read([folder / "events.csv.gz"], lambda *_: None)
        if isinstance(each, Event) and (name := parse_name(each.name)).state in _STATES and name.state
        if not is_trouble(name.signal)
    ]
    if not events:
        raise EdgeNeError(f"{folder} has no sensor that is ON and OFF, or 1 and 0")
    times = np.array([event.time for event in events])
    breaks = np.flatnonzero(np.diff(times, append=np.inf) > DAY)
    starts = np.r_[0, breaks[:-1] + 1]
    chosen = int(np.minimum(times[breaks] - times[starts], length).argmax())
    return events[
        starts[chosen] : min(times.searchsorted(times[starts[chosen]] + length), breaks[chosen] + 1)
    ]
