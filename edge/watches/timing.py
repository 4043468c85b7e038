"""`late` and `early`: a head came, but well outside the lags of a precise link."""

from typing import ClassVar

from edge_ne.edge.alerting.alerts import keyed
from edge_ne.edge.watches import plots
from edge_ne.edge.watches.contract import Kind
from edge_ne.edge.watches.outcomes import Outcome, Result
from edge_ne.edge.watches.watch import Watch
from edge_ne.trainer.core.timetext import say_duration


class _Mistimed(Kind[Watch]):
    ending = "cleared"
    results = (Result.ON_TIME, Result.LATE, Result.EARLY)
    fault: ClassVar[Result]
    plot = staticmethod(plots.lags)

    def on_outcome(self, outcome: Outcome) -> None:
        link, lag, tally, expectation = outcome.pair.link, outcome.lag, outcome.tally, outcome.expectation
        if (
            not (link and tally and expectation and link.baseline.precise)
            or lag is None
            or expectation.overdue
        ):
            return
        if outcome.result is Result.ON_TIME:
            self.desk.recover(link.id, outcome.key, outcome.noticed)
        elif outcome.result is self.fault:
            bands, band = link.baseline.bands, link.baseline.nearest(lag)
            usual = " or ".join(say_duration(each.usual) for each in bands)
            message = (
                f"{keyed(' or '.join(link.heads), outcome.key)} came {self.name}: {say_duration(lag)} after "
                f"{link.body_in_words}, where it took about {usual} "
                f"in {tally.kept:,} of {tally.cases - 1:,} cases"
            )
            evidence = {
                "lag": round(lag, 3),
                "usual": band.usual,
                "limit": band.high if self.fault is Result.LATE else band.low,
                "answered": tally.kept,
                "cases": tally.cases - 1,
            }
            self.desk.tell(outcome.finding(self.name, message, evidence, depends_on=link.heads))


class Late(_Mistimed):
    name, title, fault = "late", "Late", Result.LATE


class Early(_Mistimed):
    name, title, fault = "early", "Early", Result.EARLY
