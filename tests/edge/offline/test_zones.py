"""The machine's zone is the default, and a state keeps its own."""

import pytest

from edge_ne.edge.storage.store import read_state
from tests.live import run, run_json

NOON_UTC = 1_719_835_200_000  # 1 July 2024, in milliseconds


def train(tmp_path, day, *options):
    (log := tmp_path / f"{day}.csv").write_text(f"time,event\n2024-07-0{day} 12:00:00,day{day}\n")
    said = run("train", log, "--state", tmp_path / "state", "--provider=numpy", *options, check=False).stderr
    if "error" in said:
        return said
    hours_ahead = (
        NOON_UTC + (day - 1) * 86_400_000 - read_state(tmp_path / "state").knowledge.newest
    ) / 3.6e6
    return hours_ahead, "keeps the time zone that it learned in" in said


def test_a_new_state_takes_the_machines_zone_and_says_once_when_that_differs(tmp_path, monkeypatch):
    monkeypatch.setenv("TZ", "Europe/Oslo")
    assert train(tmp_path, 1) == (2, False)
    monkeypatch.setenv("TZ", "America/New_York")
    assert [train(tmp_path, 2), train(tmp_path, 3)] == [(2, True), (2, False)]
    assert run_json("status", "--state", tmp_path / "state")["timezone"] == "Europe/Oslo"
    assert train(tmp_path, 4, "--timezone", "Asia/Tokyo") == (9, False)


@pytest.mark.parametrize(("zone", "outcome"), [("UTC0", (0.0, False)), ("ABC-5", "give --timezone")])
def test_a_zone_without_a_name_is_never_taken_for_another(tmp_path, monkeypatch, zone, outcome):
    monkeypatch.setenv("TZ", zone)
    assert str(outcome) in str(train(tmp_path, 1))
