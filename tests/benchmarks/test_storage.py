import json
import math
from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from edge_ne.benchmarks.storage.counting import Index, count_pairs, decompress, lag_steps
from edge_ne.benchmarks.storage.report import INDEX, LOG, MEMORY, MODEL, STATE, TABLE
from edge_ne.benchmarks.storage.sizes import Scope, run_storage
from edge_ne.benchmarks.storage.streams import from_events, simulated
from edge_ne.commands.benchmark_storage import benchmark
from edge_ne.trainer.core.errors import EdgeNeError
from edge_ne.trainer.core.events import Event
from edge_ne.trainer.core.settings import Settings
from edge_ne.trainer.discovery.counting import match

SETTINGS = Settings(max_lag=200, burst_gap=0)
EVENTS = st.lists(
    st.tuples(st.sampled_from("abc"), st.integers(0, 700), st.sampled_from([None, "x", "y"])),
    min_size=1,
    max_size=50,
    unique=True,
).map(lambda rows: [Event(*row) for row in sorted(rows, key=lambda row: row[1])])


def support_at(log, body, head, lag):
    slack = math.ceil(abs(lag) / 10)
    return int((match(log.onsets(body), log.onsets(head), lag - slack, lag + slack) >= 0).sum())


def invoke(*arguments):
    return CliRunner().invoke(benchmark, list(map(str, arguments)), catch_exceptions=False).stdout


@given(EVENTS)
def test_the_stored_log_gives_back_every_event(events):
    stream = from_events("log", SETTINGS, events)
    log, keys = (
        Index.from_log(Index.of(stream).log(), []),
        [None, *dict.fromkeys(event.key for event in events if event.key)],
    )
    stride = events[-1].time - events[0].time + 402
    restored = {
        Event(name, events[0].time + place % stride, keys[place // stride])
        for row, name in enumerate(stream.names)
        for place in log.onsets(row)
    }
    assert restored == set(events)


@given(EVENTS)
def test_the_stored_table_holds_what_matching_one_pair_at_a_time_gives(events):
    log, lags = Index.of(from_events("log", SETTINGS, events)), lag_steps(200, 1.1).tolist()
    plain = {
        (body, head): [support_at(log, body, head, lag) for lag in lags]
        for body, head in permutations(range(len(log.counts)), 2)
    }
    restored = {}
    if table := count_pairs(log, None):
        totals, steps, supports = decompress(table.stored())
        pairs = [divmod(pair, len(totals)) for pair in steps.cumsum()]
        restored = dict(zip(pairs, supports.reshape(len(pairs), -1).tolist(), strict=True))
    assert restored == {pair: row for pair, row in plain.items() if any(row)}


@given(EVENTS)
def test_skipping_runs_of_lags_loses_no_best_support(events):
    stream = from_events(
        "log", Settings(max_lag=40, burst_gap=0), [Event(n, t // 4, k) for n, t, k, *_ in events]
    )
    log = Index.of(stream)
    last = len(stream.names) - 1
    assert log.best_support(0, last) == max(support_at(log, 0, last, lag) for lag in range(-40, 41))


def test_with_more_history_only_the_counting_grows():
    report = run_storage(
        simulated(Settings(dim=64), types=4, days=600), None, Scope(keep=200), lambda _: None
    )
    [points] = report.growth.values()
    tenth, _, whole = ({row.method: row for row in point.rows} for point in points[-3:])
    assert whole[LOG].bytes > 9 * tenth[LOG].bytes
    assert whole[INDEX].bytes > 9 * tenth[INDEX].bytes
    assert whole[TABLE].bytes > tenth[TABLE].bytes
    assert whole[MODEL].bytes == pytest.approx(tenth[MODEL].bytes, rel=0.01)
    assert tenth[LOG].bytes < whole[MODEL].bytes < whole[LOG].bytes
    assert all(row.accuracy.r > 0.95 for row in whole.values())
    assert report.by_rules.r > 0.95


def test_the_state_stops_growing(monkeypatch):
    monkeypatch.setattr("edge_ne.trainer.memory.knowledge._REMEMBERED_BLOCKS", 8)  # A short stream fills it.
    scope = Scope(keep=200, growth=False, rules=False)
    short, long = (
        {row.method: row.bytes for row in run_storage(stream, None, scope, lambda _: None).rows}
        for stream in (simulated(Settings(dim=16, max_lag=60), 2, days) for days in (200, 600))
    )
    # A list varies by up to a block of 256 onsets, and SQLite grows by the page.
    assert long[STATE] <= short[STATE] + 2 * 4096
    assert long[MEMORY] <= short[MEMORY] + 2 * 256 * 8


def test_a_knowledge_graph_is_marked_on_the_papers_pairs(tmp_path):
    days = np.random.default_rng(0).permutation(200)[:20]
    facts = [(0, 0, 1, day) for day in days[:8]] + [(1, 1, 0, day + 7) for day in days[:8]]
    facts += [(0, 2, 1, day) for day in days[8:10]] + [(2, 0, 3, day) for day in days[10:]]
    np.savetxt(tmp_path / "train.txt", facts, "%d", "\t")
    report = json.loads(
        invoke(tmp_path, "--no-growth", "--no-rules", "--json", "--plot", tmp_path / "plot.svg")
    )
    assert (report["events"], report["types"], report["pairs"], report["valid"]) == (28, 4, 6, 2)
    rivals = [(row["method"], row["accuracy"]["f1"], row["accuracy"]["r"]) for row in report["rows"][:4]]
    assert rivals == [(method, 1, 1) for method in (MODEL, TABLE, INDEX, LOG)]
    assert TABLE in (tmp_path / "plot.svg").read_text()


def test_a_log_with_nothing_to_pair_is_measured_and_an_empty_one_is_refused(tmp_path):
    (log := tmp_path / "log.csv").write_text("time,event\n1704067200,[red]a\n1704167300,b\n1704267400,c\n")
    text = invoke(log, "--dim", 16, "--types", 2, "--days", 2, "--plot", tmp_path / "plot.png")
    assert "3 events of 3 types" in text
    assert "was not built" in text
    assert "on a busy site" in text
    log.write_text("time,event\n")
    with pytest.raises(EdgeNeError, match="no row"):
        invoke(log)
