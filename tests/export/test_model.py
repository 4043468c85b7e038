import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

from edge_ne.export.builder import Graph
from edge_ne.export.graphs import pair_graph, scan_graph
from edge_ne.export.model import load_model
from edge_ne.export.precision import Precision
from edge_ne.export.quantise import quantise, unpacked
from edge_ne.export.runtime import open_session
from edge_ne.export.writer import write_model
from edge_ne.trainer.core.errors import EdgeNeError
from edge_ne.trainer.core.events import Event
from edge_ne.trainer.core.settings import Settings
from edge_ne.trainer.embedding.decoders import following, query
from edge_ne.trainer.embedding.scorer import NumpyScorer
from tests.sites import MONTH, RULE, START, learned, triples, workshop

FLOATS, INTEGERS, BOOL = {"FLOAT", "FLOAT16"}, {"INT32", "INT64"}, {"BOOL"}
# The types of input that both the 8.5 and the 10.1 operator tables of onnx-tensorrt allow.
TENSORRT = (
    dict.fromkeys(["ArgMax", "Cos", "Exp", "MatMul", "ReduceMax", "ReduceSum", "Relu", "Round"], FLOATS)
    | dict.fromkeys(["CumSum", "Sin", "Sqrt"], FLOATS)
    | {"Range": {"INT32"}, "ScatterElements": FLOATS}
    | dict.fromkeys(["Abs", "Add", "Concat", "Div", "Gather", "GatherElements"], FLOATS | INTEGERS)
    | dict.fromkeys(["Greater", "GreaterOrEqual", "Less", "Max", "Min", "Mul", "Neg"], FLOATS | INTEGERS)
    | dict.fromkeys(["Reshape", "Slice", "Sub", "Transpose"], FLOATS | INTEGERS)
    | {"And": BOOL, "Where": BOOL, "Identity": FLOATS | BOOL, "Cast": FLOATS | INTEGERS | BOOL}
)


@pytest.fixture(scope="module")
def knowledge():
    return learned(workshop())


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.onnx"


@pytest.mark.parametrize(("precision", "error"), [("float32", 1e-6), ("float16", 1e-3), ("int8", 0.02)])
def test_a_model_gives_back_what_was_learned(knowledge, path, precision, error):
    report = write_model(knowledge, [RULE], path, precision=precision, dense=True)
    model, names = load_model(path), [*knowledge.names(), "unknown"]
    stored, full = model.table(names), knowledge.table(names)
    norms = np.linalg.norm(full.sums, axis=1)
    assert (np.linalg.norm(stored.sums - full.sums, axis=1) <= error * norms).all()
    assert np.linalg.norm(stored.sums, axis=1) == pytest.approx(norms, rel=1e-5)
    assert stored.counts.tolist() == full.counts.tolist()
    assert (model.rules, model.settings, model.reference) == ([RULE], knowledge.settings, knowledge.reference)
    assert (model.sequences, model.omega.tolist()) == (knowledge.sequences, knowledge.omega.tolist())
    assert [model.onsets(knowledge.own.id, name) for name in names] == full.counts.tolist()
    assert model.onsets("stranger", "pump") == 0
    assert [model.self_test(provider) for provider in ("cpu", "numpy")] == ["cpu", "numpy"]
    assert (report.bytes, report.types, report.left_out) == (path.stat().st_size, len(names) - 1, 0)
    assert report.agreement.score_error <= error


def test_the_graph_unpacks_every_int8_exactly():
    digits = np.random.default_rng(0).choice([-127, -126, -1, 0, 1, 64, 126, 127], (3000, 6))
    digits[:, 5] = 127
    graph = Graph("unpack")
    words = quantise(digits.astype(np.float32).view(np.complex64), Precision.INT8).words
    parts = unpacked(graph.input("words", np.int32, ["rows", 2]), Precision.INT8)
    graph.output("parts", parts, np.float32, ["rows", 8])
    (parts,) = open_session(graph.model().SerializeToString(), "cpu").run(None, {"words": words})
    assert (parts[:, :6] == digits).all()


@pytest.mark.parametrize("precision", list(Precision))
def test_the_documented_program_gets_the_products_answers(knowledge, path, precision):
    if precision == "int8":  # With names that are stored in parts.
        knowledge = learned(workshop() | {name: [time] for time, name in enumerate(triples(3000))})
    report = write_model(knowledge, [RULE], path, precision=precision, dim=33)
    assert 0 < report.sparse < report.types
    assert (b"edge_ne.name_parts" in path.read_bytes()) == (precision == "int8")
    manual = (Path(__file__).parents[2] / "docs" / "model-file.md").read_text()
    program = f"""
import sys
sys.modules.update(dict.fromkeys(["edge_ne", "export", "trainer", "onnx", "msgspec"]))
{re.search("```python(.*?)```", manual, re.DOTALL)[1]}
print(json.dumps([names, *(each.tolist() for each in (valid, score, lag, follow_score, follow_lag))]))
"""
    printed = subprocess.check_output([sys.executable, "-I", "-c", program], cwd=path.parent, text=True)
    names, valid, score, lag, follow_score, follow_lag = json.loads(printed.splitlines()[-1])
    model = load_model(path)
    scorer, table = NumpyScorer(model.settings, model.omega), model.table(names)
    verdicts = query(scorer, model.table(["pump"] * len(names)), table)
    assert [each[:2] for each in verdicts] == [
        pytest.approx(each, abs=1e-3) for each in zip(valid, score, strict=True)
    ]
    assert lag[names.index("full")] == verdicts[names.index("full")].lag
    assert [name for name, each in zip(names, valid, strict=True) if each] == ["full", "pump"]
    scores, lags = following(scorer, model.table(["pump"]).sums, table.sums)
    assert follow_score == pytest.approx(scores, abs=3e-3)
    assert follow_lag[names.index("full")] == pytest.approx(lags[names.index("full")])


