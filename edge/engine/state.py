"""All that a state folder holds, as it stands in memory."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import msgspec
from msgspec.structs import replace

from edge_ne.trainer.discovery.arrange import rank
from edge_ne.trainer.discovery.rules import Routine, Rule
from edge_ne.trainer.memory.knowledge import Knowledge


class Controls(msgspec.Struct):
    """What the owner has muted and pinned: rule ids, and names of types."""

    muted: set[str] = set()
    pinned: set[str] = set()

    def apply(self, learned: Iterable[Rule], manual: Iterable[Rule]) -> list[Rule]:
        """The rules as users see them, best first. One written by hand stands in for the learned one."""
        rules = {rule.id: rule for rule in (*learned, *manual)}.values()
        return [
            replace(rule, muted=_names(rule, self.muted), pinned=_names(rule, self.pinned))
            for rule in sorted(rules, key=rank)
        ]


def _names(rule: Rule, chosen: set[str]) -> bool:
    return rule.id in chosen or rule.body in chosen or rule.head in chosen


class Record(msgspec.Struct, array_like=True):
    """How a rule's expectations have turned out.

    Attributes:
        lag: The rule's lag when the record began. A new lag starts a new record.
        trials: Expectations that ended, with the older ones weighing less.
        hits: Those whose head came in the window, weighed alike.
        lapses: The body times of the latest ones whose head did not come at all.
    """

    lag: float
    trials: float = 0.0
    hits: float = 0.0
    lapses: list[float] = []


class Installed(msgspec.Struct, frozen=True):
    """A file in the state's `models` folder.

    Attributes:
        version: 0 for a model that was fitted in place.
        overlap: The file beside it that holds the part of the state's own sums that it includes.
    """

    file: str
    version: int = 0
    sha256: str = ""
    overlap: str | None = None


class Site(msgspec.Struct, kw_only=True):
    """The small things that are known of a site, apart from its events.

    Attributes:
        home: The path of the folder when it was last written.
        previous_model: What a rollback returns to, as `previous_student` is for the priors.
        floor: The highest version that has ever been switched to.
        filters: What the broker's session is subscribed to.
        offline: The sources that have said they are offline.
    """

    home: str = ""
    device: str | None = None
    provider: str | None = None
    model: Installed | None = None
    previous_model: Installed | None = None
    student: Installed | None = None
    previous_student: Installed | None = None
    floor: int = 0
    manual: list[Rule] = []
    routines: list[Routine] = []
    controls: Controls = msgspec.field(default_factory=Controls)
    filters: list[str] = []
    offline: set[str] = set()


@dataclass
class State:
    """A site's knowledge, and what has been made of it.

    Attributes:
        learned: The rules that discovery holds, before the owner's controls.
        rejected: Bad messages and rows so far.
        heard: The time up to which the daemon is known to have been listening.
        sources: The source of each type that has one.
    """

    knowledge: Knowledge
    site: Site = field(default_factory=Site)
    learned: list[Rule] = field(default_factory=list)
    records: dict[str, Record] = field(default_factory=dict)
    sources: dict[str, str] = field(default_factory=dict)
    rejected: int = 0
    heard: float = 0.0

    @property
    def rules(self) -> list[Rule]:
        return self.site.controls.apply(self.learned, self.site.manual)

    @property
    def pinned(self) -> set[str]:
        return {rule.id for rule in self.rules if rule.pinned}

    def forget_types(self, names: set[str]) -> None:
        for name in names:
            self.knowledge.forget(name)
            self.sources.pop(name, None)
        self.learned = [rule for rule in self.learned if not _names(rule, names)]
        self.site.routines = [routine for routine in self.site.routines if routine.event not in names]

    def forget(self, target: str) -> None:
        """Forget a type by its name, or a rule by its id. Only later events can bring either back."""
        if any(rule.id == target for rule in self.learned):
            self.knowledge.forgotten_pairs[target] = self.knowledge.newest + 1
            self.learned = [rule for rule in self.learned if rule.id != target]
        else:
            self.forget_types({target})
        self.site.controls.pinned.discard(target)
