import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_ne.trainer.core.settings import Settings
from edge_ne.trainer.embedding.spectrum import Spectrum, log_frequencies

OMEGA = log_frequencies(Settings())


def check_against_a_plain_sum(counts, distinct, weighted):
    rng = np.random.default_rng(0)
    rows = np.repeat(np.arange(len(counts)), counts)
    times = rng.choice(rng.integers(-(10**9), 10**9, distinct), len(rows))
    weights = rng.random(len(rows)) if weighted else np.ones(len(rows))
    plain = np.zeros((len(counts) + 1, len(OMEGA)), complex)
    np.add.at(plain, rows, weights[:, None] * np.exp(-1j * np.outer(times / 1000, OMEGA)))
    fast = Spectrum(OMEGA).sums(times, rows, len(counts) + 1, weights if weighted else None)
    assert np.abs(fast - plain).max() < 1e-6 * (1 + max(counts))


@given(st.lists(st.sampled_from([0, 1, 1, 2, 3, 50, 128, 129]), min_size=1, max_size=6), st.booleans())
def test_blocks_add_up_to_the_plain_sum(counts, weighted):
    check_against_a_plain_sum(counts, 1000, weighted)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("distinct", [30, 100_000])
def test_looked_up_times_add_up_to_the_plain_sum(distinct, weighted):
    check_against_a_plain_sum([1] * 300 + [0, 7, 7, 2000], distinct, weighted)


def test_a_far_shift_turns_every_vector_alike():
    spectrum, rows, times = Spectrum(OMEGA), np.array([0, 0, 1]), np.array([5, 70_000, 123_456])
    near, far = spectrum.sums(times, rows, 2), spectrum.sums(times + 2**61, rows, 2)
    assert far[0] * far[1].conj() == pytest.approx(near[0] * near[1].conj(), abs=1e-5)
