"""Seeded streams with known rules."""

import numpy as np

from edge_ne.edge.config import Config
from edge_ne.edge.engine.state import State
from edge_ne.edge.offline.backtest import Backtest
from edge_ne.edge.storage.opening import start_engine
from edge_ne.trainer.core.events import Event
from edge_ne.trainer.core.settings import Settings
from edge_ne.trainer.discovery.search import discover
from edge_ne.trainer.embedding.scorer import NumpyScorer
from edge_ne.trainer.memory.knowledge import Knowledge

START = 1_704_067_200.0
DAY = 86_400


def irregular(count, seed=0, start=START, least=1500, spread=6000):
    """Times that keep to no clock."""
    return start + np.random.default_rng(seed).uniform(least, least + spread, count).cumsum()


def after(times, lag, spread=0.02, seed=1):
    return times + lag * np.random.default_rng(seed).lognormal(0, spread, len(times))


def stream(**times):
    return in_order(Event(name, round(float(time), 3)) for name, each in times.items() for time in each)


def in_order(events):
    return sorted(events, key=lambda event: event.time)


def learned(events, **settings):
    knowledge = Knowledge(Settings(**settings))
    for event in events:
        knowledge.learn(event)
    return knowledge


def findings(knowledge, known=(), **options):
    return discover(knowledge, NumpyScorer(knowledge.settings, knowledge.omega), known, **options)


def rules_of(events, **settings):
    return {(rule.body, rule.head): rule for rule in findings(learned(events, **settings)).rules}


def backtest(events, config=None):
    test = Backtest(config or Config())
    return [alert for alert in test.run(events) if alert.kind != "unusual_time"], test


def engine_for(config):
    return start_engine(State.new(config), config)


def native(events):
    """Events as a message carries them."""
    return [{"event": event.name, "time": event.time, "key": event.key} for event in events]


def write_csv(path, events):
    path.write_text("time,event,key\n" + "".join(f"{e.time:.3f},{e.name},{e.key or ''}\n" for e in events))
    return path
