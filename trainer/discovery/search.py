"""Finding rules among all pairs of types, and keeping them up to date.

For each body, the vectors propose the heads and lags that stand out, and so does a histogram of lags
within the body's partition. Each proposal is then counted exactly against chance. A pass
works only on the pairs that new events can have affected.
"""

import math
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from datetime import timezone, tzinfo
from functools import partial
from itertools import count, groupby
from operator import itemgetter
from typing import NamedTuple

from edge_ne.trainer.core.executor import Executor, serial
from edge_ne.trainer.discovery.arrange import arrange
from edge_ne.trainer.discovery.attempts import Attempt, Attempts
from edge_ne.trainer.discovery.confirm import confirm, least_surprise, outweighs, screened
from edge_ne.trainer.discovery.evidence import Evidence, Extent, Track
from edge_ne.trainer.discovery.partitions import fit_in_one, partitions
from edge_ne.trainer.discovery.reviews import Reviews
from edge_ne.trainer.discovery.routines import find_routines
from edge_ne.trainer.discovery.rules import Routine, Rule
from edge_ne.trainer.discovery.tracks import Tracks
from edge_ne.trainer.discovery.windows import LEAST_PROMISE, Promise, Timeline, Windows
from edge_ne.trainer.embedding.scan import noise_among, propose
from edge_ne.trainer.embedding.scorer import Scorer
from edge_ne.trainer.memory.knowledge import Knowledge

MOST_RULES_PER_BODY = 50
EVER = -(2**62)
"""A time before all events, for a type whose whole history is new."""

PAIRS_AN_EVENT = 10
"""The pairs that each new event pays for searching. The wider a site, the more seldom it is searched."""

# The least promise that is counted, in a pass that catches up and in an ordinary one. On a real home the
# first leaves out one rule in a hundred, and one in a hundred of the pairs under the second makes a rule.
_FAIR_PROMISE, _LIKELY_PROMISE = 10.0, 16.0
_HEADS_PROPOSED = 15
_GROWTH = 0.4, 1.0  # at which a body is searched again: while it is young, and after

Progress = Callable[[int, int], None]
"""Told the steps done and the steps in all, between bodies. It may sleep, or raise to stop the pass."""


class _Found(NamedTuple):
    """All that a search of one body changes."""

    body: str
    rules: dict[str, Rule]
    attempts: dict[str, Attempt]


class Findings(NamedTuple):
    rules: list[Rule]
    routines: list[Routine]


