"""Simulated readings, as (seconds, value). Some signals have levels, and the others must not be given any."""

import math
import random

DAY = 86_400


def washes(days, seed=1):
    """When each wash starts. It takes 70 minutes."""
    chance = random.Random(seed)
    return [day * DAY + chance.uniform(8, 19) * 3600 for day in range(days)]


def washer(days=6, every=10, seed=1):
    """It fills, heats, tumbles with pauses, soaks and spins. Idle, it draws a little."""
    chance, starts = random.Random(seed), washes(days, seed)
    for time in range(0, days * DAY, every):
        minute = (time - starts[time // DAY]) / 60
        if not 0 <= minute < 70:
            watts = chance.choice([0, 0.3, 0.4, 0.5])
        elif 3 <= minute < 18:
            watts = chance.gauss(2000, 40)
        elif minute >= 62:
            watts = chance.gauss(450, 60)
        elif 40 <= minute < 42 or time % 17 > 11:
            watts = chance.gauss(4, 0.5)
        else:
            watts = chance.gauss(170, 40)
        yield time, round(watts, 1)


def cycling(levels, seconds, every, cycles=40, noise=0.02, seed=1, night=0):
    chance, time = random.Random(seed), 0
    for level, length in [(levels[0], night), *list(zip(levels, seconds, strict=True)) * cycles]:
        end = time + length * chance.uniform(0.9, 1.1)
        while time < end:
            yield time, round(chance.gauss(level, noise * abs(level) + noise), 2)
            time += every


def wander(centre, swing, tick, every=300, days=30, seed=1):
    chance, drift = random.Random(seed), 0
    for time in range(0, days * DAY, every):
        drift = 0.995 * drift + chance.gauss(0, swing / 15)
        yield time, tick * round((centre + drift + swing * math.sin(2 * math.pi * time / DAY)) / tick)


def noise(draw, count=8000, seed=1):
    chance = random.Random(seed)
    return ((60 * step, draw(chance)) for step in range(count))


def daily_total(days=30, seed=1):
    """The energy that a washer has used today."""
    total, day = 0, 0
    for time, watts in washer(days, 60, seed):
        total, day = (total if time // DAY == day else 0) + watts / 60_000, time // DAY
        yield time, round(total, 2)


WITHOUT_LEVELS = {
    "room": lambda seed: wander(21, 1.5, 0.1, seed=seed),
    "room in whole degrees": lambda seed: wander(21, 1, 1, seed=seed),
    "frost": lambda seed: wander(0, 4, 0.5, seed=seed),
    "frost by the hour": lambda seed: wander(3, 5, 0.1, every=3600, days=200, seed=seed),
    "mains": lambda seed: wander(230, 3, 1, seed=seed),
    "counter": lambda seed: ((60 * step, step // seed) for step in range(8000)),
    "daily total": lambda seed: daily_total(seed=seed),
    "link quality": lambda seed: noise(lambda chance: chance.randrange(20, 255), seed=seed),
    "coarse link quality": lambda seed: noise(lambda chance: chance.choice([87, 91, 94, 98, 102]), seed=seed),
    "around zero": lambda seed: noise(lambda chance: round(chance.gauss(0, 1), 2), seed=seed),
    "load": lambda seed: noise(lambda chance: round(chance.lognormvariate(0, 1), 2), seed=seed),
}
