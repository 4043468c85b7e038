"""What is learned and stored of one watched quantity."""

from typing import Annotated

import msgspec

from edge_ne.trainer.core.events import MAX_TEXT_LENGTH
from edge_ne.trainer.core.names import parse_name
from edge_ne.trainer.core.timetext import LATEST
from edge_ne.trainer.core.units import UNIT
from edge_ne.trainer.limits.baseline import PROVEN, Baseline
from edge_ne.trainer.limits.cases import FEWEST_CASES
from edge_ne.trainer.limits.updating import WEEK

Name = Annotated[str, msgspec.Meta(max_length=MAX_TEXT_LENGTH + len(UNIT))]


class Watch(msgspec.Struct, frozen=True, kw_only=True):
    """It involves the types in `names`. One that was `brought` by a model goes when that model does."""

    id: Name
    names: tuple[Name, ...]
    brought: bool = False

    @property
    def signal(self) -> str:
        """The thing that it is of."""
        return parse_name(self.names[0]).signal if self.names else "the whole site"

    @property
    def limit(self) -> float:
        """In its kind's own measure."""
        return 0.0

    @property
    def cost(self) -> float:
        """The needless alerts a day that no wider limit would spare, such as heads that people skip."""
        return 0.0

    @property
    def is_proven(self) -> bool:
        """Its record is long, and has no outlier."""
        return not self.cost


class Limited(Watch, frozen=True, kw_only=True):
    """One with a baseline. While that rests on the prior, `guess` is the prior's seconds."""

    baseline: Baseline
    guess: Annotated[float, msgspec.Meta(ge=0, le=LATEST)] = 0.0

    @property
    def limit(self) -> float:
        return self.baseline.limit

    @property
    def is_proven(self) -> bool:
        baseline = self.baseline
        return not baseline.outliers and baseline.cases >= (FEWEST_CASES if baseline.days >= WEEK else PROVEN)
