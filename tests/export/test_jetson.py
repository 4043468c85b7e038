"""What a Jetson's runtime is asked for. The GPU providers are stood in for by the CPU's."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

from edge_ne.export.runtime import PROVIDERS, open_scorer
from edge_ne.trainer.core.settings import Settings
from edge_ne.trainer.embedding.kernels import whitened
from edge_ne.trainer.embedding.scorer import NumpyScorer
from edge_ne.trainer.embedding.spectrum import log_frequencies

SETTINGS = Settings(dim=16, max_lag=600)
OMEGA = log_frequencies(SETTINGS)


@pytest.fixture
def sessions(monkeypatch, tmp_path):
    opened, to_device = [], onnxruntime.OrtValue.ortvalue_from_numpy

    class Session(onnxruntime.InferenceSession):
        def __init__(self, model, options, providers, provider_options, **rest):
            super().__init__(model, options, providers=[PROVIDERS["cpu"]], **rest)
            self.chain, self.options, self.shapes = providers, provider_options[0], set()
            opened.append(self)

        def get_providers(self):
            return self.chain

        def run(self, outputs, feed):
            self._note({name: value.shape for name, value in feed.items()})
            return super().run(outputs, feed)

        def io_binding(self):
            binding, shapes, session = super().io_binding(), {}, self
            for method, shape_of in (
                ("bind_ortvalue_input", lambda value: value.shape()),
                ("bind_cpu_input", np.shape),
            ):

                def noting(name, value, bind=getattr(binding, method), shape_of=shape_of):  # noqa: B008
                    shapes[name] = shape_of(value)
                    if len(shapes) == 3:
                        session._note(shapes)
                    bind(name, value)

                setattr(binding, method, noting)
            return binding

        def _note(self, shapes):
            self.shapes.add(",".join(f"{name}:{'x'.join(map(str, shape))}" for name, shape in shapes.items()))

    monkeypatch.setattr(onnxruntime, "InferenceSession", Session)
    monkeypatch.setattr(
        onnxruntime, "get_available_providers", lambda: sorted(PROVIDERS.values(), reverse=True)
    )
    monkeypatch.setattr(onnxruntime.OrtValue, "ortvalue_from_numpy", lambda array, *_: to_device(array))
    monkeypatch.setenv("CACHE_DIRECTORY", str(tmp_path))
    return opened


def test_auto_prefers_cuda(sessions):
    assert open_scorer(SETTINGS, OMEGA).provider == "cuda"
    assert all(PROVIDERS["tensorrt"] not in session.chain for session in sessions)


def test_tensorrt_sees_one_shape_a_graph_from_its_opening_on_and_has_a_cache(sessions, tmp_path):
    scorer, plain = open_scorer(SETTINGS, OMEGA, "tensorrt"), NumpyScorer(SETTINGS, OMEGA)
    assert [len(session.shapes) for session in sessions] == [1, 1]
    for count in (1, 8, 530):
        sums = np.random.default_rng(count).standard_normal((count, 32), np.float32).view(np.complex64)
        rows, vectors = np.arange(count), whitened(sums)
        assert scorer.best_lags(sums, rows, rows[::-1])[0] == pytest.approx(
            plain.best_lags(sums, rows, rows[::-1])[0], abs=1e-3
        )
        assert scorer.hold(vectors)(vectors[:20]) == pytest.approx(
            plain.hold(vectors)(vectors[:20]), abs=1e-3
        )
    for session in sessions:
        assert session.shapes == {
            session.options[f"trt_profile_{end}_shapes"] for end in ("min", "opt", "max")
        }
        assert tmp_path in Path(session.options["trt_engine_cache_path"]).parents


def test_a_runtime_built_for_numpy_1_is_named_and_done_without(tmp_path):
    (tmp_path / "onnxruntime.py").write_text(
        "import sys\nprint('compiled using NumPy 1.x', file=sys.stderr)\nraise ImportError"
    )
    script = (
        "from edge_ne.edge.app.doctor import check_runtime; from edge_ne import Monitor\n"
        "print(check_runtime().fix, *Monitor()._engine.problems())"
    )
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    said = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    assert said.count('pip install "numpy<2"') == 2
    assert "built for NumPy 1" in said
