"""Telling apart the phases of a type that comes several times in one cycle, by what goes just before each.

A drive that runs out and back has two lags to its next event, and a limit that covers both misses much.
"""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from edge_ne.trainer.discovery.series import Cue, Pairing, Pool
from edge_ne.trainer.discovery.steps import Step, floor_between, holds, nearest_followers
from edge_ne.trainer.limits.bands import is_narrow
from edge_ne.trainer.limits.cases import FEWEST_CASES, SAMPLE, slack_for

_EVENTS_BEFORE = 3
_CUES_TRIED = 12
_FEWEST, _MOST = 0.1, 0.8  # of the type's events, for one phase
_CLEAR_GAP = 0.25  # in the log, between the lags from a cue to its own phase and to any other
_HEADS_TRIED = 6


def propose_phases(pool: Pool, body: str) -> Iterator[list[Step]]:
    """For each phase, the steps that follow it, nearest first."""
    if pool.series(body).keyed:
        return
    taken: set[int] = set()
    for cue in sorted(_cues(pool, body), key=lambda cue: cue.within):
        phase = pool.phase(body, cue)
        if len(taken.intersection(phase.times.tolist())) > _FEWEST * len(phase):
            continue
        taken.update(phase.times.tolist())
        steps = []
        for head in nearest_followers(pool, body, phase)[:_HEADS_TRIED]:
            pairing = Pairing(floor_between(pool, body, head), cue=cue)
            if holds(cases := pool.cases(body, [head], pairing)[-SAMPLE:]):
                steps.append(Step(body, (head,), pairing, cases))
        yield steps


def _cues(pool: Pool, body: str) -> Iterator[Cue]:
    bodies, timeline = pool.series(body).positions[-SAMPLE:], pool.timeline
    before = timeline.positions.searchsorted(bodies)[:, None] - 1 - np.arange(_EVENTS_BEFORE)
    for number, _ in Counter(timeline.types[before[before >= 0]].tolist()).most_common(_CUES_TRIED):
        cues = pool.series(name := pool.names[number]).positions
        places = cues.searchsorted(bodies) - 1
        lags = np.sort(bodies - cues[places], axis=None)[np.count_nonzero(places < 0) :] / 1000
        slack = slack_for(0.001)
        for cut in (np.flatnonzero(np.diff(np.log(lags + slack)) > _CLEAR_GAP) + 1).tolist():
            if name != body and max(_FEWEST * len(bodies), FEWEST_CASES) <= cut <= _MOST * len(bodies):
                if is_narrow(lags[:cut], slack):
                    yield Cue(
                        name, round(float(min(lags[cut - 1 : cut + 1].mean(), 2 * lags[cut - 1] + slack)), 3)
                    )
                break
