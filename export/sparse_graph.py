"""The part of a model's graph that builds the vectors of sparse rows, S = Σ weight · exp(-iωt).

A time is too large for float32, and ωt more so. But it is a sum of digits times place values, so its phase is
the sum of those digits times the phases of the place values, which the file holds as fractions of a turn.
The onsets of the rows asked for are laid end to end, and each row's sum is a difference of running totals.
"""

from collections.abc import Mapping, Sequence
from functools import reduce
from operator import add

import numpy as np

from edge_ne.export.builder import Value
from edge_ne.export.graphs import ComplexRows
from edge_ne.export.rows import StoredRows
from edge_ne.export.sparse import SparseLayout
from edge_ne.trainer.core.arrays import Floats, Ints

_EXACT_STEPS = 16  # Whole sixteenths add up exactly in float32, over a million onsets.


class _Spans:
    """Spans of these lengths, none of them empty, laid end to end."""

    def __init__(self, lengths: Value) -> None:
        one = lengths.graph.integers(1)
        ends = _running_total(lengths.to_float()).to_int()
        self.firsts, self.lasts = ends - lengths, ends - one
        total = lengths.to_float().then("ReduceSum", keepdims=0).to_int()
        self.places = lengths.graph.integers(0).then("Range", total, one)
        marks = (self.places.to_float() * 0).then("ScatterElements", self.firsts, lengths.to_float() * 0 + 1)
        self.owners = _running_total(marks).to_int() - one

    def sums(self, values: Value) -> Value:
        """Of values up to 1. A long running total would round them away, so it is kept in two parts."""
        coarse = (values * _EXACT_STEPS).then("Round") / _EXACT_STEPS
        return self._sums(coarse) + self._sums(values - coarse)

    def _sums(self, values: Value) -> Value:
        totals = _running_total(values)
        return totals[self.lasts] - totals[self.firsts] + values[self.firsts]


class SparseGraph:
    def __init__(self, rows: StoredRows, layout: SparseLayout, tensors: Mapping[str, Value]) -> None:
        self._rows, self._layout, self._tensors = rows, layout, tensors
        self._age_turns = self._turns(-layout.unit * layout.ages.place_values)
        self._key_turns = self._turns(layout.keys.place_values) if layout.keys else []
        [self._newest_turn] = self._turns(np.array([layout.newest]))

    def build(self, which: Value) -> tuple[Value, ComplexRows, Value]:
        """These rows' lengths, which are 0 where dense, and the others' unscaled vectors and counts."""
        layout, tensors, integers = self._layout, self._tensors, which.graph.integers
        firsts, lengths, starts = (tensors["runs"][integers(line)] for line in range(3))
        rows = which.to_int()
        passed = rows.reshape(-1, 1).then("GreaterOrEqual", firsts).to_float()
        run = passed.then("ReduceSum", which.graph.constant([1], np.int64), keepdims=0).to_int() - integers(1)
        length = lengths[run]
        spans = _Spans(length.then("Max", integers(1)))
        onsets = (starts[run] + (rows - firsts[run]) * length - spans.firsts)[spans.owners] + spans.places

        ages = layout.ages.read(tensors["ages"], onsets)
        turns = _weighted(ages, self._age_turns) + self._newest_turn
        if layout.key_numbers and layout.keys:
            digits = layout.key_numbers.read(tensors["key_numbers"], onsets)
            places = [integers(each) for each in layout.key_numbers.place_values]
            numbers = _weighted([digit.to_int() for digit in digits], places)
            key_turns = _weighted(layout.keys.read(tensors["keys"], numbers), self._key_turns)
            turns = _fraction(turns) + _fraction(key_turns)
        phases = _fraction(turns) * (2 * np.pi)
        real, imag, counts = phases.then("Cos"), phases.then("Sin"), length.to_float()
        if half_life := self._rows.half_life:
            rate = np.log(2) / (1000 * half_life)
            decay = _weighted(ages, (rate * layout.unit * layout.ages.place_values).tolist())
            least = decay[spans.lasts]  # Weighed against its newest onset, a faded row keeps its digits.
            weights = (least[spans.owners] - decay).then("Exp")
            faded = (least + rate * (self._rows.reference - layout.newest)).then("Neg").then("Exp")
            real, imag, counts = real * weights, imag * weights, (spans.sums(weights) * faded).reshape(-1)
        return length.to_float(), ComplexRows(spans.sums(real), spans.sums(imag)), counts

    def _turns(self, times: Ints) -> list[Value]:
        vectors = self._rows.spectrum.sums(times, np.arange(len(times)), len(times))
        turns: Floats = np.angle(vectors.astype(np.complex128)) / (2 * np.pi)
        return [self._tensors["runs"].graph.constant(each) for each in turns]


def _weighted(digits: Sequence[Value], weights: Sequence[Value | float]) -> Value:
    """Not a matrix product, which recent GPUs work out to only 10 bits."""
    return reduce(add, (digit * weight for digit, weight in zip(digits, weights, strict=True)))


def _fraction(turns: Value) -> Value:
    return turns - turns.then("Round")


def _running_total(values: Value) -> Value:
    return values.then("CumSum", values.graph.integers(0))