class Discovery:
    def __init__(self, scorer: Scorer, rules: Iterable[Rule] = (), zone: tzinfo = timezone.utc) -> None:
        self.scorer = scorer
        self.zone = zone
        self._rules: dict[str, dict[str, Rule]] = {}
        for rule in rules:
            self._rules.setdefault(rule.body, {})[rule.head] = rule
        self._tracks, self._attempts = Tracks(), Attempts()
        self._reviews = Reviews(self._tracks)
        self._routines: dict[str, list[Routine]] = {}
        self._searched: dict[str, Extent] = {}
        self._stale: set[str] = set()
        self._grown: set[str] = set()
        self._new_for_routines: set[str] = set()
        self._news_from, self._least_promise = EVER, LEAST_PROMISE
        self._chains: Mapping[str, str] = {}

    @property
    def behind(self) -> bool:
        """Whether a thorough pass has anything to do."""
        return bool(self._stale)

    @property
    def _is_eager(self) -> bool:
        """The first pass, and one that catches up, also count the pairs that are unlikely to pass."""
        return self._least_promise < _LIKELY_PROMISE

    def catch_up(self, *, afresh: bool = False) -> None:
        """Have the next thorough pass refit each rule, and count each pair that has any chance of passing.

        With `afresh` it counts every pair that is proposed, however it fared before.
        """
        if afresh:
            self._attempts = Attempts()
        self._least_promise = LEAST_PROMISE if afresh else min(self._least_promise, _FAIR_PROMISE)
        self._reviews.keep_only(set())
        self._stale.update(self._tracks.latest)
        self._news_from = EVER

    def update(
        self,
        knowledge: Knowledge,
        changed: Mapping[str, int],
        *,
        thorough: bool = True,
        pinned: Collection[str] = (),
        chains: Mapping[str, str] | None = None,
        progress: Progress = lambda done, total: None,
        executor: Executor = serial,
    ) -> Findings:
        """Bring the findings up to date.

        Args:
            knowledge: Must not change during the call.
            changed: The types with new events, each with the time of its earliest one.
            thorough: Search every body that is affected, and not just those that have grown.
            pinned: Ids of rules that are never retired.
            chains: The machine that each type is a step of. Its steps say all of the pairs within it.
            progress: See `Progress`.
            executor: Shares out the bodies.
        """
        windows, tracks = Windows(knowledge.settings), self._tracks
        tracks.knowledge = knowledge
        self._refresh(changed, windows, thorough=thorough)
        self._chains = chains or {}
        for name in self._rules.keys() & self._chains.keys():
            self._rules[name] = {
                head: rule
                for head, rule in self._rules[name].items()
                if rule.id in pinned or not self._in_one_chain(name, head)
            }
        searches = [(sorted(self._grown), tracks.active_since(EVER))]
        if thorough:
            # A pair gains support only from a head that is no older than the new events.
            searches.append((sorted(self._stale - self._grown), tracks.active_since(self._news_from)))
        reviewed = sorted(self._rules.keys() & self._stale)
        steps, total = count(), len(reviewed) + 2 * sum(len(bodies) for bodies, _ in searches)
        for name in reviewed:
            progress(next(steps), total)
            self._review(name, windows, pinned, recount=thorough or name in self._grown)
        for bodies, heads in searches:
            for found in self._searches(bodies, heads, windows, executor, thorough=thorough):
                self._take(found)
                progress(next(steps), total)
            for name, found_routines in executor(Discovery._routines_of, self, bodies):
                progress(0, 0)
                self._note_searched(name, found_routines)
        if not self._stale:
            self._news_from, self._least_promise = -EVER, _LIKELY_PROMISE
        rules = [rule for heads in self._rules.values() for rule in heads.values()]
        self._reviews.keep_only({rule.id for rule in rules})
        routines = [routine for name in sorted(self._routines) for routine in self._routines[name]]
        return Findings(arrange(rules, tracks.distance, knowledge.settings.tick), routines)

    def _take(self, found: _Found) -> None:
        known = self._rules.get(found.body, {})
        for head, rule in found.rules.items():
            if rule != known.get(head):
                self._reviews.note_fit(rule)
        if found.rules:
            self._rules[found.body] = found.rules
        self._attempts.take(found.body, found.attempts)

    def _in_one_chain(self, body: str, head: str) -> bool:
        return body == head or (body in self._chains and self._chains[body] == self._chains.get(head))

    def _refresh(self, changed: Mapping[str, int], windows: Windows, *, thorough: bool) -> None:
        for name in changed:
            if track := self._tracks.refresh(name, windows):
                self._new_for_routines.add(name)
                searched = self._searched.get(name, Extent(0, EVER))
                is_paid_for = track.count_after(searched.until) * PAIRS_AN_EVENT >= len(self._tracks.latest)
                if searched.is_outgrown_by(track, _GROWTH) and (is_paid_for or thorough):
                    self._grown.add(name)
            else:
                self._routines.pop(name, None)
                self._searched.pop(name, None)
                self._attempts.forget(name)
        if changed:
            earliest = min(changed.values())
            self._news_from = min(self._news_from, earliest)
            self._stale.update(self._tracks.active_since(earliest - windows.longest), self._grown)
        for names in (self._stale, self._grown, self._new_for_routines):
            names.intersection_update(self._tracks.latest)

    def _review(self, body: str, windows: Windows, pinned: Collection[str], *, recount: bool) -> None:
        rules = self._rules[body]
        for head, rule in list(rules.items()):
            if fresh := self._reviews.review(rule, windows, recount=recount):
                rules[head] = fresh
            elif rule.id not in pinned:
                del rules[head]
                self._attempts.of(body).pop(head, None)

    def _searches(
        self, bodies: list[str], heads: list[str], windows: Windows, executor: Executor, *, thorough: bool
    ) -> Iterator[_Found]:
        """Take each result in before the next: a large site's partitions rest on the vectors' rules."""
        by_vectors = partial(Discovery._by_vectors, heads=heads, windows=windows)
        by_histogram = partial(Discovery._by_histogram, heads=heads, windows=windows)
        is_small = fit_in_one(self._tracks.loads.values())
        if not is_small:
            yield from executor(by_vectors, self, bodies)
        yield from executor(by_histogram, self, self._in_partitions(bodies))
        if is_small and thorough:
            yield from executor(by_vectors, self, bodies)

    def _in_partitions(self, bodies: list[str]) -> list[tuple[str, frozenset[str]]]:
        ties = ((body, head) for body, rules in self._rules.items() for head in rules)
        found = map(frozenset, partitions(self._tracks.loads, ties)) if bodies else ()
        return [(name, partition) for partition in found for name in bodies if name in partition]

    def _by_histogram(
        self, bodies: Sequence[tuple[str, frozenset[str]]], *, heads: list[str], windows: Windows
    ) -> Iterator[_Found]:
        tracks = self._tracks
        for partition, members in groupby(bodies, itemgetter(1)):
            others = [name for name in heads if name in partition]
            own = [name for name, _ in members if not all(self._in_one_chain(name, head) for head in others)]
            if not own:
                continue
            timeline = Timeline.of([tracks[name].positions for name in others])
            for body in map(tracks.__getitem__, own):
                found = windows.promising(body.positions, timeline, self._least_promise) or {}
                yield self._search(
                    body, {others[row]: each for row, each in found.items()}, windows, screen=False
                )

    def _by_vectors(self, bodies: Sequence[str], *, heads: list[str], windows: Windows) -> Iterator[_Found]:
        tracks = self._tracks
        if not bodies or not heads:
            return
        head_vectors = tracks.vectors(heads)
        body_vectors = head_vectors if bodies == heads else tracks.vectors(list(bodies))
        noise = max(noise_among(len(tracks.latest)), 0 if self._is_eager else math.sqrt(2 * _LIKELY_PROMISE))
        scanned = propose(self.scorer, body_vectors, head_vectors, _HEADS_PROPOSED, noise)
        for name, proposals in zip(bodies, scanned, strict=True):
            found: dict[str, Promise] = {}
            for head, lag, broad, score in proposals:
                promise = found.setdefault(heads[head], Promise(score**2 / 2, []))
                promise.windows.extend(windows.around(lag, broad))
            yield self._search(tracks[name], found, windows, screen=True)

    def _routines_of(self, names: Sequence[str]) -> Iterator[tuple[str, list[Routine] | None]]:
        for name in names:
            is_due = name in self._new_for_routines
            yield name, find_routines(name, self._tracks[name].times, self.zone) if is_due else None

    def _search(
        self, body: Track, proposed: Mapping[str, Promise], windows: Windows, *, screen: bool
    ) -> _Found:
        tracks, rules = self._tracks, dict(self._rules.get(body.name, {}))
        needed = least_surprise(len(tracks.latest), windows)
        for head, (strength, each) in proposed.items():
            if self._in_one_chain(body.name, head) or not self._attempts.is_due(
                body, head, strength, eager=self._is_eager
            ):
                continue
            known = rules.get(head)
            if known and each[0].low <= 1000 * known.lag <= each[0].high:  # Its reviews look after it.
                continue
            evidence = Evidence(body, tracks[head], tracks.knowledge)
            rule = confirm(evidence, screened(evidence, each) if screen else each, windows, needed)
            self._attempts.note(body, head, strength, evidence.closest / needed)
            if rule and (not known or (rule.p_value < known.p_value and not outweighs(known, rule))):
                rules[head] = rule
        kept = sorted(rules.values(), key=lambda rule: rule.p_value)[:MOST_RULES_PER_BODY]
        return _Found(body.name, {rule.head: rule for rule in kept}, self._attempts.of(body.name))

    def _note_searched(self, name: str, routines: list[Routine] | None) -> None:
        self._searched[name] = Extent.of(self._tracks[name])
        self._tracks.forget_distances(name)
        if routines is not None:
            self._routines[name] = routines
        for names in (self._stale, self._grown, self._new_for_routines):
            names.discard(name)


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
