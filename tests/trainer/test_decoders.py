from itertools import product

import numpy as np
import pytest

from edge_ne.export.runtime import open_scorer
from edge_ne.trainer.core.settings import Settings
from edge_ne.trainer.core.timetext import DAY
from edge_ne.trainer.embedding import paper
from edge_ne.trainer.embedding.decoders import Verdict, curve, query, query_rows
from edge_ne.trainer.embedding.kernels import query_grid, unit_rows
from edge_ne.trainer.embedding.scorer import NumpyScorer
from tests.sites import MONTH, learned, workshop

DAILY = Settings(tick=DAY, max_lag=365 * DAY)


def ask(knowledge, *pairs, provider="numpy"):
    scorer = open_scorer(knowledge.settings, knowledge.omega, provider, threads=1)
    return query(scorer, *map(knowledge.table, zip(*pairs, strict=True)))


@pytest.mark.parametrize("provider", ["numpy", "cpu"])
@pytest.mark.parametrize("lag", [0, 1, 7, 45, 600, 3 * 3600, 4 * 3600])
def test_a_lag_is_found_with_its_sign(lag, provider):
    times = np.random.default_rng(lag).uniform(0, MONTH, 40)
    knowledge = learned({"a": times, "b": times + lag})
    forward, backward = ask(knowledge, ("a", "b"), ("b", "a"), provider=provider)
    assert forward.valid
    assert forward.lag == pytest.approx(lag, rel=0.01)
    assert backward == pytest.approx((True, forward.score, -forward.lag), rel=1e-3)


def test_a_lag_may_vary_by_days_when_it_is_long():
    knowledge = learned({"a": DAY * np.array([3, 50, 140]), "b": DAY * np.array([103, 153, 238])}, DAILY)
    (verdict,) = ask(knowledge, ("a", "b"))
    assert verdict.valid
    assert verdict.lag == pytest.approx(100 * DAY, rel=0.04)


def test_unrelated_lone_and_unknown_types_are_not_valid():
    knowledge = learned(workshop() | {"lone": [90.0]})
    unrelated, lone, *unknown = ask(
        knowledge, ("pump", "other/11"), ("once/ü", "lone"), ("pump", "?"), ("?", "pump"), ("?", "?")
    )
    assert (unrelated.valid, lone.valid) == (False, False)
    assert unrelated.score < 0.5 < lone.score
    assert unknown == [Verdict(False, None, None)] * 3


def test_counts_that_allow_exactly_theta_are_refused():
    knowledge = learned(workshop())
    table = knowledge.table(["pump", "full"])
    scorer = NumpyScorer(knowledge.settings, knowledge.omega)
    for counts, valid in (((2, 3), False), ((22, 33), False), ((3, 4), True)):
        table.counts[:] = counts
        assert query_rows(scorer, table, np.array([0]), np.array([1])).valid[0] == valid


def test_shifting_every_time_changes_no_score():
    pairs = ("pump", "full"), ("pump", "other/3")
    times = {name: np.round(each) for name, each in workshop().items()}
    shifted = ask(learned({name: each + 987_654_321 for name, each in times.items()}), *pairs)
    for before, after in zip(ask(learned(times), *pairs), shifted, strict=True):
        assert after == (
            before.valid,
            pytest.approx(before.score, abs=1e-5),
            pytest.approx(before.lag, abs=1),
        )


@pytest.mark.parametrize("provider", ["numpy", "cpu"])
def test_tiled_scores_are_the_peaks_of_the_plain_curve(provider):
    knowledge = learned(workshop())
    table = knowledge.table(knowledge.names())
    scorer = open_scorer(knowledge.settings, knowledge.omega, provider, threads=1)
    bodies, heads = np.random.default_rng(1).integers(len(table.sums), size=(2, 700))
    verdicts = query_rows(scorer, table, bodies, heads)
    for pair in range(0, 700, 35):
        lags, scores = curve(scorer, table.sums[bodies[pair]], table.sums[heads[pair]])
        assert verdicts.scores[pair] == pytest.approx(scores.max(), abs=0.003)
        assert np.interp(verdicts.lags[pair], lags, scores) == pytest.approx(scores.max(), abs=0.003)


def test_onnx_agrees_with_numpy():
    knowledge = learned(workshop())
    pairs = list(product(knowledge.names(), repeat=2))
    for plain, fast in zip(ask(knowledge, *pairs), ask(knowledge, *pairs, provider="cpu"), strict=True):
        assert fast == (plain.valid, pytest.approx(plain.score, abs=1e-5), pytest.approx(plain.lag, rel=1e-3))


def test_no_pairs_give_no_verdicts():
    knowledge = learned(workshop(others=0))
    scorer = NumpyScorer(knowledge.settings, knowledge.omega)
    assert query(scorer, knowledge.table([]), knowledge.table([])) == []


@pytest.mark.parametrize("settings", [Settings(), DAILY, Settings(tick=0.001, max_lag=0.002)])
def test_the_grid_runs_from_zero_to_the_longest_lag(settings):
    lags = query_grid(settings).lags
    assert (lags[0], lags[1], lags[-1]) == pytest.approx((0, settings.tick, settings.max_lag))


def test_the_papers_formulas_match_their_definitions():
    rng = np.random.default_rng(2)
    omega, ticks, lags = paper.exponential_frequencies(16, 20, 600), np.arange(20.0), np.arange(-19.0, 20)
    units = unit_rows(rng.standard_normal((2, 32), np.float32).view(np.complex64))
    f = (units[:, None] * np.exp(1j * ticks[:, None] * omega)).real.sum(axis=2)
    g = (np.abs(units[0] - units[1] * np.exp(1j * lags[:, None] * omega)) ** 2).sum(axis=1)
    crossed = np.correlate(f[1], f[0], "full") / np.linalg.norm(f, axis=1).prod()
    assert paper.occurrence(units, paper.rotations(omega, ticks)) == pytest.approx(f, abs=1e-5)
    assert paper.energy(units[:1], units[1:], paper.rotations(omega, lags))[0] == pytest.approx(g, abs=1e-5)
    assert paper.correlation(f[:1], f[1:])[0] == pytest.approx(crossed, abs=1e-5)
    assert (omega[0], omega[8]) == pytest.approx((0, (np.sqrt(1200 * np.pi) - 1) / 20))
    assert paper.linear_frequencies(16, 20, 600)[8] == pytest.approx(600 * np.pi / 20)
