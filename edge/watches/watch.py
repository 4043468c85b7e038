"""What is learned and stored of a watched quantity."""

from typing import Annotated

import msgspec

from edge_ne.trainer.core.events import MAX_TEXT_LENGTH
from edge_ne.trainer.core.names import parse_name
from edge_ne.trainer.core.timetext import DAY, LATEST, Seconds
from edge_ne.trainer.core.units import UNIT, Unit, name_in
from edge_ne.trainer.discovery.rules import Rule, rule_id
from edge_ne.trainer.discovery.series import Pairing
from edge_ne.trainer.limits.baseline import SHORTEST_AVERAGE_DAYS, Baseline
from edge_ne.trainer.limits.ceiling import Ceiling
from edge_ne.trainer.limits.estimator import Band

LONGEST_GRACE = 30.0
_CYCLE_TO_LEEWAY = 10  # With less, a head that is ahead may be the last cycle's.
_SHORTEST_GRACE = 2.0  # seconds: a busy broker or a weak radio link

Name = Annotated[str, msgspec.Meta(max_length=MAX_TEXT_LENGTH + len(UNIT))]


class Watch(msgspec.Struct, frozen=True, kw_only=True):
    """It involves the types in `names`. One that was `brought` by a model goes when that model does."""

    id: Name
    names: tuple[Name, ...]
    brought: bool = False

    @property
    def signal(self) -> str:
        """The thing that it is of."""
        return parse_name(self.names[0]).signal


class Capped(Watch, frozen=True, kw_only=True):
    """A quantity of one thing. While its ceiling rests on the prior, `guess` is the prior's seconds."""

    ceiling: Ceiling
    guess: Annotated[float, msgspec.Meta(ge=0, le=LATEST)] = 0.0

    @property
    def measure(self) -> str:
        """Two of its ceilings can be compared only if this is the same."""
        return ""


class Link(Watch, frozen=True, kw_only=True):
    """A watched lag: from a body, the first of `names`, to whichever of the others comes first.

    Attributes:
        exact: It is a step, and not one of discovery's rules. `lift` and `p_value` are then its own.
        lockstep: Its head comes as often as its body.
        written: Its limits are the owner's.
        shared: The id of the link that all units share, if this is one unit's.
    """

    baseline: Baseline
    pairing: Pairing = Pairing()
    exact: bool = False
    lift: float = 0.0
    p_value: float = 1.0
    lockstep: bool = False
    keyed: bool = False
    written: bool = False
    shared: str | None = None

    def __post_init__(self) -> None:
        if len(self.names) < 2:
            raise ValueError("a link needs a body and a head")

    @classmethod
    def stated_by(cls, rule: Rule) -> "Link":
        """With the rule's window for its limit, where there are no cases to fit one to."""
        baseline = Baseline(
            bands=(Band(0, rule.lag, rule.lag_high),),
            cases=rule.bodies,
            strays=rule.bodies - rule.support,
            days=max((rule.until - rule.since) / DAY, SHORTEST_AVERAGE_DAYS),
        )
        pairing = Pairing(0.0, rule.lag_high, one_each=True)
        return cls(id=rule.id, names=rule.names, baseline=baseline, pairing=pairing, written=rule.manual)

    @property
    def body(self) -> str:
        return self.names[0]

    @property
    def heads(self) -> tuple[str, ...]:
        return self.names[1:]

    @property
    def body_in_words(self) -> str:
        return f"{self.body} (following {self.pairing.cue.name})" if self.pairing.cue else self.body

    @property
    def is_stated(self) -> bool:
        return not self.baseline.fitted_on

    @property
    def leeway(self) -> Seconds:
        """How far a head may be ahead of its body. Two that come all but at once can come in either order."""
        baseline, band = self.baseline, self.baseline.bands[0]
        at_once = baseline.precise and band.usual <= baseline.slack and not self.keyed
        return band.high if at_once and _CYCLE_TO_LEEWAY * band.high < baseline.cycle else 0.0

    @property
    def grace(self) -> Seconds:
        """How long late data is waited for, at this link's own pace."""
        if self.is_stated:
            return LONGEST_GRACE
        return min(max(self.baseline.limit / 2, self.baseline.cycle / 4, _SHORTEST_GRACE), LONGEST_GRACE)

    def for_unit(self, unit: Unit) -> "Link":
        names = tuple(name_in(unit, name) for name in self.names)
        kind = self.id.rstrip("0123456789abcdef")
        return msgspec.structs.replace(self, id=kind + rule_id(*names), names=names, shared=self.id)


class Tally(msgspec.Struct, frozen=True, array_like=True):
    """How a link has done, up to its latest outcome.

    Attributes:
        began: Its baseline's. A new normal starts a new tally.
        kept: The cases that kept to its limits.
        shift: A running mean of how much longer its lags are than the baseline's, in the log.
        pace: The same over the lags that kept to its limits, which move with it. Wear is then told once.
    """

    began: float
    cases: int
    kept: int
    shift: float = 0.0
    pace: float = 0.0
