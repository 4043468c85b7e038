"""A training job must come through any times that a site can give it."""

import random

import pytest

from edge_ne.edge.config import Config
from edge_ne.edge.engine.engine import Engine
from edge_ne.edge.engine.state import State
from edge_ne.trainer.core.events import Event
from edge_ne.trainer.embedding.scorer import NumpyScorer

START = 1_700_000_000
STEPS = (0, 0, 0.001, 0.01, 1, 40, 3600, 86_400, -5, 30_000_000)


def new_engine():
    state = State.new(config := Config())
    return Engine(state, config, NumpyScorer(state.knowledge.settings, state.knowledge.omega), None)


def train(engine, *, thorough=True):
    engine.adopt(engine.training_job(thorough=thorough).run())


@pytest.mark.parametrize("timed", [False, True])
def test_a_backlog_of_one_new_name_is_learned(timed):
    engine = new_engine()
    for _ in range(35):
        engine.hear(Event("door"), START, timed=timed)
    train(engine)
    assert (engine.state.knowledge.events, engine.state.rules) == (35, [])


@pytest.mark.parametrize("seed", [*range(20), 286])
def test_streams_of_missing_equal_and_far_times_are_learned(seed):
    draw, engine, now, heard = random.Random(seed), new_engine(), START, 0
    names = ["a=on", "a=off", "b", "c"]
    for _ in range(4):
        steps, cycle = draw.sample(STEPS, draw.randint(1, 2)), draw.sample(names, draw.randint(1, 3))
        untimed, keys = draw.sample(names, draw.randint(0, 2)), draw.choice([0, 0, 1, 1000])
        for turn in range(draw.choice([1, 25, 45])):
            for name in cycle:
                now += draw.choice(steps)
                event = Event(name, key=str(turn % keys) if keys else None)
                heard += engine.hear(event, now, timed=name not in untimed)
        train(engine, thorough=draw.random() < 0.7)
    assert engine.state.knowledge.events == heard
    assert all(0 < rule.lag_low <= rule.lag <= rule.lag_high for rule in engine.state.rules)
