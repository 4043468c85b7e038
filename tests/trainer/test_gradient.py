import sys

import numpy as np
import pytest

from edge_ne.export.model import load_model
from edge_ne.export.writer import write_model
from edge_ne.trainer.core.errors import EdgeNeError
from edge_ne.trainer.core.events import Event
from edge_ne.trainer.core.settings import Settings
from edge_ne.trainer.embedding.decoders import query
from edge_ne.trainer.embedding.kernels import real_parts, unit_rows
from edge_ne.trainer.embedding.paper import occurrence, rotations
from edge_ne.trainer.embedding.scorer import NumpyScorer
from edge_ne.trainer.gradient.fitting import begin, fit, samples_of
from edge_ne.trainer.gradient.recipe import Recipe, Start
from edge_ne.trainer.gradient.samples import TimePoints
from edge_ne.trainer.memory.knowledge import Knowledge
from tests.sites import MONTH, START, learned, workshop

SMALL = Settings(dim=64)


def cosines(one, other):
    return (unit_rows(one).conj() * unit_rows(other)).real.sum(axis=1)


def test_the_closed_forms_equal_the_means_over_every_time_point():
    omega, points = np.array([0, 1e-5, 0.3, np.pi / 2, np.pi, 4.4]), TimePoints(START, 2.0, 500)
    turns = rotations(-omega, points.times())
    assert points.mean_turn(omega) == pytest.approx(turns.mean(axis=0), abs=1e-5)
    assert points.mean_products(omega) == pytest.approx(
        real_parts(turns).T @ real_parts(turns) / 500, abs=1e-5
    )


def test_without_torch_the_error_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(EdgeNeError, match="pip install torch"):
        fit(learned(workshop(others=0)), Recipe())


@pytest.mark.parametrize("options", [{"epochs": 0}, {"positive": 2}, {"positive": 0.2, "negative": 0.4}])
def test_an_impossible_recipe_is_refused(options):
    with pytest.raises(EdgeNeError):
        Recipe(**options)


class TestWithTorch:
    @pytest.fixture(autouse=True)
    def _torch(self):
        pytest.importorskip("torch")

    @pytest.mark.parametrize("ticks", [12, 300])
    def test_the_loss_is_the_papers(self, ticks):
        times = {"a": [0, 3, ticks - 1], "b": [3, 7]}
        samples = samples_of(learned(times, Settings(dim=8, max_lag=20, burst_gap=0)), ["a", "b"])
        descent = begin(samples, Recipe(positive=0.9, negative=-0.2))
        scores = occurrence(descent.units(), rotations(samples.omega, START + np.arange(ticks))) / np.sqrt(8)
        plain = [
            (scores[row, tick] - 0.9) ** 2 + np.mean((np.delete(scores[row], tick) + 0.2) ** 2)
            for row, each in enumerate(times.values())
            for tick in each
        ]
        assert descent.loss(np.arange(5)).item() == pytest.approx(np.mean(plain), rel=1e-4)

    @pytest.mark.parametrize("start", list(Start))
    def test_a_month_of_seconds_is_fitted_and_exported(self, start, tmp_path):
        knowledge, losses = learned(workshop(others=2), SMALL), []
        fitted = fit(knowledge, Recipe(epochs=40, start=start), losses.append)
        assert losses[-1] < losses[0]
        write_model(knowledge, [], tmp_path / "fit.onnx", precision="float32", rows=fitted.table)
        model, names = load_model(tmp_path / "fit.onnx"), knowledge.names()
        rows, sums = model.table(names).sums, knowledge.table(names).sums
        assert rows == pytest.approx(fitted.table(names).sums, abs=1e-4)
        assert np.linalg.norm(rows, axis=1) == pytest.approx(np.linalg.norm(sums, axis=1), rel=1e-4)
        assert 0.9 < np.median(cosines(rows, sums)) < 0.9999
        (verdict,) = query(NumpyScorer(SMALL, model.omega), model.table(["pump"]), model.table(["full"]))
        assert verdict.lag == pytest.approx(600, rel=0.05)
        assert not fitted.table(["unknown"]).sums.any()

    @pytest.mark.parametrize("keyed", [False, True])
    def test_events_that_are_no_longer_listed_still_count(self, keyed):
        knowledge = Knowledge(SMALL, keep=10)
        for job, time in enumerate(np.sort(np.random.default_rng(0).uniform(0, MONTH, 3000)).tolist()):
            knowledge.learn(Event("busy", START + time, str(job) if keyed else None))
        assert len(knowledge.listed("busy")[0]) < 600
        fitted = fit(knowledge, Recipe(epochs=40))
        assert cosines(fitted.table(["busy"]).sums, knowledge.table(["busy"]).sums) > 0.9

    @pytest.mark.parametrize("device", ["cuda:99", "abacus"])
    def test_a_device_that_cannot_run_is_named(self, device):
        with pytest.raises(EdgeNeError, match=device):
            fit(learned(workshop(others=0)), Recipe(device=device))

    def test_an_empty_state_is_refused(self):
        with pytest.raises(EdgeNeError, match="nothing to fit"):
            fit(learned({}), Recipe())
