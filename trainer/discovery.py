"""Finding rules among all pairs of types, and keeping them up to date.

For each body, the vectors propose the heads and lags that stand out, and so does a histogram of lags
where the site is small enough for one. Each proposal is then counted exactly against chance. A pass
works only on the pairs that new events can have affected.
"""

import math
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from datetime import timezone, tzinfo
from itertools import count
from typing import NamedTuple

import numpy as np

from trainer.arrange import arrange
from trainer.arrays import Vectors
from trainer.confirm import MIN_SUPPORT, confirm, contradicted, least_surprise, outweighs, review, screened
from trainer.evidence import Evidence, Track
from trainer.knowledge import Knowledge
from trainer.routines import find_routines
from trainer.rules import Routine, Rule
from trainer.scan import propose
from trainer.scorer import Scorer
from trainer.windows import Timeline, Window, Windows

MOST_RULES_PER_BODY = 50
EVER = -(2**62)
"""A time before all events, for a type whose whole history is new."""

_MOST_TYPES_COUNTED = 400
_HEADS_PROPOSED = 15
_GROWTH = 0.25
_TYPES_PER_TILE = 128

Progress = Callable[[int, int], None]
"""Told the steps done and the steps in all, between bodies. It may sleep, or raise to stop the pass."""


class Findings(NamedTuple):
    rules: list[Rule]
    routines: list[Routine]


class _Searched(NamedTuple):
    onsets: int
    until: int


