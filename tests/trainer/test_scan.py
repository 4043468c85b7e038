import tracemalloc

import numpy as np
import pytest

from edge_ne.export.runtime import open_scorer
from edge_ne.trainer.core.settings import Settings
from edge_ne.trainer.embedding.kernels import scan_grids, whitened
from edge_ne.trainer.embedding.scan import propose
from edge_ne.trainer.embedding.scorer import NumpyScorer
from edge_ne.trainer.embedding.spectrum import Spectrum, log_frequencies
from tests.sites import MONTH

SETTINGS = Settings()
OMEGA = log_frequencies(SETTINGS)


def sums_of(times):
    rows = np.repeat(np.arange(len(times)), [len(each) for each in times])
    return Spectrum(OMEGA).sums((1000 * np.concatenate(times)).astype(np.int64), rows, len(times))


def noise(rows, dim=400):
    return np.random.default_rng(rows).standard_normal((rows, 2 * dim), np.float32).view(np.complex64)


@pytest.mark.parametrize("provider", ["numpy", "cpu"])
def test_sharp_and_broad_lags_are_found_among_hundreds_of_types(provider):
    rng = np.random.default_rng(0)
    planted = [(2, 0), (12, 0.04), (300, 0.04), (12_000, 0.04), (20, 0.4), (240, 0.4), (1500, 0.4)]
    times = [rng.uniform(0, MONTH, 100) for _ in range(400)]
    for body, (lag, spread) in enumerate(planted):
        effects = times[body][:70] + lag * rng.lognormal(0, spread, 70)
        times.append(np.concatenate([effects, rng.uniform(0, MONTH, 50)]))
    sums, scorer = sums_of(times), open_scorer(SETTINGS, OMEGA, provider, threads=1)
    for body, found in enumerate(propose(scorer, sums[: len(planted)], sums, top=3)):
        lag, spread = planted[body]
        best = next(each for each in found if each.head != body and each.broad == (spread > 0.1))
        assert best.head == 400 + body
        assert best.lag == pytest.approx(lag, rel=max(spread, 0.06))


@pytest.mark.parametrize("provider", ["numpy", "cpu"])
def test_the_coarse_scan_keeps_what_the_formula_puts_clearly_above_noise(provider):
    rng, bodies, heads = np.random.default_rng(0), noise(70), noise(2100)
    lags = np.geomspace(1, 14_000, len(bodies))
    heads[::30] += 0.8 * bodies * np.exp(-1j * np.outer(lags, OMEGA))
    found = list(propose(open_scorer(SETTINGS, OMEGA, provider, threads=1), bodies, heads, 15, least=5))
    clear = 0
    for body in rng.choice(len(bodies), 20):
        cross = whitened(bodies)[body].conj() * whitened(heads)
        for broad, grid in enumerate(scan_grids(SETTINGS)):
            scores = (cross @ (grid.band_pass(OMEGA) * np.exp(1j * np.outer(OMEGA, grid.lags)))).real
            own = {each.head: each for each in found[body] if each.broad == broad}
            assert own.keys() >= set(np.flatnonzero(scores.max(axis=1) > 8))
            for head, each in own.items():
                best = scores[head].argmax()
                assert (each.lag, each.score) == (
                    grid.lags[best],
                    pytest.approx(scores[head, best], abs=1e-3),
                )
            clear += len(own)
    assert clear > 25


def test_scores_of_unrelated_types_have_unit_noise():
    rng = np.random.default_rng(3)
    rows = whitened(sums_of([rng.uniform(0, MONTH, 80) for _ in range(200)]))
    for grid in scan_grids(SETTINGS):
        scores = ((rows[:100].conj() * rows[100:]) @ grid.turns(OMEGA, grid.band_pass(OMEGA)).conj().T).real
        assert scores.std() == pytest.approx(1, abs=0.1)


def test_empty_tables_and_rows_of_zeros_propose_nothing():
    scorer, rows = NumpyScorer(SETTINGS, OMEGA), noise(3)
    rows[1] = 0
    assert list(propose(scorer, rows, rows[:0], 5)) == [[], [], []]
    assert list(propose(scorer, rows[:0], rows, 5)) == []
    assert [{each.head for each in found} for found in propose(scorer, rows, rows, 5)] == [
        {0, 2},
        set(),
        {0, 2},
    ]


def test_memory_does_not_grow_with_the_number_of_pairs():
    scorer, rows = NumpyScorer(SETTINGS, OMEGA[::25]), noise(20_000, 16)
    tracemalloc.start()
    next(propose(scorer, rows, rows, 15))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6  # One score for each pair would take 1,600 MB.
