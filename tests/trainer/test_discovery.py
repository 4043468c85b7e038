from zoneinfo import ZoneInfo

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_ne.edge.engine.state import State
from edge_ne.edge.offline.explain import explain
from edge_ne.edge.offline.logs import LogReader
from edge_ne.firmware_bridge.files.options import FileOptions
from edge_ne.trainer.core.events import Event
from edge_ne.trainer.discovery import search as discovery
from edge_ne.trainer.discovery.attempts import Attempts
from edge_ne.trainer.discovery.counting import count_matches
from edge_ne.trainer.discovery.evidence import Track
from edge_ne.trainer.embedding.scorer import NumpyScorer
from edge_ne.trainer.memory.outages import SITE
from tests.streams import DAY, START, after, findings, in_order, irregular, learned, rules_of, stream

BODIES = irregular(150)


@pytest.mark.parametrize(("lag", "spread"), [(0.5, 0.1), (8, 0.02), (9000, 0.03), (200, 0.5)])
def test_sharp_and_broad_lags_are_found(lag, spread):
    rules = rules_of(stream(a=BODIES, b=after(BODIES, lag, spread), noise=irregular(200, seed=9)))
    assert list(rules) == [("a", "b")]
    assert rules["a", "b"].lag == pytest.approx(lag, rel=0.15)
    assert rules["a", "b"].confidence > 0.97


def test_the_measures_are_exact():
    heads = np.r_[BODIES[::3] + 300, BODIES[1::3] + 300, BODIES[::6] + 1000]
    rule = rules_of(stream(a=BODIES, b=heads, end=[BODIES[-1] + DAY]))["a", "b"]
    assert (rule.support, rule.bodies) == (100, 150)
    assert (rule.confidence, rule.coverage, rule.general_confidence) == (0.6667, 0.8, 0.7273)


def test_the_vectors_alone_propose_what_a_large_site_needs(monkeypatch):
    monkeypatch.setattr("edge_ne.trainer.discovery.partitions._MOST_ONSETS", 1)
    noise = {f"n{index}": irregular(150, seed=10 + index) for index in range(40)}
    rules = rules_of(stream(a=BODIES, sharp=after(BODIES, 700), broad=after(BODIES, 60, 0.4), **noise))
    assert {("a", "sharp"), ("a", "broad")} <= rules.keys()
    assert not any(name in noise for pair in rules for name in pair)


def test_a_shared_daily_rhythm_makes_no_rule():
    random = np.random.default_rng(0)
    mornings = START + DAY * np.arange(40)[:, None] + 7 * 3600
    times = {f"s{index}": (mornings + random.normal(0, 1200, (40, 6))).ravel() for index in range(12)}
    assert rules_of(stream(**times)) == {}


@pytest.mark.parametrize("jitter", [0, 2])
def test_a_machine_on_a_20_second_cycle_is_learned(jitter):
    strokes = START + (20 + np.random.default_rng(0).uniform(-jitter, jitter, 1500)).cumsum()
    rule = rules_of(stream(press=strokes, eject=strokes + 6))["press", "eject"]
    assert (rule.lag, rule.confidence) == (6, 1)
    assert rule.support > 1400


def test_two_timers_are_routines_and_not_a_rule():
    days = START + DAY * np.arange(30)
    found = findings(
        learned(stream(blinds=days + 6 * 3600, coffee=days + 6 * 3600 + 600)), zone=ZoneInfo("Europe/Oslo")
    )
    assert found.rules == []
    assert [routine.sentence() for routine in found.routines] == [
        "blinds comes daily at 07:00 (30 times)",
        "coffee comes daily at 07:10 (30 times)",
    ]


