"""The one list of kinds, which the engine, the config, the page, the metrics and Home Assistant read."""

from typing import Any

from edge_ne.edge.watches.chatter import Chatter
from edge_ne.edge.watches.contract import Kind
from edge_ne.edge.watches.drift import Drift
from edge_ne.edge.watches.inactive import Inactive
from edge_ne.edge.watches.missed_routine import MissedRoutine
from edge_ne.edge.watches.novel import Novel
from edge_ne.edge.watches.overdue import Overdue
from edge_ne.edge.watches.reports import LowBattery, Offline
from edge_ne.edge.watches.silent import Silent
from edge_ne.edge.watches.stuck import Stuck
from edge_ne.edge.watches.timing import Early, Late
from edge_ne.edge.watches.unprompted import Unprompted
from edge_ne.edge.watches.unusual_time import UnusualTime

KINDS: list[type[Kind[Any]]] = [
    *(Overdue, Late, Early, Drift, Unprompted, Novel, UnusualTime),
    *(Stuck, Silent, Chatter, Inactive, MissedRoutine, Offline, LowBattery),
]


def alert_titles() -> dict[str, str]:
    """Every `kind` that an alert can have, with its title.

    >>> alert_titles()["resolved"]
    'Resolved'
    """
    titles = {}
    for kind in KINDS:
        titles[kind.name] = kind.title
        if kind.ending:
            titles[kind.ending] = kind.ending.title()
    return titles


def endings() -> set[str]:
    return {kind.ending for kind in KINDS if kind.ending}
