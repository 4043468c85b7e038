"""Running the graphs on ONNX Runtime, on a provider that has been seen to work.

A provider can be listed and still fail to load, fall back to the CPU with only a warning, or lack
kernels for the chip. So each is tried with a real inference, which must agree with NumPy.
"""

import logging
import sys
from contextlib import redirect_stdout
from importlib.util import find_spec
from typing import Any

import numpy as np

from edge_ne.export.graphs import pair_graph, scan_graph
from edge_ne.trainer.core.arrays import Floats, Ints, Vectors
from edge_ne.trainer.core.errors import EdgeNeError
from edge_ne.trainer.core.settings import Settings
from edge_ne.trainer.embedding.kernels import real_parts, whitened
from edge_ne.trainer.embedding.scorer import NumpyScorer, Peaks, Scorer

log = logging.getLogger(__name__)

PROVIDERS = {
    "tensorrt": "TensorrtExecutionProvider",
    "cuda": "CUDAExecutionProvider",
    "cpu": "CPUExecutionProvider",
}
"""Best first."""

INSTALL_HINT = "run `pip install onnxruntime`, or `pip install onnxruntime-gpu` for a GPU"


def available_providers() -> list[str]:
    """The providers that the installed runtime lists, best first. Empty if there is no runtime."""
    if find_spec("onnxruntime") is None:
        return []
    import onnxruntime

    return [name for name, full in PROVIDERS.items() if full in onnxruntime.get_available_providers()]


def open_session(model: bytes | str, provider: str, threads: int | None = None) -> Any:
    """A session for a graph or its path, that really is on this provider and sleeps when it is idle."""
    available = available_providers()
    if not available:
        raise EdgeNeError(f"ONNX Runtime is not installed: {INSTALL_HINT}")
    if provider not in available:
        raise EdgeNeError(
            f"this ONNX Runtime has only {', '.join(available)}: choose one of those, or install a build "
            f"with {provider}"
        )
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads or 0
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.enable_mem_pattern = False  # It would keep a plan for every shape that it has seen.
    options.log_severity_level = 4  # Failures are raised, and reported once by the caller.
    chain = [PROVIDERS[name] for name in available[available.index(provider) :]]
    with redirect_stdout(sys.stderr):  # Older runtimes print when they fall back, which would spoil --json.
        session = onnxruntime.InferenceSession(model, options, providers=chain, enable_fallback=False)
    session.disable_fallback()
    if session.get_providers()[0] != chain[0]:
        raise EdgeNeError(f"its libraries did not load, and {session.get_providers()[0]} took its place")
    return session


class OnnxScorer:
    def __init__(self, settings: Settings, omega: Floats, provider: str, threads: int | None) -> None:
        self.settings, self.omega, self.provider = settings, omega, provider
        self._pairs = open_session(pair_graph(settings, omega).SerializeToString(), provider, threads)
        self._scan = open_session(scan_graph(settings, omega).SerializeToString(), provider, threads)

    def best_lags(self, sums: Vectors, bodies: Ints, heads: Ints) -> tuple[Floats, Floats]:
        feed = {"real": sums.real.copy(), "imag": sums.imag.copy(), "body": bodies, "head": heads}
        scores, ticks = self._pairs.run(None, feed)
        return scores, ticks

    def hold(self, heads: Vectors) -> Peaks:
        from onnxruntime import OrtValue

        device = "cpu" if self.provider == "cpu" else "cuda"
        columns = OrtValue.ortvalue_from_numpy(real_parts(heads).T.copy(), device, 0)

        def peaks(bodies: Vectors) -> Floats:
            inputs = {"body": real_parts(bodies)[:, None], "body_times_i": real_parts(1j * bodies)[:, None]}
            binding = self._scan.io_binding()
            binding.bind_ortvalue_input("heads", columns)
            for name, value in inputs.items():
                binding.bind_cpu_input(name, value)
            binding.bind_output("sharp")
            binding.bind_output("broad")
            self._scan.run_with_iobinding(binding)
            return np.stack(binding.copy_outputs_to_cpu())

        return peaks


def open_scorer(
    settings: Settings, omega: Floats, provider: str = "auto", threads: int | None = None
) -> Scorer:
    """A scorer on the named provider, or with `auto` on the best one that works.

    Args:
        provider: `auto`, `tensorrt`, `cuda`, `cpu` or `numpy`.
        threads: The most processor threads for one product. None is one for each core.
    """
    if provider not in ("auto", "numpy", *PROVIDERS):
        raise EdgeNeError(f"{provider!r} is not a provider: choose auto, {', '.join(PROVIDERS)} or numpy")
    plain = NumpyScorer(settings, omega)
    if provider != "auto":
        return plain if provider == "numpy" else _proven(plain, provider, threads)
    if not available_providers():
        log.warning("ONNX Runtime is not installed, so NumPy does the decoding: %s", INSTALL_HINT)
    for name in available_providers():
        try:
            return _proven(plain, name, threads)
        except EdgeNeError as error:
            log.warning("%s", error)
    return plain


def _proven(plain: NumpyScorer, provider: str, threads: int | None) -> OnnxScorer:
    noise = np.random.default_rng(0).standard_normal((4, 2 * len(plain.omega)), np.float32)
    sums, rows = noise.view(np.complex64), np.arange(4)

    def answers(scorer: Scorer) -> Floats:
        scores, _ = scorer.best_lags(sums, rows, rows[::-1])
        peaks = scorer.hold(whitened(sums))(whitened(sums[:2]))
        return np.concatenate([scores, peaks.ravel() / 10])

    try:
        scorer = OnnxScorer(plain.settings, plain.omega, provider, threads)
        # Wide enough for the 10-bit products that recent GPUs use for float32.
        agrees = np.allclose(answers(scorer), answers(plain), rtol=0, atol=5e-3)
    except Exception as error:  # ONNX Runtime's errors share no other base class.
        raise EdgeNeError(f"the {provider} provider cannot run: {error}") from error
    if not agrees:
        raise EdgeNeError(f"the {provider} provider cannot run: its answers differ from NumPy's")
    return scorer