def test_keys_pair_only_with_themselves():
    starts = START + np.random.default_rng(0).uniform(0, 3600, 400)
    jobs = [
        (str(index), start, end)
        for index, (start, end) in enumerate(zip(starts, after(starts, 600, 0.3), strict=True))
    ]
    events = [Event("start", start, key) for key, start, _ in jobs] + [
        Event("done", end, key) for key, _, end in jobs
    ]
    events += [Event("other", start + 60, f"x{key}") for key, start, _ in jobs]
    rules = rules_of(in_order(events))
    assert list(rules) == [("start", "done")]
    assert rules["start", "done"].support >= 398


@pytest.mark.parametrize("changed", [15, 75, 120])
def test_a_changed_lag_is_followed_under_the_same_id(changed):
    kept = len(BODIES) - changed
    before = findings(learned(stream(a=BODIES[:kept], b=after(BODIES[:kept], 300)))).rules
    knowledge = learned(stream(a=BODIES, b=np.r_[after(BODIES[:kept], 300), after(BODIES[kept:], 480)]))
    for known in (before, ()):
        [rule] = findings(knowledge, known).rules
        assert rule.id == before[0].id
        assert 300 < rule.lag_low < 480 < rule.lag_high


def test_unanswered_bodies_retire_a_rule_but_silence_and_outages_do_not():
    answered = stream(a=BODIES[:100], b=after(BODIES[:100], 300))
    known = findings(learned(answered)).rules
    unanswered = learned(answered + stream(a=BODIES[100:115]))
    assert findings(unanswered, known).rules == []
    assert findings(unanswered, known, pinned={known[0].id}).rules == known
    assert (
        findings(learned(answered + stream(other=[START + 900 * DAY]), half_life=DAY), known).rules == known
    )
    unanswered.outages.begin(SITE, int(1000 * BODIES[100]))
    assert findings(unanswered, known).rules[0].confidence == 1


def test_a_half_life_lets_an_old_habit_go():
    events = stream(a=BODIES, b=after(BODIES, 300))
    assert rules_of(events, half_life=DAY / 2)["a", "b"].bodies < 50 < rules_of(events)["a", "b"].bodies


def test_near_copies_fold_and_obvious_rules_rank_last():
    middle = after(BODIES, 300)
    times = {"door/on": BODIES, "door/off": BODIES + 1.5, "fan": middle, "damper": after(middle, 400, seed=3)}
    rules = findings(learned(stream(**times))).rules
    shown = [(rule.head, rule.mark, rule.via) for rule in rules if not rule.folded_into]
    assert sorted(shown[:2]) == [("damper", None, None), ("fan", None, None)]
    assert sorted(shown[2:]) == [("damper", "chain", "fan"), ("door/off", "same_source", None)]
    heads = {rule.id: rule.head for rule in rules}
    assert sorted((rule.head, heads[rule.folded_into]) for rule in rules[4:]) == [
        ("damper",) * 2,
        ("fan",) * 2,
    ]


@pytest.mark.parametrize(
    ("body", "head", "reason"),
    [
        ("pump", "tank", "150 of 150 times"),
        ("tank", "pump", "other way round"),
        ("pump", "rare", "has come 3 times"),
        ("pump", "tonk", "similar names: tank"),
        ("pump", "noise", "No lag up to 4 h stands out"),
        ("dawn", "bell", "keep to the clock"),
    ],
)
def test_explain_gives_the_reason(body, head, reason):
    days = START + DAY * np.arange(9)
    times = {"pump": BODIES, "tank": after(BODIES, 300), "noise": irregular(150, seed=4), "rare": days[:3]}
    knowledge = learned(stream(**times, dawn=days + 100, bell=days + 700))
    explanation = explain(State(knowledge, learned=findings(knowledge).rules), body, head, {})
    assert reason in " ".join(explanation.reasons)
    assert (explanation.rule is not None) == (head == "tank")


def test_triage_follows_registration_within_a_sepsis_case(shared_data):
    events = LogReader(FileOptions()).read([shared_data / "sepsis" / "events.csv.gz"], lambda *_: None)
    rule = rules_of(events)["ER Registration", "ER Triage"]
    assert 240 < rule.lag < 900
    assert rule.confidence > 0.9


