import json
import sys

import numpy as np
import pytest
from typer.testing import CliRunner

from edge_ne.benchmarks.paper.experiment import run_paper
from edge_ne.benchmarks.paper.knowledge_graph import read_graph
from edge_ne.benchmarks.paper.setup import Setup
from edge_ne.benchmarks.paper.truth import Truth, supports
from edge_ne.benchmarks.speed import kernels as speed_kernels
from edge_ne.commands.benchmark_paper import benchmark
from edge_ne.trainer.core.errors import EdgeNeError
from edge_ne.trainer.discovery.counting import match
from edge_ne.trainer.embedding.spectrum import Spectrum
from edge_ne.trainer.memory.knowledge import Knowledge


def write_graph(folder, facts):
    lines = [
        f"{who}\t{does} \t{whom}\t{24 * tick}\t-1\n"
        for (who, does, whom), ticks in facts.items()
        for tick in ticks
    ]
    (folder / "train.txt").write_text("".join(lines[::2]))
    (folder / "test.txt").write_text("".join(lines[1::2]))
    return read_graph(folder)


@pytest.fixture
def graph(tmp_path):
    """Relation 1 answers relation 0 after some days, for each of 8 pairs of entities."""
    rng, facts = np.random.default_rng(0), {}
    for who in range(8):
        days, strays = rng.choice(40, 4, replace=False), {0: [57], 1: [52, 55, 59]}.get(who, [])
        facts |= {(who, 0, 9): days, (9, 1, who): [*(days + 2 + who), *strays]}
        facts |= {(who, does, 9): rng.choice(50, 3 * does, replace=False) for does in (2, 5)}
    return write_graph(tmp_path, facts)


def run(graph, *options):
    return (
        CliRunner().invoke(benchmark, ["--data", str(graph.folder), *options], catch_exceptions=False).stdout
    )


def test_supports_are_those_of_plain_matching(graph):
    bodies, heads = graph.pairs()
    assert len(bodies) == 8 * 4 * 3
    for body, head, counted in zip(bodies, heads, supports(graph, bodies, heads), strict=True):
        times = graph.ticks[graph.rows == body], graph.ticks[graph.rows == head]
        windows = [(lag, np.ceil(abs(lag) / 10)) for lag in range(1 - graph.span, graph.span)]
        assert counted.tolist() == [(match(*times, lag - by, lag + by) >= 0).sum() for lag, by in windows]


def test_the_measures_on_a_case_worked_by_hand(tmp_path):
    facts = {
        (0, 0, 1): [0, 30],
        (1, 1, 0): [10, 41, 41],
        (0, 2, 1): [0, 30, 55],
        (0, 3, 1): [4],
        (0, 0, 2): [1, 2],
    }
    truth = Truth(write_graph(tmp_path, facts))
    assert sorted(truth.confidence) == [0.8, 0.8, 0.8, 0.8, 1, 1]
    assert truth.valid().sum() == 2
    assert truth.detection(np.ones(6, bool)).f1 == 0.5
    assert truth.best_threshold(truth.confidence) == 1
    assert truth.ratio(np.where(truth.bodies < truth.heads, 10.0, -10.0)) == 1
    assert truth.ratio(np.where(truth.bodies < truth.heads, 9.0, np.nan)) == 0.25


def test_a_graphs_events_teach_its_table(graph):
    (graph.folder / "entity2id.txt").write_text("Türkiye\t0\n")
    knowledge = Knowledge(graph.settings(dim=16))
    for event in graph.events():
        knowledge.learn(event)
    assert graph.names()[0] == "Türkiye|0|9"
    learned, direct = knowledge.table(graph.names()), graph.table(Spectrum(knowledge.omega))
    assert learned.sums * learned.sums[0].conj() == pytest.approx(
        direct.sums * direct.sums[0].conj(), abs=1e-3
    )


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ("", "no facts"),
        ("a b c d\n", "four whole"),
        ("1 2 3\n", "four whole"),
        ("1 2 3 4\n", "must span"),
        ("1 2 3 4\n1 2 3 5\n", "no pair"),
    ],
)
def test_a_folder_that_is_no_graph_is_refused(tmp_path, content, complaint):
    (tmp_path / "train.txt").write_text(content)
    with pytest.raises(EdgeNeError, match=complaint):
        run_paper(tmp_path, Setup(), None, print)


def test_every_decoder_finds_planted_lags(graph):
    results = json.loads(run(graph, "--json"))["results"]
    assert [each["decoder"] for each in results] == ["g(τ)", "g′(τ)", "edge-ne"]
    assert [each["r"] for each in results] == [1, 1, 1]
    assert min(results[0]["f1"], results[2]["f1"]) > 0.9  # g′ detects well only from fitted vectors.


@pytest.mark.parametrize(("ablation", "rows"), [("dim", 12), ("omega-max", 6), ("spacing", 2), ("theta", 3)])
def test_an_ablation_varies_its_setting(graph, ablation, rows):
    results = json.loads(run(graph, "--json", "--ablate", ablation))["results"]
    assert len(results) == rows
    assert len({each["threshold"] for each in results}) > 1


def test_the_loss_is_ablated_with_the_gradient_method_only(graph):
    with pytest.raises(EdgeNeError, match="--method gradient"):
        run(graph, "--ablate", "loss")
    pytest.importorskip("torch")
    printed = run(graph, "--ablate", "loss", "--method", "gradient", "--epochs", "3", "--dim", "32", "--json")
    assert len({each["threshold"] for each in json.loads(printed)["results"]}) == 6


def test_the_table_is_printed_and_drawn(graph):
    pytest.importorskip("matplotlib")
    assert "14 of 96 pairs are valid" in run(graph, "--plot", str(graph.folder / "plot.png"))
    assert (graph.folder / "plot.png").read_bytes().startswith(b"\x89PNG")


def test_without_matplotlib_one_line_says_what_to_install(graph, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(EdgeNeError, match="pip install matplotlib"):
        run(graph, "--plot", "plot.png")


def test_the_speed_kernels_run(graph, monkeypatch):
    pytest.importorskip("torch")
    monkeypatch.setattr(speed_kernels, "_ROUNDS", 1)
    for measured in (
        speed_kernels.learning_speed(graph),
        speed_kernels.update_speed(10, 500),
        speed_kernels.query_speed(graph),
        speed_kernels.scan_speed(20),
    ):
        assert measured.ratio == pytest.approx(measured.baseline_seconds / measured.seconds)


def test_icews14_gives_the_papers_figures_and_ours(shared_data):
    report = run_paper(shared_data / "icews14", Setup(), None, print)
    assert (report.events, report.types, report.pairs, report.valid) == (90_730, 50_295, 68_502, 6_734)
    paper, _, ours = report.results
    assert (paper.f1, paper.r) == pytest.approx((0.82, 0.87), abs=0.02)
    assert ours.f1 >= 0.95
    assert ours.r >= 0.97
