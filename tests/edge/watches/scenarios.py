"""For each kind of watch, a healthy history and then something that it must alert on."""

from dataclasses import dataclass

import numpy as np

from tests.streams import DAY, START, after, irregular, stream


@dataclass
class Scenario:
    """`live` holds the fault, of which `subject` is the culprit. All is over by `end`."""

    history: list
    live: list
    subject: str
    end: float
    frozen: bool = False


def overdue():
    bodies = irregular(63).round(3)
    heads = after(bodies, 300)
    live = stream(pump=bodies[60:], full=[heads[60], heads[61] + 900, heads[62]])
    return Scenario(stream(pump=bodies[:60], full=heads[:60]), live, "full", heads[-1] + 60)


def unusual_time():
    mornings = START + DAY * np.arange(60) + np.random.default_rng(0).normal(7.5 * 3600, 1500, 60)
    nights = START + 60 * DAY + np.array([2.5, 3.5]) * 3600  # The second is past the limit on their rate.
    return Scenario(
        stream(make_breakfast=mornings), stream(make_breakfast=nights), "make_breakfast", nights[1] + 60
    )


def _cycles(count, lags, healthy=120):
    """`oven/shut` and then `oven/open`, at these lags once the healthy cycles are over."""
    bodies = irregular(healthy + count, least=400, spread=400).round(3)
    heads = after(bodies, 180)
    heads[healthy:] = bodies[healthy:] + lags
    parts = slice(healthy), slice(healthy, None)
    history, live = (stream(**{"oven/shut": bodies[part], "oven/open": heads[part]}) for part in parts)
    return Scenario(history, live, "oven/open", heads[-1] + 60)


def late():
    return _cycles(2, [230, 180])


def early():
    return _cycles(2, [40, 180])


def drift():
    return _cycles(24, 210)


def unprompted():
    scenario = _cycles(3, 180)
    del scenario.live[2]
    return scenario


def novel():
    scenario = _cycles(1, 180)
    scenario.live += stream(**{"oven/smoke": [scenario.end - 30, scenario.end - 20]})
    scenario.subject, scenario.frozen = "oven/smoke", True
    return scenario
