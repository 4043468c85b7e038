"""`overdue`: a head has not come."""

from edge_ne.edge.alerting.alerts import Claim, alert_id, keyed
from edge_ne.edge.watches import plots
from edge_ne.edge.watches.contract import Kind
from edge_ne.edge.watches.outcomes import Expectation, Outcome, Result
from edge_ne.edge.watches.watch import Watch
from edge_ne.trainer.core.names import parse_name
from edge_ne.trainer.core.timetext import format_instant, say_duration


class Overdue(Kind[Watch]):
    name = "overdue"
    title = "Overdue"
    ending = "resolved"
    excused_by = ("away", "guests")
    results = (Result.MISSED, Result.LATE, Result.ON_TIME, Result.EARLY)
    plot = staticmethod(plots.lags)

    def on_outcome(self, outcome: Outcome) -> None:
        if not (expectation := outcome.expectation) or not expectation.alerting:
            return
        if outcome.result is Result.MISSED:
            self._raise(expectation, outcome)
            return
        if expectation.overdue:
            self._resolve(expectation, outcome)
        self.desk.recover(expectation.rule, outcome.key, outcome.noticed)

    def _raise(self, expectation: Expectation, outcome: Outcome) -> None:
        pair, key, link, tally = outcome.pair, expectation.key, outcome.pair.link, outcome.tally
        if not link or not tally:
            return
        if link.leeway and any(self._was_ahead(head, expectation, link.leeway) for head in pair.heads):
            return
        others = [
            time for head in pair.heads for time in self.desk.times_of(head, key, expectation.body_time)
        ]
        # Where windows overlap, nobody can say whose head is whose. Only a key or the owner demands one each.
        ambiguous = key is None and link.is_stated and not link.written
        if ambiguous and any(time >= expectation.earliest for time in others):
            return
        waited, limit = outcome.time - expectation.body_time, expectation.last_moment - expectation.body_time
        evidence: dict[str, float | int] = {"waited": round(waited, 3), "limit": round(limit, 3)}
        basis = f"the config says it comes within {say_duration(limit)}"
        if not link.written:
            cases = tally.cases - 1
            evidence |= {"usual": link.baseline.bands[-1].usual, "answered": tally.kept, "cases": cases}
            basis = f"it came within {say_duration(limit)} in {tally.kept:,} of {cases:,} cases"
        head, ago = keyed(" or ".join(pair.heads), key), say_duration(waited)
        message = f"{head} has not come: {link.body_in_words} was {ago} ago, and {basis}"
        if others:
            evidence["other_heads"] = len(others)
            message = f"{head} is one short: none has answered the {pair.body} of {ago} ago, and {basis}"
        # A head may be silent only because its body has been, so its first miss is news all the same.
        is_repeat = self.desk.is_overdue(pair.heads[0], key)
        finding = outcome.finding(
            self.name,
            message,
            evidence,
            time=outcome.time,
            claims=_claims(expectation, outcome),
            excused_by=() if link.written else None,
            rests_on=() if link.written else (pair.body, *pair.heads[:is_repeat]),
            depends_on=self.desk.leading_to(pair.heads[0]),
        )
        if self.desk.tell(finding):
            self.desk.keep_waiting(expectation)

    def _was_ahead(self, head: str, expectation: Expectation, leeway: float) -> bool:
        time = self.desk.last_time(head, expectation.key, expectation.body_time)
        return time is not None and time >= expectation.body_time - leeway

    def _resolve(self, expectation: Expectation, outcome: Outcome) -> None:
        lag, head = outcome.time - expectation.body_time, keyed(" or ".join(outcome.pair.heads), outcome.key)
        message = f"{head} came after all, {say_duration(lag)} after {expectation.body}"
        began = format_instant(expectation.body_time)
        raised = alert_id(self.name, expectation.rule, expectation.head, expectation.key, began)
        self.desk.tell(outcome.finding("resolved", message, {"lag": round(lag, 3)}, resolves=raised))


def _claims(expectation: Expectation, outcome: Outcome) -> tuple[Claim, ...]:
    """A miss repeats one of its rule or a near-copy, of its head, or of its head's sensor after its body."""
    began, earliest, latest = expectation.body_time, expectation.earliest, expectation.last_moment
    rule = outcome.pair.rule
    return (
        Claim(f"rule {(rule and rule.folded_into) or expectation.rule}", earliest, latest),
        Claim.missing(expectation.head, began, latest),
        Claim(f"sensor {parse_name(expectation.head).signal} after {began}", earliest, latest),
    )
