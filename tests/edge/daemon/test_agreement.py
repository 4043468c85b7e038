"""`serve` and `backtest` on the same messages, by the wall clock."""

import json
import time

from tests.live import run, run_json, until
from tests.streams import DAY, START, stream, write_csv

CONFIG = """
alerts.grace = "0s"
source = [{preset = "zigbee2mqtt"}]
rule = [
    {body = "hatch.contact=false", head = "hatch.contact=true", within = "2s"},
    {body = "bell.action=single", head = "eye.occupancy=false", within = "1s"},
]
"""


def test_a_capture_gives_the_same_alerts_through_a_broker_and_through_backtest(
    mosquitto, serve, observe, tmp_path
):
    (config := tmp_path / "site.toml").write_text(CONFIG)
    serve("--broker", mosquitto.url, "--config", config)
    site, lines = observe(mosquitto.port), []

    def say(device, payload):
        topic, text = f"zigbee2mqtt/{device}", json.dumps(payload)
        lines.append(json.dumps({"tst": time.time(), "topic": topic, "payload": text}) + "\n")
        site.publish(topic, text)

    say("eye", {"occupancy": False})
    say("eye/availability", {"state": "offline"})
    say("bell", {"action": "single"})  # Its head has only been a baseline, and is offline.
    say("hatch", {"contact": True})
    for alerts in (1, 3):  # The second opening is within the burst gap of the first.
        say("hatch", {"contact": False})
        until(lambda alerts=alerts: len(site.on("alerts")) == alerts)
        say("hatch", {"contact": True})
    until(lambda: len(site.on("alerts")) == 4)

    (capture := tmp_path / "capture.jsonl").write_text("".join(lines))
    replayed = map(json.loads, run("backtest", capture, "--config", config, "--json").stdout.splitlines())
    served, replayed = (
        [(alert["kind"], alert["rule"], alert["subjects"]) for alert in each]
        for each in (site.on("alerts"), replayed)
    )
    assert served == replayed
    assert [kind for kind, *_ in served] == ["overdue", "resolved"] * 2


def test_serve_keeps_the_time_zone_of_train(mosquitto, serve, observe, tmp_path):
    mornings = [START + 7 * 3600 + day * DAY for day in range(21)]
    log = write_csv(tmp_path / "log.csv", stream(feeder=mornings[:20]))
    run("train", log, "--state", tmp_path / "dev", "--timezone", "Asia/Tokyo")
    daemon, site = serve("--broker", mosquitto.url), observe(mosquitto.port)
    site.publish("events/feeder", {"time": mornings[20]})
    [routine] = until(
        lambda: [
            each for each in run_json("rules", "--routines", "--state", daemon.state) if each["support"] == 21
        ]
    )
    assert routine["at"] == 16 * 3600
