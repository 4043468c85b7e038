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
