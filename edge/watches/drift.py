"""`drift`: a precise lag has moved away from its baseline, as with wear, or one unit's from its peers'."""

import math
from collections.abc import Collection, Mapping

from edge_ne.edge.watches.contract import Desk, Kind
from edge_ne.edge.watches.outcomes import Outcome, Result
from edge_ne.edge.watches.watch import Watch
from edge_ne.trainer.core.timetext import say_duration
from edge_ne.trainer.limits.baseline import DRIFTED

_WORSE = math.log(1.25)  # It is told again each time that it has moved by this much more.


class Drift(Kind[Watch]):
    name = "drift"
    title = "Drift"
    ending = "cleared"
    results = (Result.ON_TIME, Result.LATE, Result.EARLY)

    def __init__(self, desk: Desk) -> None:
        super().__init__(desk)
        self._told = desk.book("told", float)

    def arm(self, watches: Mapping[str, Watch], chosen: Collection[str], reserved: float) -> None:
        for id_ in [id_ for id_ in self._told if id_ not in chosen]:
            del self._told[id_]

    def on_outcome(self, outcome: Outcome) -> None:
        link, tally = outcome.pair.link, outcome.tally
        if not (link and tally and link.baseline.precise) or outcome.lag is None:
            return
        size, told = abs(tally.shift), self._told.get(link.id)
        if told is not None and size < DRIFTED / 2:
            del self._told[link.id]
            self.desk.recover(link.id, outcome.key, outcome.noticed, any_key=True)
        elif size > (DRIFTED if told is None else told + _WORSE):
            band = link.baseline.nearest(outcome.lag)
            if not link.baseline.is_drift(band, tally.shift):
                return
            usual, now = band.usual, link.baseline.shifted(band, tally.shift)
            share = abs(now - usual) / max(usual, link.baseline.slack)
            change = f"{share:.0%} {'longer' if now > usual else 'shorter'}"
            message = (
                f"{' or '.join(link.heads)} has drifted: it has lately taken about {say_duration(now)} after "
                f"{link.body_in_words}, {change} than the "
                f"{say_duration(usual)} that is normal"
            )
            evidence = {"lag": round(now, 3), "usual": usual}
            self._told[link.id] = size
            self.desk.tell(outcome.finding(self.name, message, evidence))