def test_a_rescan_scans_only_the_pairs_that_new_events_can_affect(monkeypatch):
    noise = {f"n{index}": irregular(100, seed=10 + index) for index in range(20)}
    knowledge = learned(stream(a=BODIES, b=after(BODIES, 300), **noise))
    search = discovery.Discovery(NumpyScorer(knowledge.settings, knowledge.omega))
    search.update(knowledge, dict.fromkeys(knowledge.names(), discovery.EVER))
    scanned, propose = [], discovery.propose

    def spy(scorer, bodies, heads, *limits):
        scanned.append((len(bodies), len(heads)))
        return propose(scorer, bodies, heads, *limits)

    monkeypatch.setattr(discovery, "propose", spy)
    knowledge.learn(Event("b", BODIES[-1] + 900))
    assert len(search.update(knowledge, {"b": knowledge.newest}).rules) == 1
    search.update(knowledge, {})
    assert scanned == [(2, 1)]


@pytest.mark.parametrize("period", [60, 600])
def test_a_rule_between_timers_goes_once_other_days_explain_it(period):
    ticks = START + np.arange(0, 3 * DAY, period)
    first_day = findings(learned(stream(a=ticks[:100], b=ticks[:100] + 20))).rules
    assert first_day
    assert findings(learned(stream(a=ticks, b=ticks + 20)), first_day).rules == []


def test_a_faint_rule_of_a_community_is_found_among_more_and_rarer_types_than_a_partition_holds(monkeypatch):
    monkeypatch.setattr("edge_ne.trainer.discovery.partitions._MOST_TYPES", 25)
    random, span = np.random.default_rng(0), (BODIES[0], BODIES[-1])
    community = {f"x{n}": after(BODIES, 100 * (n + 1))[random.random(len(BODIES)) < 0.6] for n in range(10)}
    rare = np.sort(random.uniform(*span, 16))
    community["x0"] = np.r_[after(BODIES, 100), rare + 700, random.uniform(*span, 500)]
    crowd = {f"n{n}": random.uniform(*span, 30) for n in range(60)}
    events = stream(hub=BODIES, rare=rare, **community, **crowd)
    assert ("rare", "x0") in rules_of(events)
    monkeypatch.setattr("edge_ne.trainer.discovery.partitions._MOST_ONSETS", 1)
    assert ("rare", "x0") not in rules_of(events)


def test_a_pair_that_has_failed_is_counted_again_once_it_might_pass():
    def track(count):
        times = (1000 * BODIES[:count]).astype(np.int64)
        return Track("a", times, times, False, None, False)

    attempts = Attempts()
    attempts.note(track(40), "far", 20, share=0.1)
    attempts.note(track(40), "near", 20, share=0.8)
    due = [[attempts.is_due(track(count), head, 20) for head in ("far", "near")] for count in (45, 55, 100)]
    assert due == [[False, False], [False, True], [True, True]]
    assert attempts.is_due(track(41), "far", 51)
    assert attempts.is_due(track(41), "near", 20, eager=True)
    assert not attempts.is_due(track(41), "far", 20, eager=True)
    assert attempts.is_due(track(41), "new", 8)


@given(st.data())
def test_counting_many_windows_at_once_agrees_with_a_plain_loop(data):
    times = st.lists(st.integers(0, 60), min_size=1, max_size=40).map(lambda each: np.array(sorted(each)))
    bodies, heads = data.draw(times), data.draw(times)
    windows = data.draw(st.lists(st.tuples(st.integers(-30, 30), st.integers(0, 30)), min_size=1, max_size=4))
    plain = []
    for low, width in windows:
        free = heads.tolist()
        for body in bodies:
            if near := [head for head in free if low <= head - body <= low + width]:
                free.remove(near[0])
        plain.append(len(heads) - len(free))
    lows, widths = np.array(windows).T
    assert count_matches(bodies, heads, lows, lows + widths).tolist() == plain