class Discovery:
    def __init__(self, scorer: Scorer, rules: Iterable[Rule] = (), zone: tzinfo = timezone.utc) -> None:
        self.scorer = scorer
        self.zone = zone
        self._rules: dict[str, dict[str, Rule]] = {}
        for rule in rules:
            self._rules.setdefault(rule.body, {})[rule.head] = rule
        self._tracks: dict[str, Track] = {}
        self._vectors: dict[str, Vectors] = {}
        self._routines: dict[str, list[Routine]] = {}
        self._distances: dict[str, dict[str, float]] = {}
        self._searched: dict[str, _Searched] = {}
        self._stale: set[str] = set()
        self._new_for_routines: set[str] = set()
        self._news_from = -EVER

    @property
    def behind(self) -> bool:
        """Whether a thorough pass has anything to do."""
        return bool(self._stale)

    def update(
        self,
        knowledge: Knowledge,
        changed: Mapping[str, int],
        *,
        thorough: bool = True,
        pinned: Collection[str] = (),
        progress: Progress = lambda done, total: None,
    ) -> Findings:
        """Bring the findings up to date.

        Args:
            knowledge: Must not change during the call.
            changed: The types with new events, each with the time of its earliest one.
            thorough: Search every body that is affected, and not just those that have grown by a quarter.
            pinned: Ids of rules that are never retired.
            progress: See `Progress`.
        """
        windows = Windows(knowledge.settings)
        self._refresh(knowledge, changed, windows)
        grown = {name for name in self._stale if self._has_grown(name)}
        searches = [(sorted(grown), sorted(self._tracks))]
        if thorough:
            # A pair gains support only from a head that is no older than the new events.
            heads = [name for name, track in self._tracks.items() if track.times.max() >= self._news_from]
            searches.append((sorted(self._stale - grown), sorted(heads)))
        reviewed = sorted(self._rules.keys() & self._stale)
        steps, total = count(), len(reviewed) + sum(len(bodies) for bodies, _ in searches)
        for body in reviewed:
            progress(next(steps), total)
            self._review(knowledge, body, windows, pinned, in_full=thorough or body in grown)
        for bodies, heads in searches:
            for body, proposed in self._proposals(knowledge, bodies, heads, windows):
                progress(next(steps), total)
                self._search(knowledge, body, proposed, windows)
        self._note_searched(grown, {*self._stale} if thorough else grown)
        rules = (rule for heads in self._rules.values() for rule in heads.values())
        routines = [routine for name in sorted(self._routines) for routine in self._routines[name]]
        return Findings(arrange(rules, self._distance, knowledge.settings.tick), routines)

    def _note_searched(self, in_full: set[str], up_to_date: set[str]) -> None:
        for name in in_full:
            times = self._tracks[name].times
            self._searched[name] = _Searched(len(times), int(times.max()))
            self._distances.pop(name, None)
        for name in up_to_date & self._new_for_routines:
            self._routines[name] = find_routines(name, self._tracks[name].times, self.zone)
        self._stale -= up_to_date
        self._new_for_routines -= up_to_date
        if not self._stale:
            self._news_from = -EVER

    def _refresh(self, knowledge: Knowledge, changed: Mapping[str, int], windows: Windows) -> None:
        for name in changed:
            self._vectors.pop(name, None)
            if (
                knowledge.events_of(name) >= MIN_SUPPORT
                and len(track := Track.of(knowledge, name)) >= MIN_SUPPORT
            ):
                self._tracks[name] = track
                self._new_for_routines.add(name)
            else:
                for cache in (self._tracks, self._routines, self._distances, self._searched):
                    cache.pop(name, None)
        if changed:
            earliest = min(changed.values())
            self._news_from, reach = min(self._news_from, earliest), earliest - windows.longest
            self._stale.update(name for name, track in self._tracks.items() if track.times.max() >= reach)
        self._stale &= self._tracks.keys()
        self._new_for_routines &= self._stale

    def _has_grown(self, name: str) -> bool:
        searched = self._searched.get(name)
        times = self._tracks[name].times
        if searched is None:
            return True
        return (
            max(len(times) - searched.onsets, int((times > searched.until).sum()))
            >= _GROWTH * searched.onsets
        )

    def _review(
        self, knowledge: Knowledge, body: str, windows: Windows, pinned: Collection[str], in_full: bool
    ) -> None:
        for head, rule in list(self._rules[body].items()):
            evidence = Evidence(
                self._tracks[body], self._tracks.get(head) or Track.of(knowledge, head), knowledge
            )
            if not in_full and not contradicted(rule, evidence):
                continue
            if fresh := review(rule, evidence, windows):
                self._rules[body][head] = fresh
            elif rule.id not in pinned:
                del self._rules[body][head]

    def _proposals(
        self, knowledge: Knowledge, bodies: list[str], names: list[str], windows: Windows
    ) -> Iterator[tuple[str, dict[str, list[Window]]]]:
        """For each body, the windows to try for those of the heads in `names` that stand out."""
        if not bodies or not names:
            return
        missing = sorted({*bodies, *names} - self._vectors.keys())
        for start in range(0, len(missing), _TYPES_PER_TILE):
            tile = missing[start : start + _TYPES_PER_TILE]
            self._vectors.update(zip(tile, map(np.copy, knowledge.table(tile).sums), strict=True))
        body_vectors, head_vectors = (
            np.stack([self._vectors[name] for name in each]) for each in (bodies, names)
        )
        timeline = None
        if len(self._tracks) <= _MOST_TYPES_COUNTED:
            timeline = Timeline.of([self._tracks[name].positions for name in names])
        noise = math.sqrt(2 * math.log(10 * len(self._tracks)))  # Unrelated heads often reach this score.
        scanned = propose(self.scorer, body_vectors, head_vectors, _HEADS_PROPOSED)
        for body, proposals in zip(bodies, scanned, strict=True):
            track = self._tracks[body]
            proposed = (windows.promising(track.positions, timeline) if timeline else None) or {}
            counted = set(proposed)
            for head, lag, broad, score in proposals:
                if score >= noise and head not in counted:
                    evidence = Evidence(track, self._tracks[names[head]], knowledge)
                    proposed.setdefault(head, []).extend(screened(evidence, windows.around(lag, broad)))
            yield body, {names[head]: each for head, each in proposed.items() if names[head] != body}

    def _search(
        self, knowledge: Knowledge, body: str, proposed: dict[str, list[Window]], windows: Windows
    ) -> None:
        needed = least_surprise(len(self._tracks), windows)
        rules = self._rules.get(body, {})
        for head, each in proposed.items():
            rule = confirm(Evidence(self._tracks[body], self._tracks[head], knowledge), each, windows, needed)
            if rule and (
                head not in rules or (rule.p_value < rules[head].p_value and not outweighs(rules[head], rule))
            ):
                rules[head] = rule
        if rules:
            kept = sorted(rules.values(), key=lambda rule: rule.p_value)[:MOST_RULES_PER_BODY]
            self._rules[body] = {rule.head: rule for rule in kept}

    def _distance(self, first: str, second: str) -> float:
        if first not in self._tracks or second not in self._tracks:
            return np.inf
        known = self._distances.setdefault(first, {})
        if second not in known:
            own, other = self._tracks[first].positions[-200:], self._tracks[second].positions
            after = other.searchsorted(own).clip(1, len(other) - 1)
            gaps = np.sort(np.minimum(np.abs(other[after] - own), np.abs(own - other[after - 1])))
            known[second] = int(gaps[int(0.8 * len(gaps))]) / 1000
        return known[second]


def discover(
    knowledge: Knowledge,
    scorer: Scorer,
    rules: Iterable[Rule] = (),
    zone: tzinfo = timezone.utc,
    pinned: Collection[str] = (),
    progress: Progress = lambda done, total: None,
) -> Findings:
    """One thorough pass over everything, starting from the rules already known."""
    everything = dict.fromkeys(knowledge.names(), EVER)
    return Discovery(scorer, rules, zone).update(knowledge, everything, pinned=pinned, progress=progress)
