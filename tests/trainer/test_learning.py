from datetime import datetime, timezone

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_ne import EdgeNeError, Learner
from edge_ne.trainer.core.events import Event
from edge_ne.trainer.core.settings import Settings
from edge_ne.trainer.memory.history import BLOCK, LONGEST_TAIL
from edge_ne.trainer.memory.knowledge import Knowledge
from tests.streams import DAY, START, after, irregular, learned, stream


def bursty(count, seed=0):
    steps = np.random.default_rng(seed).choice([3, 20, 200, 900], count) + np.arange(count) % 7 / 10
    return np.round(START + steps.cumsum(), 3)


def plain_sum(times, omega, weights=1.0):
    return (np.exp(-1j * np.outer(times, omega)).T * weights).sum(axis=1)


def first_of_bursts(times):
    return times[np.diff(times, prepend=-np.inf) > 30]


@pytest.mark.parametrize("count", [40, 6000], ids=["list", "vector"])
def test_both_forms_give_the_sum_over_the_whole_batch(count):
    times = bursty(count)
    knowledge = learned(stream(door=times))
    assert (knowledge.own.histories["door"].settled is not None) == (count > 2 * BLOCK)
    table, onsets = knowledge.table(["door"]), first_of_bursts(times)
    assert table.counts[0] == len(onsets)
    np.testing.assert_allclose(table.sums[0], plain_sum(onsets, knowledge.omega), atol=1e-4 * len(onsets))


def test_order_within_the_lateness_horizon_does_not_matter():
    events = stream(a=bursty(3000), b=bursty(700, seed=1))
    delays = np.random.default_rng(2).uniform(0, 3500, len(events))
    shuffled = [events[index] for index in np.argsort([event.time for event in events] + delays)]
    assert shuffled != events
    ordered, late = (learned(each).table(["a", "b"]) for each in (events, shuffled))
    np.testing.assert_array_equal(late.sums, ordered.sums)
    np.testing.assert_array_equal(late.counts, ordered.counts)


def test_an_older_log_may_be_learned_after_a_newer_one():
    events = stream(a=irregular(2000))
    swapped, ordered = learned(events[1000:] + events[:1000]).table(["a"]), learned(events).table(["a"])
    assert swapped.counts == ordered.counts == 2000
    np.testing.assert_allclose(swapped.sums, ordered.sums, atol=0.01)


def test_streaming_and_batch_find_the_same_rules():
    bodies = irregular(120)
    events = stream(a=bodies, b=after(bodies, 300), noise=irregular(100, seed=5))
    batch, streamed = Learner(), Learner()
    batch.learn_many(reversed(events))
    for index, event in enumerate(events):
        streamed.learn(event.name, event.time)
        if index % 40 == 0:
            streamed.rules()
    [one], [other] = batch.rules(), streamed.rules()
    assert (one.id, one.lag, one.support, one.bodies) == (other.id, other.lag, other.support, other.bodies)
    assert batch.query("a", "b") == streamed.query("a", "b")


@given(st.integers(-(10**12), 10**12))
def test_shifting_all_times_changes_no_score(shift_ms):
    bodies = irregular(12).round()
    answers = []
    for shift in (0, shift_ms / 1000):
        learner = Learner(dim=32, max_lag="20m", provider="numpy")
        learner.learn_many(stream(a=bodies + shift, b=after(bodies, 300).round() + shift))
        answers.append(learner.query("a", "b"))
    assert answers[1].score == pytest.approx(answers[0].score, abs=1e-5)
    assert answers[1].lag == answers[0].lag


def test_a_half_life_fades_both_forms_alike():
    times = irregular(900).round(3)
    knowledge = learned(stream(a=times), half_life=10.0 * DAY)
    weights = 0.5 ** ((times[-1] - times) / (10 * DAY))
    table = knowledge.table(["a"])
    assert table.counts[0] == pytest.approx(weights.sum())
    np.testing.assert_allclose(table.sums[0], plain_sum(times, knowledge.omega, weights), atol=0.05)


def test_repeats_count_once():
    learner = Learner()
    assert learner.learn("a", START)
    assert not learner.learn("a", datetime.fromtimestamp(START, timezone.utc))
    assert learner.learn("a", START, key=17)
    assert not learner.learn("a", START, key="17")
    assert learner.learn("a", id="x")
    assert not learner.learn("a", START + 5, id="x")
    assert learner.learn("b", id="x")
    assert learner.events == 4


def test_a_history_stops_growing():
    knowledge = Knowledge(Settings(dim=8, burst_gap=0), keep=100)
    for step in range(20_000):
        knowledge.learn(Event("fast", START + step / 100))
    history = knowledge.own.histories["fast"]
    assert len(history.times) < LONGEST_TAIL + BLOCK
    assert len(history.settled.recent) == 100
    assert knowledge.table(["fast"]).counts[0] == 20_000


def test_a_chattering_sensor_is_merged_but_one_that_never_pauses_is_not():
    random = np.random.default_rng(0)
    chatter = np.concatenate(
        [start + random.exponential(3, 60).clip(0.1, 25).cumsum() for start in irregular(30)]
    )
    endless = START + random.uniform(1, 25, 3000).cumsum()
    counts = learned(stream(chatter=chatter, endless=endless)).table(["chatter", "endless"]).counts
    assert counts[0] == 30
    assert counts[1] > 2700


def test_an_unknown_type_has_no_score():
    answer = Learner().query("a", "b")
    assert (answer.valid, answer.score, answer.lag) == (False, None, None)


@pytest.mark.parametrize(
    ("event", "cause"),
    [
        (("", START), "name"),
        (("a", float("nan")), "epoch seconds"),
        (("a", 1000 * START), "epoch seconds"),
        (("a", datetime(2024, 1, 1)), "no zone"),  # noqa: DTZ001
        (("a" * 300, START), "longer than"),
    ],
)
def test_a_bad_event_spoils_nothing(event, cause):
    learner = Learner(provider="numpy")
    with pytest.raises(EdgeNeError, match=cause):
        learner.learn_many([("fine", START), event])
    assert learner.events == 0