def test_every_graph_keeps_to_what_tensorrt_takes(knowledge, path):
    graphs = [build(knowledge.settings, knowledge.omega) for build in (pair_graph, scan_graph)]
    for precision in Precision:
        write_model(knowledge, [], path, precision=precision, dim=33)
        graphs.append(onnx.load(path))
    fading = learned(workshop(), Settings(half_life=MONTH))
    fading.learn(Event("job", START, key="17"))
    write_model(fading, [], path)
    graphs.append(onnx.load(path))
    for model in graphs:
        onnx.checker.check_model(model, full_check=True)
        assert (model.ir_version, [(each.domain, each.version) for each in model.opset_import]) == (
            8,
            [("", 17)],
        )
        graph = onnx.shape_inference.infer_shapes(model, strict_mode=True).graph
        types = {each.name: each.type.tensor_type.elem_type for each in (*graph.input, *graph.value_info)}
        types |= {each.name: each.data_type for each in graph.initializer}
        types = {name: onnx.TensorProto.DataType.Name(each) for name, each in types.items()}
        assert set(types.values()) <= FLOATS | INTEGERS | BOOL
        for node in graph.node:
            assert types[node.input[0]] in TENSORRT[node.op_type]


def test_rare_types_are_left_out_unless_a_rule_names_them(knowledge, path):
    report = write_model(knowledge, [RULE], path, min_count=1000)
    assert (list(load_model(path).rows), report.left_out) == (["full", "pump"], 13)
    assert report.agreement.score_error > 0.1
    write_model(knowledge, [], path, min_count=10)
    model = load_model(path)
    assert set(knowledge.names()) - set(model.rows) == {"once/ü", "other/0", "other/1"}
    assert model.onsets(knowledge.own.id, "other/2") == 13


def test_max_size_is_kept_to_and_a_smaller_file_agrees_less(knowledge, path):
    reports = {size: write_model(knowledge, [RULE], path, max_size=size) for size in (10**6, 24_000, 14_000)}
    assert all(report.bytes <= size for size, report in reports.items())
    roomy, tight, tiny = reports.values()
    assert (roomy.sparse, roomy.dim, roomy.left_out) == (15, 400, 0)
    assert roomy.agreement.score_error < tight.agreement.score_error < tiny.agreement.score_error
    assert tiny.bytes > 0.9 * 14_000
    assert load_model(path).self_test("cpu") == "cpu"


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"max_size": 5000}, "smallest needs"),
        ({"dim": 401}, "dim must"),
        ({"min_count": 99}, "seen 99 times"),
    ],
)
def test_a_refused_export_leaves_the_old_file(knowledge, path, options, complaint):
    path.write_bytes(b"old")
    with pytest.raises(EdgeNeError, match=complaint):
        write_model(knowledge, [], path, **options)
    assert [each.read_bytes() for each in path.parent.iterdir()] == [b"old"]


def test_an_empty_state_is_not_exported(path):
    with pytest.raises(EdgeNeError, match="nothing is learned"):
        write_model(learned({}), [], path)


def test_a_pushed_model_is_exported_again_with_what_was_learned_since(path):
    settings = Settings(half_life=MONTH)
    device, plain = learned(workshop(), settings), learned(workshop(), settings)
    write_model(device, [], path, dim=100, precision="float32")
    device.model = load_model(path)
    device.overlap = device.find_overlap(device.model)
    for each in (device, plain):
        each.learn(Event("pump", START + 2 * MONTH))
        each.learn(Event("new", START + 2 * MONTH))
    write_model(device, [], path, dim=50, precision="float32")
    model, names = load_model(path), plain.names()
    assert set(model.columns) < set(device.model.columns)
    assert model.table(names).sums == pytest.approx(plain.table(names).sums[:, model.columns], abs=1e-3)
    assert model.table(names).counts == pytest.approx(plain.table(names).counts, rel=1e-5)
    assert model.onsets(device.own.id, "pump") == plain.onsets(plain.own.id, "pump")


def test_ten_times_the_history_gives_a_file_of_the_same_size(path):
    rng = np.random.default_rng(0)
    states = [
        learned({str(n): rng.uniform(0, months * MONTH, months * 400) for n in range(4)})
        for months in (1, 10)
    ]
    short, long = (write_model(each, [], path).bytes for each in states)
    assert long == pytest.approx(short, rel=0.005)  # Counts are written with one more digit.
