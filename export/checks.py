"""Test vectors: pairs whose answers were worked out in NumPy when the model was written."""

from collections.abc import Mapping, Sequence

import msgspec
import numpy as np

from edge_ne.trainer.core.arrays import Floats, Ints, Vectors
from edge_ne.trainer.embedding.decoders import curve, following
from edge_ne.trainer.embedding.scorer import Scorer

_TOLERANCE = 0.005  # Wide enough for the 10-bit products that recent GPUs use for float32.


class Check(msgspec.Struct, frozen=True, array_like=True):
    """Two rows and their answers. Peaks can tie, so the lag is given as a range."""

    body: int
    head: int
    score: float
    earliest: float
    latest: float
    follow_score: float

    def passes(self, score: float, lag: float, follow_score: float) -> bool:
        slack = 0.05 * abs(lag)
        return (
            abs(score - self.score) <= _TOLERANCE
            and self.earliest - slack <= lag <= self.latest + slack
            and abs(follow_score - self.follow_score) <= _TOLERANCE * max(10, self.follow_score)
        )


def check_rows(types: int) -> tuple[Ints, Ints]:
    """Eight pairs from all over the table."""
    rows = np.linspace(0, types - 1, 8).astype(np.int64)
    return rows, np.roll(rows, 3)


def plain_answers(scorer: Scorer, bodies: Vectors, heads: Vectors) -> dict[str, Floats]:
    """What a model's graph gives for these pairs of sums."""
    rows = np.arange(len(bodies))
    scores, ticks = scorer.best_lags(np.concatenate([bodies, heads]), rows, rows + len(rows))
    follow, _ = following(scorer, bodies, heads)
    return {"score": scores, "lag": ticks * scorer.settings.tick, "follow_score": follow}


def make_checks(scorer: Scorer, rows: tuple[Ints, Ints], bodies: Vectors, heads: Vectors) -> list[Check]:
    checks, answers = [], plain_answers(scorer, bodies, heads)
    for index, (body, head) in enumerate(np.transpose(rows).tolist()):
        score, lag, follow = (round(float(each[index]), 4) for each in answers.values())
        lags, scores = curve(scorer, bodies[index], heads[index])
        near = [lag, *lags[scores >= score - 2 * _TOLERANCE].tolist()]
        checks.append(Check(body, head, score, min(near), max(near), follow))
    return checks


def failures(checks: Sequence[Check], answers: Mapping[str, Floats]) -> int:
    given = zip(checks, answers["score"], answers["lag"], answers["follow_score"], strict=True)
    return sum(not check.passes(*answer) for check, *answer in given)
