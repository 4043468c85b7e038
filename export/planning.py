"""Choosing what a model file gives up, if it has to give up anything."""

from bisect import bisect_right
from collections.abc import Iterator
from itertools import compress, product
from operator import itemgetter

import numpy as np

from edge_ne.export.agreement import Agreement, Sample
from edge_ne.export.contents import Contents, Plan
from edge_ne.export.precision import Precision
from edge_ne.trainer.core.errors import EdgeNeError
from edge_ne.trainer.embedding.scorer import NumpyScorer

LEAST_DIM = 8

_PUSHABLE_TABLE = 60_000_000  # bytes. It leaves room for names and rules under a device's default limit.
_ESTIMATED_WITHIN = 10_000  # bytes, which is about the graph for one form of row.
# What leaving out all of them would cost, beside an agreement that loses 1 when every verdict is lost.
_WORTH_OF_RARE_TYPES = 0.005
_WORTH_OF_NEAR_COPIES = 0.01


class Planner:
    """`whole` is the plan that gives up only what the user has asked to."""

    def __init__(self, contents: Contents, whole: Plan) -> None:
        self._contents, self._whole = contents, whole
        # A type seen once is in no valid pair, so it is sampled only for want of others.
        recurring = contents.kept(whole._replace(min_count=2))
        names = compress(contents.names, recurring if recurring.any() else contents.kept(whole))
        scorer = NumpyScorer(contents.knowledge.settings, contents.knowledge.omega)
        self._sample = Sample(scorer, contents.rows, list(names), contents.rules(whole))
        sampled = {name: place for place, name in enumerate(self._sample.names)}
        self._rows = np.full(len(sampled), -1)
        for row, name in enumerate(contents.names):
            if name in sampled:
                self._rows[sampled[name]] = row

    def agreement(self, plan: Plan) -> Agreement:
        contents = self._contents
        kept, sparse = (
            np.r_[each, False][self._rows] for each in (contents.kept(plan), contents.sparse(plan))
        )
        return self._sample.agreement(kept, ~sparse, contents.columns(plan.dim), plan.precision)

    def best_within(self, size: int, precisions: list[Precision]) -> tuple[Plan, list[bytes]]:
        """The plan that keeps the most of what matters in so many bytes, and its file."""
        contents, whole = self._contents, self._whole
        if contents.table_bytes(whole) <= size and _size(pieces := contents.encode(whole)) <= size:
            return whole, pieces
        rooms, smallest = self._rooms(size, precisions[-1])
        tried = [(plan._replace(precision=each), room) for plan, room in rooms for each in precisions]
        tried.reverse()  # Of plans that are equally good, the last is taken.
        ranked: list[tuple[float, Plan]] = []
        while True:
            widest = filter(None, (self._widest(plan, room) for plan, room in tried))
            ranked = sorted([*ranked, *((self._merit(plan), plan) for plan in widest)], key=itemgetter(0))
            if not ranked:
                raise EdgeNeError(f"no model fits in {size:,} bytes: the smallest needs {smallest:,}")
            _, best = ranked.pop()
            if (excess := _size(pieces := contents.encode(best)) - size) <= 0:
                return best, pieces
            tried = [(best, contents.table_bytes(best) - excess)]  # Its room was an estimate.

    def _rooms(self, size: int, precision: Precision) -> tuple[list[tuple[Plan, int]], int]:
        """Each choice of types and rules, with the bytes that it leaves for the table. And the least file."""
        contents, whole = self._contents, self._whole
        rooms, sizes = [], []
        has_near_copies = contents.rules(whole) != contents.rules(whole._replace(near_copies=False))
        for dense, near_copies in product({whole.dense, True}, {True, not has_near_copies}):
            plans = list(
                self._ever_fewer_types(Plan(precision, LEAST_DIM, whole.min_count, dense, near_copies))
            )
            for plan in plans:
                if contents.table_bytes(plan) <= size or plan is plans[-1]:
                    sizes.append(_size(contents.encode(plan)))
                    rooms.append((plan, room := size - sizes[-1] + contents.table_bytes(plan)))
                    full = plan._replace(precision=whole.precision, dim=whole.dim)
                    if contents.table_bytes(full) + _ESTIMATED_WITHIN <= room:
                        break
        return rooms, min(sizes)

    def _ever_fewer_types(self, plan: Plan) -> Iterator[Plan]:
        contents, before = self._contents, 0
        while (types := int(contents.kept(plan).sum())) > 0:
            if types != before:
                yield plan
            if plan.min_count > contents.seen.max():
                return
            plan, before = plan._replace(min_count=max(plan.min_count + 1, plan.min_count * 3 // 2)), types

    def _widest(self, plan: Plan, room: int) -> Plan | None:
        """With the most frequencies whose table fits."""
        dims = range(LEAST_DIM, self._whole.dim + 1)
        count = bisect_right(dims, room, key=lambda dim: self._contents.table_bytes(plan._replace(dim=dim)))
        return plan._replace(dim=dims[count - 1]) if count else None

    def _merit(self, plan: Plan) -> float:
        contents, whole = self._contents, self._whole
        types = float(contents.kept(plan).sum() / contents.kept(whole).sum())
        rules = len(contents.rules(plan)) / max(1, len(contents.rules(whole)))
        return self.agreement(plan).merit + _WORTH_OF_RARE_TYPES * types + _WORTH_OF_NEAR_COPIES * rules


def default_precision(contents: Contents, plan: Plan) -> Precision:
    """float16 moves a score by about 10⁻⁵. int8 moves it by 10⁻³, which is worth it only to allow a push."""
    is_pushable = contents.table_bytes(plan._replace(precision=Precision.FLOAT16)) <= _PUSHABLE_TABLE
    return Precision.FLOAT16 if is_pushable else Precision.INT8


def _size(pieces: list[bytes]) -> int:
    return sum(map(len, pieces))
