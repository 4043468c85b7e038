import gzip

from tests.homes import days
from tests.live import command


def test_failures_are_planted_in_a_home_and_caught(tmp_path):
    states = {"on": "ON", "open": "ON", "off": "OFF", "closed": "OFF"}
    events = [
        (event.time, *event.name.split("/"))
        for event in days(0, 10)
        if event.name.startswith(("b", "f", "k"))
    ]
    rows = "".join(f"{time},{sensor}/{states[state]}\n" for time, sensor, state in events)
    (tmp_path / "events.csv.gz").write_bytes(gzip.compress(f"time,event\n{rows}".encode()))
    [[score]] = command("benchmark", "failures", "--data", tmp_path, "--json")
    assert score["failures"] == 4
    assert score["caught"] >= 3
    assert score["interruptions_a_day"] <= 0.5
