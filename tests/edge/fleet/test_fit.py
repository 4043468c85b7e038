"""`train --method gradient`, from the command to a device."""

import subprocess
import sys

import numpy as np
import pytest

from edge_ne.edge.storage.store import read_state
from tests.edge.fleet.sites import exported, pairs, trained, write_log
from tests.live import run

NAMES = ["pump", "full"]


def test_a_fit_answers_exports_and_pushes_in_place_of_the_sums(tmp_path, mosquitto, serve, keys, push):
    pytest.importorskip("torch")
    log = write_log(tmp_path / "log.csv", pairs(60))
    run("train", log, "--state", tmp_path / "fit", "--method", "gradient", "--epochs", 30)
    state, sums = read_state(tmp_path / "fit"), read_state(trained(tmp_path / "sums", log))
    fitted, summed = state.knowledge.table(NAMES), sums.knowledge.table(NAMES)
    assert (state.site.model.version, state.knowledge.events, state.rules) == (0, 120, sums.rules)
    assert np.allclose(fitted.counts, 60)
    cosines = (fitted.sums * summed.sums.conj()).real.sum(axis=1) / (np.abs(summed.sums) ** 2).sum(axis=1)
    assert (cosines > 0.9).all()
    assert not np.allclose(fitted.sums, summed.sums, atol=0.05)

    device = serve("--broker", mosquitto.url, "--trust", keys.public)
    push(mosquitto.url, exported(state, tmp_path / "fit.onnx", precision="float32"))
    assert np.allclose(read_state(device.state).knowledge.table(NAMES).sums, fitted.sums, atol=1e-3)
    trained(tmp_path / "fit", pairs(5, seed=9))
    assert np.allclose(read_state(tmp_path / "fit").knowledge.table(NAMES).counts, 65)


def test_without_torch_the_error_says_what_to_install(tmp_path):
    program = "import sys; sys.modules['torch'] = None; from edge_ne.cli import main; main()"
    command = "train", write_log(tmp_path / "log.csv", pairs(9)), "--state", tmp_path, "--method", "gradient"
    done = subprocess.run(
        [sys.executable, "-c", program, *command], capture_output=True, text=True, check=False
    )
    assert done.returncode == 1
    assert done.stderr.startswith("error: the gradient method needs torch: run `pip install torch")
