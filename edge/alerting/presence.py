"""The stage that knows whether anybody is about."""

from collections.abc import Callable, Collection

from msgspec.structs import replace

from edge_ne.edge.alerting.alerts import Claim, Finding
from edge_ne.edge.alerting.controls import Controls
from edge_ne.trainer.core.names import parse_name
from edge_ne.trainer.core.timetext import LATEST, Seconds


class Presence:
    """Drops what `away` or `guests` excuses, and gives one cause to all that goes wrong in an empty home.

    Args:
        latest: When a type last came.
    """

    def __init__(self, controls: Controls, latest: Callable[[str], Seconds]) -> None:
        self._controls, self._latest = controls, latest
        self.know(())

    def know(self, signs: Collection[str]) -> None:
        """Take these types for the signs of life."""
        self._signs, self._signals = signs, {parse_name(name).signal for name in signs}

    def admit(self, finding: Finding) -> Finding | None:
        signals = (parse_name(name).signal for name in finding.at_fault)
        of_people = finding.key is None and not self._signals.isdisjoint(signals)
        if finding.resolves or (self._signs and not of_people):
            return finding
        if (stay := self._controls.stay_at(finding.time)) and stay.mode in (finding.excused_by or ()):
            return None
        if not of_people:
            return finding
        cause = f"nobody since {max(map(self._latest, self._signs))}"
        claims = finding.claims or (Claim(f"{finding.watch} with {cause}", finding.time, LATEST),)
        return replace(finding, cause=cause, claims=claims if finding.lasts else finding.claims)
