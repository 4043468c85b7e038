"""A seeded home with one person, a thermostat and a lamp on a timer."""

import numpy as np
from msgspec.structs import replace

from edge_ne.edge.config import Alerts, Config, Learning
from edge_ne.edge.engine.player import Player
from edge_ne.edge.notify.rehearsal import rehearse
from edge_ne.trainer.core.events import Event
from tests.streams import DAY, START, engine_for, in_order

HOUR = 3600
EVERYTHING = Config(provider="numpy", learning=Learning(tick=5, max_lag=20, dim=16))
"""Few rules are sought, since that is most of a training job's work."""
THINGS_ONLY = replace(EVERYTHING, alerts=Alerts(off=("overdue", "unprompted", "unusual_time")))


def at(day, hour=0.0):
    return START + day * DAY + hour * HOUR


def spell(thing, start, length, states=("on", "off")):
    times = round(float(start), 3), round(float(start + length), 3)
    return [Event(f"{thing}/{state}", time) for state, time in zip(states, times, strict=True)]


def person(day):
    """Up at half past seven, to bed at eleven, and out for the afternoon on every third day."""
    random, events = np.random.default_rng([1, day]), []
    now = at(day, random.normal(7.5, 0.1))
    events += spell("kettle", now + 120, random.uniform(90, 200))
    goes_out = day % 3 == 0
    while now < at(day, 23):
        room, thing = (("kitchen", "fridge"), ("bathroom", "tap"))[int(random.random() < 0.4)]
        events += spell(room, now, random.uniform(60, 200))
        events += spell(thing, now + random.uniform(5, 40), random.lognormal(2.3, 0.5), ("open", "closed"))
        if goes_out and now > at(day, 12):
            left, now, goes_out = now + 250, now + random.uniform(4, 7) * HOUR, False
            events += [*spell("porch", left, 8), *spell("porch", now - 40, 8)]
        else:
            now += 400 + min(random.exponential(2400), 7000)
    return events


def machines(day):
    random = np.random.default_rng([2, day])
    starts = at(day) + (np.arange(8) * 3 + random.uniform(0, 1, 8)) * HOUR
    heating = [event for start in starts for event in spell("boiler", start, 900 * random.lognormal(0, 0.15))]
    return heating + spell("lamp", at(day, 19), 3 * HOUR)


def days(first, beyond, *parts):
    return in_order(
        event for day in range(first, beyond) for part in parts or (person, machines) for event in part(day)
    )


def without(events, thing, start, end=np.inf):
    return [each for each in events if not (each.name.startswith(thing) and start <= each.time <= end)]


class Home:
    """An engine that was trained on the first days, and then hears the rest as they come."""

    def __init__(self, history=None, config=None):
        self.engine = engine_for(config or THINGS_ONLY)
        self.engine.learn(days(0, 14) if history is None else history)
        self.engine.adopt(self.engine.training_job(thorough=True).run())
        self.engine.take()
        self.endings, self.notices, self.incidents = [], [], {}
        self._news, self._times = [], []

    def notifications(self):
        config = self.engine.config
        return list(
            rehearse(self._news, self.notices, config.route, config.zone, (self._times[0], self._times[-1]))
        )

    def told(self):
        return [(each.reason, each.title) for each in self.notifications()]

    def live(self, entries, until=None):
        """The alerts that begin something."""
        player, alerts = Player(self.engine), []
        for entry, now in [*((each, each.time) for each in entries), *([(None, until)] if until else [])]:
            changes = player.step(entry, now)
            alerts += changes.alerts
            self._news += changes.incidents
            self._times.append(now)
            self.notices += changes.notices
            self.incidents |= {incident.id: incident for incident in changes.incidents}
        self.endings += [alert for alert in alerts if alert.resolves]
        return [alert for alert in alerts if not alert.resolves]
