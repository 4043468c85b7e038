from edge_ne.benchmarks.detection import run_detection
from edge_ne.benchmarks.discovery.scores import plot_discovery, run_discovery
from edge_ne.benchmarks.reliability.soak import flood


def test_discovery_finds_what_was_planted_in_the_simulated_site(tmp_path):
    report = run_discovery([], 1, lambda _: None)
    [planted] = report.planted
    assert planted.recall >= 0.9
    assert planted.false_rules <= 1
    assert planted.caught == planted.withheld > 10
    plot_discovery(report, tmp_path / "plot.svg")
    assert "<svg" in (tmp_path / "plot.svg").read_text()


def test_an_alarm_graph_beats_listing_every_pair(shared_data):
    [graph] = run_discovery([shared_data / "alarms_18"], 1, lambda _: None).graphs
    assert graph.f1 > graph.every_pair_f1 + 0.1


def test_a_flood_of_names_is_evicted_from_a_real_daemon(mosquitto):
    flooded = flood(25_000)
    assert flooded.types_left <= 20_000
    assert flooded.rules_kept == flooded.rules_before > 0


def test_a_real_conveyors_faults_are_caught_more_often_than_by_counting(shared_data):
    ours, counts = run_detection([shared_data / "conveyor"], lambda *_: None)
    assert ours.caught >= 48 > counts.caught
    assert ours.flagged <= 2
