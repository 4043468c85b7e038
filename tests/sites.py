"""Small seeded streams whose regularities are known."""

import numpy as np

from edge_ne.trainer.core.events import Event
from edge_ne.trainer.core.settings import Settings
from edge_ne.trainer.discovery.rules import Rule, rule_id
from edge_ne.trainer.memory.knowledge import Knowledge

START = 1_700_000_000
MONTH = 30 * 86_400


def learned(times, settings=None):
    knowledge = Knowledge(settings or Settings())
    for name, each in times.items():
        for time in np.sort(each).tolist():
            knowledge.learn(Event(name, START + time))
    return knowledge


def workshop(seed=0, others=12):
    """`full` follows `pump` after 10 minutes, give or take 2%. The rest are unrelated."""
    rng = np.random.default_rng(seed)
    pump = rng.uniform(0, MONTH, 60)
    times = {"pump": pump, "full": pump + 600 * rng.lognormal(0, 0.02, 60), "once/ü": [5.0]}
    return times | {f"other/{n}": rng.uniform(0, MONTH, 5 + 4 * n) for n in range(others)}


RULE = Rule(id=rule_id("pump", "full"), body="pump", head="full", lag=600, lag_low=540, lag_high=660)


def triples(count):
    """Names that are a few parts in many combinations, as a knowledge graph's are."""
    rng = np.random.default_rng(0)
    parts = ["".join(letters) for letters in rng.choice(list("abcdefghijklmnopqrstuvwxyzü /"), (300, 24))]
    return list(dict.fromkeys("|".join(each) for each in rng.choice(parts, (count, 3))))
