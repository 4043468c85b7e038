import json

import pytest
from typer.testing import CliRunner

from edge_ne.cli import app
from edge_ne.trainer.core.errors import EdgeNeError
from tests.sites import START, workshop


def run(*words):
    result = CliRunner().invoke(app, [str(each) for each in words], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


@pytest.fixture(scope="module")
def state(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    lines = (f"{START + time},{name}\n" for name, times in workshop(others=4).items() for time in times)
    (folder / "log.csv").write_text("time,event\n" + "".join(lines), encoding="utf-8")
    run("train", folder / "log.csv", "--state", folder / "state")
    return folder / "state"


def test_a_model_answers_as_its_state_does(state, tmp_path):
    model = tmp_path / "site.onnx"
    report = json.loads(run("export", "--state", state, "--out", model, "--precision", "int8", "--json"))
    assert (report["precision"], report["types"], report["rules"]) == ("int8", 7, 1)
    learned, exported = (
        json.loads(run("query", "pump", "full", *source, "--json"))
        for source in (("--state", state), ("--model", model))
    )
    assert learned["rule"]
    assert exported == learned | {
        key: pytest.approx(learned[key], rel=0.005) for key in ("score", "lag", "follow_score")
    }


def test_the_report_says_what_was_left_out_and_what_it_cost(state, tmp_path):
    printed = run(
        "export", "--state", state, "--out", tmp_path / "m.onnx", "--min-count", 2, "--max-size", "20kB"
    )
    assert "Left out 1 " in printed
    assert "of verdicts" in printed
    assert (tmp_path / "m.onnx").stat().st_size <= 20_000


@pytest.mark.parametrize(
    ("name", "size", "complaint"),
    [("m.onnx", "lots", "not a size"), ("absent/m.onnx", "1MB", "folder that exists")],
)
def test_bad_options_are_named(state, tmp_path, name, size, complaint):
    with pytest.raises(EdgeNeError, match=complaint):
        run("export", "--state", state, "--out", tmp_path / name, "--max-size", size)
