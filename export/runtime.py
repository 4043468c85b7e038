"""Running the graphs on ONNX Runtime, on a provider that has been seen to work.

A provider can be listed and still fail to load, fall back to the CPU with only a warning, or lack
kernels for the chip. So each is tried with a real inference, which must agree with NumPy.
"""

import logging
import os
import sys
from contextlib import redirect_stderr, redirect_stdout
from functools import cache
from hashlib import blake2b
from importlib.util import find_spec
from io import StringIO
from pathlib import Path
from typing import Any

import numpy as np

from edge_ne.export.graphs import pair_graph, scan_graph
from edge_ne.export.tiles import TiledScorer, pair_shapes, scan_shapes
from edge_ne.trainer.core.arrays import Floats, Ints, Vectors
from edge_ne.trainer.core.errors import EdgeNeError, Problem
from edge_ne.trainer.core.settings import Settings
from edge_ne.trainer.embedding.kernels import real_parts, whitened
from edge_ne.trainer.embedding.scorer import NumpyScorer, Peaks, Scorer

log = logging.getLogger(__name__)

PROVIDERS = {
    "cuda": "CUDAExecutionProvider",
    "tensorrt": "TensorrtExecutionProvider",
    "cpu": "CPUExecutionProvider",
}
"""Best first. TensorRT takes minutes to build its engines, for graphs that are mostly one matrix product."""

_FALLBACKS = ("tensorrt", "cuda", "cpu")  # Each takes the operators that the one before it lacks.
_SIGNS_OF_NUMPY_1 = ("NumPy 1.x", "_ARRAY_API", "multiarray failed to import")

INSTALL_HINT = "run `pip install onnxruntime`, or `pip install onnxruntime-gpu` for a GPU"


@cache
def runtime_problem() -> Problem | None:
    """Why an ONNX Runtime that is installed does not load, if it does not."""
    if find_spec("onnxruntime") is None:
        return None
    try:
        with redirect_stderr(
            said := StringIO()
        ):  # NumPy prints a page, and then raises an error with no words.
            import onnxruntime
        onnxruntime.get_available_providers()
    except Exception as error:  # noqa: BLE001 - a broken extension can raise anything
        if any(sign in f"{said.getvalue()}{error}" for sign in _SIGNS_OF_NUMPY_1):
            cause = f"this ONNX Runtime was built for NumPy 1, and NumPy is {np.__version__}"
            return Problem("runtime", cause, 'run `pip install "numpy<2"`', grave=False)
        fix = "uninstall onnxruntime and onnxruntime-gpu, then install just one build"
        return Problem("runtime", f"ONNX Runtime does not load ({error!r})", fix, grave=False)
    return None


def available_providers() -> list[str]:
    """The providers that the installed runtime lists, best first. Empty if there is none that loads."""
    if find_spec("onnxruntime") is None or runtime_problem():
        return []
    import onnxruntime

    return [name for name, full in PROVIDERS.items() if full in onnxruntime.get_available_providers()]


def open_session(model: bytes | str, provider: str, threads: int | None = None, shapes: str = "") -> Any:
    """A session for a graph or its path, that really is on this provider and sleeps when it is idle.

    `shapes` are the only ones that its inputs will have, for TensorRT.
    """
    available = available_providers()
    if not available:
        raise EdgeNeError(_why_none())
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
    options.enable_cpu_mem_arena = False  # And this the most memory that it has ever needed.
    options.log_severity_level = 4  # Failures are raised, and reported once by the caller.
    names = [name for name in _FALLBACKS[_FALLBACKS.index(provider) :] if name in available]
    chain = [PROVIDERS[name] for name in names]
    settings = [_tensorrt_options(model, shapes) if name == "tensorrt" else {} for name in names]
    with redirect_stdout(sys.stderr):  # Older runtimes print when they fall back, which would spoil --json.
        session = onnxruntime.InferenceSession(
            model, options, providers=chain, provider_options=settings, enable_fallback=False
        )
    session.disable_fallback()
    session._model_bytes = None  # It keeps them only to fall back with.
    if session.get_providers()[0] != chain[0]:
        raise EdgeNeError(f"its libraries did not load, and {session.get_providers()[0]} took its place")
    return session


def _tensorrt_options(model: bytes | str, shapes: str) -> dict[str, str]:
    """Its cache does not notice other weights, so each graph and runtime has a folder of its own."""
    import onnxruntime

    key = blake2b(repr((model, shapes, onnxruntime.__version__)).encode(), digest_size=8).hexdigest()
    home = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    folder = Path(os.environ.get("CACHE_DIRECTORY") or Path(home, "edge-ne"), "tensorrt", key)
    folder.mkdir(parents=True, exist_ok=True)
    profile = {f"trt_profile_{end}_shapes": shapes for end in ("min", "opt", "max") if shapes}
    return {"trt_engine_cache_enable": "True", "trt_engine_cache_path": str(folder), **profile}


def _why_none() -> str:
    return str(runtime_problem() or f"ONNX Runtime is not installed: {INSTALL_HINT}")


class OnnxScorer:
    def __init__(self, settings: Settings, omega: Floats, provider: str, threads: int | None) -> None:
        self.settings, self.omega, self.provider = settings, omega, provider
        self._pairs = open_session(
            pair_graph(settings, omega).SerializeToString(), provider, threads, pair_shapes(len(omega))
        )
        self._scan = open_session(
            scan_graph(settings, omega).SerializeToString(), provider, threads, scan_shapes(len(omega))
        )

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
        log.warning("NumPy does the decoding, since %s", _why_none())
    for name in available_providers():
        try:
            return _proven(plain, name, threads)
        except EdgeNeError as error:
            log.warning("%s", error)
    return plain


def _proven(plain: NumpyScorer, provider: str, threads: int | None) -> Scorer:
    """The proof also builds TensorRT's engines, so that no later call has to."""
    noise = np.random.default_rng(0).standard_normal((4, 2 * len(plain.omega)), np.float32)
    sums, rows = noise.view(np.complex64), np.arange(4)

    def answers(scorer: Scorer) -> Floats:
        scores, _ = scorer.best_lags(sums, rows, rows[::-1])
        peaks = scorer.hold(whitened(sums))(whitened(sums[:2]))
        return np.concatenate([scores, peaks.ravel() / 10])

    try:
        scorer: Scorer = OnnxScorer(plain.settings, plain.omega, provider, threads)
        scorer = TiledScorer(scorer) if provider == "tensorrt" else scorer
        # Wide enough for the 10-bit products that recent GPUs use for float32.
        agrees = np.allclose(answers(scorer), answers(plain), rtol=0, atol=5e-3)
    except Exception as error:  # ONNX Runtime's errors share no other base class.
        raise EdgeNeError(f"the {provider} provider cannot run: {error}") from error
    if not agrees:
        raise EdgeNeError(f"the {provider} provider cannot run: its answers differ from NumPy's")
    return scorer
