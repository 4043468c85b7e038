import json
from itertools import chain, zip_longest

import pytest

from edge_ne.firmware_bridge.messages import Message
from edge_ne.firmware_bridge.translate.sources import SourceConfig
from edge_ne.firmware_bridge.translate.translator import Translator
from tests.firmware_bridge.examples import EXAMPLES, Example
from tests.firmware_bridge.test_preview import events_printed, run, write_capture

PUBLISHERS = [preset for preset in EXAMPLES if preset not in ("general", "native")]


def mixed(presets):
    return list(filter(None, chain.from_iterable(zip_longest(*(EXAMPLES[preset] for preset in presets)))))


def expected(examples):
    return [name for one in examples for name in one.expected.split() if name[0] not in "+-"]


@pytest.mark.parametrize("preset", PUBLISHERS)
def test_auto_gives_each_publishers_own_names(preset, tmp_path):
    printed = events_printed(write_capture(tmp_path / "capture", EXAMPLES[preset]), "--preset", "auto")
    assert [line["event"] for line in printed] == expected(EXAMPLES[preset])


def test_what_auto_finds_on_a_mixed_broker_is_a_config_that_reads_the_same(tmp_path):
    examples = [*mixed(PUBLISHERS), Example("events/bell", "{}", "bell"), Example("who/knows", "12")]
    capture = write_capture(tmp_path / "capture", examples)
    found = events_printed(capture, "--preset", "auto")
    timed_out = ["bay-3.person.leave"]  # Another publisher's later time has moved the clock on.
    assert sorted(line["event"] for line in found) == sorted(expected(examples) + timed_out)
    text = run(capture, "--preset", "auto").stdout.partition("Publishers found")[2]
    assert all(preset in text for preset in PUBLISHERS)
    (config := tmp_path / "site.toml").write_text(run(capture, "--print-config").stdout)
    assert events_printed(capture, "--config", config) == found


def test_zigbee2mqtt_is_known_under_another_base_topic():
    translator = Translator(presets=["auto"])
    messages = [
        ("attic/z/bridge/state", "online"),
        *(("attic/z/door", f'{{"contact": {x}}}') for x in ("true", "false")),
    ]
    readings = [translator.translate(Message(topic, text.encode(), 1.7e9)) for topic, text in messages]
    assert [event.name for event in readings[-1].events] == ["door.contact=false"]


def test_the_general_mapping_walks_an_array():
    source = SourceConfig(preset="general", each="lines.tags", name="{line}.{tag}", value="v", time="at")
    translator = Translator([source])
    for state, at in (("idle", 1.7e9), ("run", 1.7e9 + 5)):
        tags = [{"tag": "belt", "v": state}, {"tag": "gate", "v": "shut"}]
        payload = json.dumps({"at": at, "lines": [{"line": "east", "tags": tags}]})
        events = translator.translate(Message("plc", payload.encode(), at + 1)).events
    assert [event[:2] for event in events] == [("east.belt=run", 1.7e9 + 5)]


def test_preview_shows_a_tables_events_and_the_signals_that_give_none(tmp_path):
    rows = (f"{1_700_000_000 + 60 * n},{900 * (n // 5 % 2) + n % 3},{20 + n / 100}\n" for n in range(200))
    (table := tmp_path / "table").write_text("time,kiln,room\n" + "".join(rows))
    assert [line["event"] for line in events_printed(table)] == (["kiln=on", "kiln=off"] * 20)[:-1]
    text = run(table).stdout
    assert "on       about 901" in text
    assert "and so no events: room" in text
