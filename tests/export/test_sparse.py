"""Sparse rows against plain sums, in NumPy and in the file's own graph, and what else makes a file small."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from edge_ne.edge.storage.stored import OverlapRecord, unpack
from edge_ne.export import planning
from edge_ne.export.builder import Graph
from edge_ne.export.digits import Digits
from edge_ne.export.entries import Entries
from edge_ne.export.model import load_model
from edge_ne.export.names import name_entries, read_names
from edge_ne.export.rules import read_rules, rule_entries
from edge_ne.export.runtime import open_session
from edge_ne.export.writer import write_model
from edge_ne.trainer.core.events import Event
from edge_ne.trainer.core.settings import Settings
from edge_ne.trainer.discovery.rules import rule_id
from edge_ne.trainer.embedding.decoders import following, query
from edge_ne.trainer.embedding.scorer import NumpyScorer
from tests.sites import MONTH, RULE, START, learned, triples, workshop

DAY = 86_400


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.onnx"


def mixed(half_life=None, keyed=False):
    """A busy type and rare ones, timed to the millisecond over ten years."""
    rng = np.random.default_rng(0)
    rare = {"old/a": [-120 * MONTH, -119 * MONTH], "old/b": [-120 * MONTH + 60, -119 * MONTH + 60]}
    knowledge = learned(
        workshop(others=4) | rare | {"busy": rng.uniform(0, MONTH, 700)},
        Settings(dim=64, half_life=half_life),
    )
    for job, time in enumerate(START + rng.uniform(0, MONTH, 12 * keyed)):
        knowledge.learn(Event("job/start", time, key=str(job)))
        knowledge.learn(Event("job/done", time + 100, key=str(job)))
    return knowledge


def assert_same_rows(source, plain):
    names = plain.names()
    assert source.table(names).sums == pytest.approx(plain.table(names).sums, abs=1e-3)
    assert source.table(names).counts == pytest.approx(plain.table(names).counts, rel=1e-5)


def graph_inputs(model, pairs):
    return dict(
        zip(
            ("body", "head"),
            np.array([[model.rows[n] for n in each] for each in pairs]).T.copy(),
            strict=True,
        )
    )


@given(st.lists(st.integers(0, 62).flatmap(lambda bits: st.integers(0, 2**bits)), min_size=1, max_size=20))
def test_digits_give_back_any_numbers_in_numpy_and_in_a_graph(listed):
    digits, graph = Digits.suiting(numbers := np.array(listed)), Graph("digits")
    words, places = digits.pack(numbers), np.arange(len(listed))
    assert (len(words), digits.unpack(words, places).tolist()) == (digits.words, listed)
    columns = digits.read(graph.named("words", words), graph.input("places", np.int32, ["n"]))
    graph.output("digits", columns[0].then("Concat", *columns[1:], axis=1), np.float32, ["n", digits.places])
    [read] = open_session(graph.model().SerializeToString(), "cpu", 1).run(None, {"places": np.int32(places)})
    assert (read.astype(np.int64) @ digits.place_values).tolist() == listed


@pytest.mark.parametrize(("half_life", "keyed"), [(None, False), (None, True), (8 * MONTH, True)])
def test_sparse_rows_are_exact_and_the_graph_answers_alike(path, half_life, keyed):
    knowledge = mixed(half_life, keyed)
    report = write_model(knowledge, [], path, precision="float32")
    model, names = load_model(path), knowledge.names()
    assert (report.types, report.sparse, model.all_onsets("busy")) == (len(names), len(names) - 1, None)
    assert model.all_onsets("pump").times.tolist() == knowledge.listed("pump")[0].times.tolist()
    assert_same_rows(model, knowledge)

    pairs = [(body, head) for body in names for head in names]
    valid, score, _, follow_score, _ = open_session(str(path), "cpu", 1).run(None, graph_inputs(model, pairs))
    scorer, (bodies, heads) = (
        NumpyScorer(model.settings, model.omega),
        map(knowledge.table, zip(*pairs, strict=True)),
    )
    verdicts = query(scorer, bodies, heads)
    assert score == pytest.approx([each.score for each in verdicts], abs=3e-4)
    assert follow_score == pytest.approx(following(scorer, bodies.sums, heads.sums)[0], abs=3e-3)
    assert valid.tolist() == [each.valid for each in verdicts]
    assert valid[pairs.index(("old/a", "old/b"))]
    assert not keyed or valid[pairs.index(("job/start", "job/done"))]


def test_a_long_batch_costs_the_graph_no_accuracy(path):
    days = {"many": DAY * np.arange(300), "one": [0], "two": [DAY, 5 * DAY]}
    write_model(learned(days, Settings(tick=DAY, max_lag=3650 * DAY, dim=64)), [], path, precision="float32")
    model, session = load_model(path), open_session(str(path), "cpu", 1)
    assert model.all_onsets("many")
    alone, last = (
        session.run(["score"], graph_inputs(model, [("one", "many")] * before + [("one", "two")]))[0][-1]
        for before in (0, 400)
    )
    assert last == pytest.approx(alone, abs=1e-5)


@pytest.mark.parametrize("row", [-1, 15])
def test_a_row_that_does_not_exist_is_an_error_in_the_graph(path, row):
    write_model(learned(workshop()), [], path)
    with pytest.raises(Exception, match="out of data bounds"):
        open_session(str(path), "cpu", 1).run(None, {"body": np.array([0]), "head": np.array([row])})


def test_a_type_is_sparse_until_its_vector_is_smaller(path):
    rng = np.random.default_rng(0)
    knowledge = learned({str(count): rng.uniform(0, MONTH, count) for count in (1, 300, 350, 700)})
    for precision, sparse in (("int8", {"1"}), (None, {"1", "300"}), ("float32", {"1", "300", "350"})):
        write_model(knowledge, [], path, precision=precision)
        assert {name for name in knowledge if load_model(path).all_onsets(name)} == sparse


def test_a_dense_export_lists_no_times(path):
    assert write_model(learned(workshop()), [], path, dense=True).sparse == 0
    assert b"ages" not in path.read_bytes()


def test_int8_is_chosen_only_to_stay_small_enough_to_push(path, monkeypatch):
    knowledge = mixed()
    assert write_model(knowledge, [], path, dense=True).precision == "float16"
    monkeypatch.setattr(planning, "_PUSHABLE_TABLE", 2000)
    assert write_model(knowledge, [], path, dense=True).precision == "int8"


@pytest.mark.parametrize("half_life", [None, 8 * MONTH])
def test_rounds_of_export_and_push_stay_sparse_and_exact(path, half_life):
    device, plain = mixed(half_life, keyed=True), mixed(half_life, keyed=True)
    for turn in range(1, 4):
        assert write_model(device, [], path, precision="float32").sparse == len(plain.names()) - 1
        for each in (device, plain):
            each.learn(Event("pump", START - turn * DAY))  # Older than all that the model holds.
            each.learn(Event("busy", START + turn * MONTH + DAY))
            each.learn(Event(f"new/{turn}", START))
        device.model = load_model(path)
        stored = b"".join(OverlapRecord.packed(device.find_overlap(device.model)))
        device.overlap = unpack(stored, OverlapRecord).restore(64)
        assert len(device.overlap.dense.counts) == 1
        assert_same_rows(device, plain)
        assert (device.names(), device.count_types()) == (plain.names(), len(plain.names()))


def test_names_in_parts_come_back_in_order_and_only_those():
    odd = [
        "plain",
        "|",
        "a||b|",
        "|".join("abcdefghijkl"),
        "plumless",
        "buckeroo",
    ]  # The last two share a CRC.
    names = triples(3000) + odd
    entries = name_entries(names)
    rows = read_names(Entries(entries, 10**7))
    assert set(entries) == {"name_parts", "name_numbers"}
    assert list(rows.items()) == [(name, row) for row, name in enumerate(names)]
    assert not any(name in rows for name in ("", "a||b", names[0] + "|", "\ud800"))
    assert set(name_entries(odd)) == {"names"}


def near_copies(count):
    rng = np.random.default_rng(0)
    return [
        replace(RULE, id=rule_id("pump", head), head=head, lift=lift, folded_into=RULE.id)
        for head, lift in zip(map(str, range(count)), rng.random(count).tolist(), strict=True)
    ]


def test_rules_in_columns_come_back_whole():
    several = replace(RULE, id=rule_id("pump", "full", "jam"), alternatives=("jam",), via="x", pinned=True)
    rules = [*near_copies(600), several, replace(RULE, id="odd")]
    entries = rule_entries(rules)
    assert (set(entries), read_rules(Entries(entries, 10**7))) == ({"rule_columns"}, rules)
    assert set(rule_entries([RULE])) == {"rules"}


def test_max_size_gives_up_lone_events_and_then_near_copies_before_any_answer(path):
    lone = {name: [time] for time, name in enumerate(triples(1500))}
    knowledge, rules = learned(workshop() | lone, Settings(dim=32)), [RULE, *near_copies(600)]
    size = write_model(knowledge, rules, path).bytes
    smaller = write_model(knowledge, rules, path, max_size=size - 1000)
    size = write_model(knowledge, rules, path, min_count=2, dense=True).bytes
    smallest = write_model(knowledge, rules, path, max_size=size - 3000)
    assert [(each.left_out, each.rules_left_out, each.dim) for each in (smaller, smallest)] == [
        (1501, 0, 32),
        (1501, 600, 32),
    ]
    assert load_model(path).rules == [RULE]
