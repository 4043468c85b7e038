import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnxruntime
import pytest

from edge_ne.export import runtime
from edge_ne.export.runtime import available_providers, open_scorer
from edge_ne.trainer.core.errors import EdgeNeError
from edge_ne.trainer.core.settings import Settings
from edge_ne.trainer.embedding.scan import propose
from edge_ne.trainer.embedding.spectrum import log_frequencies

SETTINGS = Settings(dim=64)
OMEGA = log_frequencies(SETTINGS)
cpu_only = pytest.mark.skipif(available_providers() != ["cpu"], reason="needs a runtime without a GPU")


@cpu_only
@pytest.mark.parametrize(
    ("provider", "complaint"), [("cuda", "cannot run.*only cpu"), ("npu", "not a provider")]
)
def test_a_provider_that_is_asked_for_must_run(provider, complaint):
    with pytest.raises(EdgeNeError, match=complaint):
        open_scorer(SETTINGS, OMEGA, provider)


@cpu_only
def test_a_listed_provider_that_does_not_load_is_passed_over(monkeypatch, caplog, capsys):
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: list(runtime.PROVIDERS.values()))
    with pytest.warns(UserWarning, match="not in available"):
        assert open_scorer(SETTINGS, OMEGA).provider == "cpu"
    assert [record.message.split()[1] for record in caplog.records] == ["cuda", "tensorrt"]
    assert not capsys.readouterr().out


def test_a_provider_with_wrong_answers_is_refused(monkeypatch):
    right = runtime.pair_graph
    monkeypatch.setattr(runtime, "pair_graph", lambda settings, omega: right(settings, omega[::-1]))
    with pytest.raises(EdgeNeError, match="differ from NumPy"):
        open_scorer(SETTINGS, OMEGA, "cpu")


def test_without_a_runtime_numpy_works_and_one_line_says_what_to_install(monkeypatch, caplog):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    assert open_scorer(SETTINGS, OMEGA).provider == "numpy"
    assert ["pip install onnxruntime" in record.message for record in caplog.records] == [True]
    with pytest.raises(EdgeNeError, match="not installed"):
        open_scorer(SETTINGS, OMEGA, "cpu")


@pytest.mark.parametrize(
    "settings", [Settings(tick=0.001, max_lag=0.002, dim=8), Settings(tick=0.001, max_lag=1e5, dim=9)]
)
def test_the_extreme_settings_run(settings):
    assert open_scorer(settings, log_frequencies(settings), "cpu").provider == "cpu"


def test_threads_may_share_a_scorer():
    scorer = open_scorer(SETTINGS, OMEGA, "cpu", threads=1)
    tables = np.random.default_rng(0).standard_normal((6, 100, 128), np.float32).view(np.complex64)

    def scan(rows):
        return list(propose(scorer, rows, rows, 2))

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(scan, tables)) == [scan(rows) for rows in tables]
