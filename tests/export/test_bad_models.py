import random
import tracemalloc
import zlib
from base64 import b64encode
from contextlib import suppress

import numpy as np
import onnx
import pytest

from edge_ne.export.container import SEAL_BYTES, seal, sealed
from edge_ne.export.entries import pack, pack_numbers
from edge_ne.export.graphs import pair_graph
from edge_ne.export.model import load_model
from edge_ne.export.writer import write_model
from edge_ne.trainer.core.errors import EdgeNeError
from edge_ne.trainer.core.settings import Settings
from tests.sites import RULE, learned, workshop


@pytest.fixture(scope="module")
def content(tmp_path_factory):
    path = tmp_path_factory.mktemp("good") / "model.onnx"
    write_model(learned(workshop(others=3), Settings(dim=16)), [RULE], path, precision="float32")
    return path.read_bytes()


@pytest.fixture
def model(content):
    return onnx.load_from_string(content)


@pytest.fixture
def load(tmp_path):
    def load(*pieces):
        (tmp_path / "bad.onnx").write_bytes(b"".join(pieces))
        return load_model(tmp_path / "bad.onnx")

    return load


def tensor(model, name):
    return next(each for each in model.graph.initializer if each.name == name)


def shared_names(parts, numbers):
    return {
        "name_parts": pack({"separator": "/", "width": 1, "parts": parts}),
        "name_numbers": pack_numbers(numbers),
    }


def test_foreign_files_are_refused(load, tmp_path):
    other = pair_graph(Settings(), np.ones(8)).SerializeToString()
    for content, complaint in (
        (b"", "not an edge-ne"),
        (other, "not an edge-ne"),
        (b"time,event\n", "not an ONNX"),
    ):
        with pytest.raises(EdgeNeError, match=complaint):
            load(content)
    for path, complaint in ((tmp_path, "not a file"), (tmp_path / "absent", "cannot read")):
        with pytest.raises(EdgeNeError, match=complaint):
            load_model(path)


def test_any_changed_or_missing_byte_is_noticed(load, content):
    for place in [*range(0, len(content), 149), len(content) - 1]:
        with pytest.raises(EdgeNeError):
            load(content[:place], bytes([content[place] ^ 4]), content[place + 1 :])
        with pytest.raises(EdgeNeError):
            load(content[:place])


@pytest.mark.parametrize(
    ("metadata", "complaint"),
    [
        ({"format": "3"}, "newer format 3.*upgrade"),
        ({"kind": "priors"}, "not an edge-ne model"),
        ({"settings": '{"tick": 0}'}, "tick must"),
        ({"layout": '{"precision": "int8", "columns": [0], "reference": 0}'}, "wrong size or type"),
        ({"layout": '{"precision": "int8", "columns": [16], "reference": 0}'}, "columns"),
        ({"layout": '{"extra":' + "[" * 100_000}, "layout"),
        ({"names": pack(["a"] * 6)}, "names"),
        ({"names": "ü"}, "names"),
        (shared_names(["", "a", "b"], [1, 2, 1, 2, 1, 2]), "names"),
        (shared_names(["", "a"], [1, 2, 3, 4, 5, 6]), "names"),
        (shared_names(["", *"abcdefg"], [1, 2, 3, 4, 5, 6, 7]), "runs"),
        ({"rule_columns": pack({"id": ["a"], "body": []})}, "rule_columns"),
        ({"rule_columns": pack({"id": ["a"]})}, "rule_columns"),
        ({"watches": "AAAA"}, "watches"),
        ({"watches": b64encode(b"BZh9 is not").decode()}, "watches"),
        ({"checks": "[]"}, "test vectors"),
        ({"checks": "[[0, 6, 0, 0, 0, 0]]"}, "test vectors"),
        ({"origins": pack({"o": {"sequence": 1, "steps": [0], "onsets": []}})}, "origins"),
    ],
)
def test_bad_metadata_is_refused_by_name(load, model, metadata, complaint):
    with pytest.raises(EdgeNeError, match=complaint):
        load(*sealed(model, metadata))


def test_a_decompression_bomb_is_refused_unopened(load, model):
    pieces = sealed(model, {"names": b64encode(zlib.compress(bytes(100_000_000), 1)).decode()})
    tracemalloc.start()
    with pytest.raises(EdgeNeError, match="unpacks to far more"):
        load(*pieces)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 60e6


def test_external_data_is_refused(load, model):
    onnx.external_data_helper.set_external_data(tensor(model, "table"), "other.bin")
    with pytest.raises(EdgeNeError, match="other files"):
        load(*sealed(model))


def test_a_graph_that_could_loop_is_refused(load, model):
    model.graph.node[0].op_type = "Loop"
    with pytest.raises(EdgeNeError, match="operator 'Loop'"):
        load(*sealed(model))


@pytest.mark.parametrize("name", ["table", "scales", "counts", "omega"])
def test_numbers_that_are_not_finite_are_refused(load, model, name):
    tensor(model, name).raw_data = np.float32("nan").tobytes() + tensor(model, name).raw_data[4:]
    with pytest.raises(EdgeNeError, match=f"impossible value in its {name}"):
        load(*sealed(model))


@pytest.mark.parametrize("value", [-1, 2**31 - 1])
def test_any_wrong_number_in_the_runs_is_refused_or_harmless(load, model, content, value):
    names = list((whole := load(content)).rows)
    runs = np.frombuffer(tensor(model, "runs").raw_data, np.int32)
    for place in range(len(runs)):
        tensor(model, "runs").raw_data = (
            np.where(np.arange(len(runs)) == place, value, runs).astype("i4").tobytes()
        )
        with suppress(EdgeNeError):
            assert (load(*sealed(model)).table(names).sums == whole.table(names).sums).all()


def test_wrong_times_fail_the_self_test(load, model):
    tensor(model, "ages").raw_data = (np.frombuffer(tensor(model, "ages").raw_data, "i4") // 2).tobytes()
    with pytest.raises(EdgeNeError, match="self-test"):
        load(*sealed(model)).self_test("numpy")


def test_a_wrong_table_fails_the_self_test(load, model):
    tensor(model, "table").raw_data = np.frombuffer(tensor(model, "table").raw_data, "f4")[::-1].tobytes()
    with pytest.raises(EdgeNeError, match="self-test"):
        load(*sealed(model)).self_test("numpy")


@pytest.mark.parametrize("operator", ["Sin", "MatMul"])
def test_a_wrong_graph_fails_the_self_test(load, model, operator):
    next(node for node in model.graph.node if node.op_type == "Cos").op_type = operator
    with pytest.raises(EdgeNeError, match="self-test"):
        load(*sealed(model)).self_test("cpu")


def test_a_file_swapped_after_loading_is_not_run(load, content):
    loaded = load(content)
    loaded.path.write_bytes(b"something else")
    assert loaded.self_test("cpu") == "cpu"


def test_fuzzed_files_with_a_right_checksum_load_or_are_refused(load, content):
    rng, loaded = random.Random(0), 0
    for _ in range(600):
        mutant = bytearray(content)
        for _ in range(rng.randint(1, 3)):
            place = rng.randrange(len(mutant) - rng.choice([2000, len(mutant)]), len(mutant))
            mutant[place] = rng.choice([rng.randrange(256), *b"0-9e[]"])
        with suppress(EdgeNeError):
            body = mutant[:-SEAL_BYTES]
            model = load(body, seal(body))
            model.table(list(model.rows))
            loaded += 1
    assert 0 < loaded < 600
