"""Files written by released versions. Every later version must open them whole, so never write them again."""

import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from edge_ne import Monitor
from edge_ne.edge.config import Config
from edge_ne.edge.engine.queries import answer
from edge_ne.edge.offline.merge import merge
from edge_ne.edge.offline.query import open_source
from edge_ne.edge.storage.store import Store, read_state
from edge_ne.edge.watches.alert import Alert
from edge_ne.edge.watches.outcomes import Expectation
from edge_ne.export.model import load_model
from edge_ne.export.runtime import open_scorer
from edge_ne.trainer.core.events import Event
from edge_ne.trainer.core.settings import Settings
from edge_ne.trainer.memory.knowledge import Knowledge
from tests.edge.fleet.sites import START, assert_counted_once, exported, pairs, quiet, trained
from tests.sites import RULE
from tests.streams import after, irregular, learned, stream

FORMAT_1, FORMAT_2 = (Path(__file__).parent / number for number in "12")


@pytest.fixture
def state(tmp_path):
    """It has a stored sum, a journal, keys, a pushed model, a rule written by hand and an alert."""
    return shutil.copytree(FORMAT_1 / "state", tmp_path / "state")


def test_a_state_of_format_1_opens_whole_and_goes_on(state):
    with Store(state, write=True) as store:
        opened = store.open_state(Config())
        knowledge = opened.knowledge
        assert (knowledge.events, opened.rejected, opened.site.model.version) == (1245, 2, 1)
        assert [(rule.head, rule.manual, rule.pinned) for rule in opened.rules] == [
            ("job/done", True, False),
            ("full", False, True),
        ]
        waits = opened.ledger.table("expectations", Expectation).values()
        assert [(each.key, each.overdue) for each in waits] == [("17", True), ("18", False)]
        assert [alert.key for alert in store.rows("alerts", Alert).values()] == ["17"]

        bodies = irregular(620).round()
        events = stream(pump=bodies, full=after(bodies, 300).round(), other=[knowledge.newest / 1000])
        clean = learned(events, dim=64, half_life=knowledge.settings.half_life).table(["pump", "full"])
        stored = knowledge.table(["pump", "full"])
        np.testing.assert_allclose(stored.counts, clean.counts, rtol=1e-3)
        np.testing.assert_allclose(stored.sums, clean.sums, atol=0.5)  # The model in it is int8.

        assert not knowledge.learn(Event("job/start", id="a-1"))
        assert knowledge.learn(Event("bell", bodies[-1]))
        store.checkpoint(opened)
        assert store.totals().events == 1246


def test_a_model_of_format_1_gives_its_answers():
    load_model(FORMAT_1 / "model.onnx").self_test()
    model, rules, _ = open_source(None, FORMAT_1 / "model.onnx")
    [told] = answer(model, open_scorer(model.settings, model.omega), rules, [("pump", "full")])
    assert (told.valid, told.rule) == (True, rules[0].id)
    assert told.lag == pytest.approx(300, rel=0.1)


@pytest.fixture
def killed(tmp_path):
    """Its daemon was killed with a pushed model, a mute, a pin and open expectations."""
    return shutil.copytree(FORMAT_1 / "killed", tmp_path / "killed")


def contents(state):
    waits = state.ledger.table("expectations", Expectation).values()
    return (
        (state.knowledge.events, state.site.model.version),
        [(rule.head, rule.muted, rule.pinned) for rule in state.rules if not rule.manual],
        sorted((each.head, each.key, each.overdue) for each in waits if not each.guess),
    )


KILLED = (
    (163, 1),
    [("light", True, False), ("full", False, True)],
    [("answer", None, True), ("full", None, False), ("job/done", "7", False)],
)


def stored_format(folder):
    with closing(sqlite3.connect(folder / "state.db")) as db:
        return db.execute("PRAGMA user_version").fetchone()[0]


def test_a_reader_leaves_format_1_alone_and_a_writer_upgrades_it(killed):
    assert (contents(read_state(killed)), stored_format(killed)) == (KILLED, 1)
    with Store(killed, write=True) as store:
        [overdue] = store.rows("alerts", Alert).values()
    assert (contents(read_state(killed)), stored_format(killed)) == (KILLED, 3)
    monitor = Monitor.load(killed)
    [resolved] = monitor.observe("answer", read_state(killed).heard + 1)
    assert resolved.resolves == overdue.id


def test_an_upgrade_that_is_killed_loses_nothing(killed):
    die_at_the_end = f"""
import os, pathlib
from edge_ne.edge.storage import migrations, store
step = migrations._STEPS[1]
migrations._STEPS[1] = lambda *arguments: (step(*arguments), os._exit(9))
store.Store(pathlib.Path({str(killed)!r}), write=True)"""
    assert subprocess.run([sys.executable, "-c", die_at_the_end], check=False).returncode == 9
    assert stored_format(killed) == 1
    with Store(killed, write=True) as store:
        assert contents(store.load()) == KILLED


def test_format_1_merges_with_a_new_state(killed, tmp_path):
    new = trained(tmp_path / "new", pairs(30, "saw", "dust"))
    merge([killed, new], tmp_path / "all", Config(), quiet)
    assert {"light", "dust"} <= {rule.head for rule in read_state(tmp_path / "all").rules}


def test_a_state_of_format_2_keeps_its_dense_overlap_and_exports_again(tmp_path):
    """Its model holds the first 60 of its own 80 events."""
    folder = shutil.copytree(FORMAT_2 / "state", tmp_path / "state")
    assert_counted_once(read_state(folder).knowledge, pairs(40))
    assert stored_format(folder) == 2
    state = read_state(trained(folder, later := pairs(5, start=START + 10**6)))
    assert stored_format(folder) == 3
    assert_counted_once(state.knowledge, pairs(40) + later)
    assert load_model(exported(state, tmp_path / "again.onnx")).table(["pump"]).counts == [45]


def model_2_contents():
    """Two dense rows, and sparse ones with and without keys, under a half-life."""
    knowledge = Knowledge(Settings(dim=16, half_life=10**8))
    jobs = [
        Event(f"job/{step}", START + 999 * job + 60 * step, str(job)) for job in range(4) for step in (0, 1)
    ]
    for event in [*pairs(60), *pairs(5, "bell/rung", "door/open", 90, seed=1), *jobs]:
        knowledge.learn(event)
    return knowledge, [RULE]


def test_a_model_of_format_2_gives_its_answers():
    """Its names are in parts, its rules in columns, and its entries under bzip2 and xz."""
    model, (knowledge, rules) = load_model(FORMAT_2 / "model.onnx"), model_2_contents()
    names = ["full", "pump", "job/0", "job/1", "bell/rung", "door/open"]
    assert (list(model.rows), model.rules, model.self_test("cpu")) == (names, rules, "cpu")
    assert [len(model.all_onsets(name) or ()) for name in names] == [0, 0, 4, 4, 5, 5]
    np.testing.assert_allclose(model.table(names).sums, knowledge.table(names).sums, atol=0.01)
    np.testing.assert_allclose(model.table(names).counts, knowledge.table(names).counts, rtol=1e-6)
