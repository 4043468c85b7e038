"""Seeded machines, for tests of what is watched."""

import numpy as np

from edge_ne.edge.config import Config
from edge_ne.edge.offline.backtest import Backtest
from edge_ne.trainer.core.events import Event
from tests.streams import START, in_order


def machine(steps, cycles, *, pause=(400, 800), jitter=0.03, start=START, seed=0, keyed=False):
    """`steps(cycle)` gives names, each with the seconds since the step before. A name of None is skipped."""
    random, now, events = np.random.default_rng(seed), start, []
    for cycle in range(cycles):
        for name, lag in steps(cycle):
            now += lag * random.normal(1, jitter)
            events += [Event(name, round(float(now), 3), f"job{cycle}" if keyed else None)] if name else []
        now += random.uniform(*pause)
    return in_order(events)


def watched(events, config=None, **options):
    """The alerts that begin something, and the backtest."""
    test = Backtest(config or Config(provider="numpy"), **options)
    return [alert for alert in test.run(events) if not alert.resolves and alert.kind != "unusual_time"], test
