"""Rows of one instant that belong to different cases."""

import pytest

from edge_ne.edge.offline.logs import LogReader
from edge_ne.firmware_bridge.files.options import FileOptions
from edge_ne.trainer.core.settings import Settings
from edge_ne.trainer.core.units import Units
from edge_ne.trainer.discovery.series import Pairing, Pool
from edge_ne.trainer.memory.knowledge import Knowledge

NOON = "2024-03-15T12:00:00Z"


@pytest.fixture
def learn(tmp_path):
    def learn(*contents, **options):
        paths = [tmp_path / f"{number}.csv" for number in range(len(contents))]
        for path, content in zip(paths, contents, strict=True):
            path.write_text(content)
        knowledge = Knowledge(Settings())
        events = LogReader(FileOptions(**options)).read(paths, lambda *_: None)
        return [event for event in events if knowledge.learn(event)], knowledge

    return learn


def rows(header, *cells):
    return "\n".join([f"time,{header}", *(f"{NOON},{each}" for each in cells)]) + "\n"


@pytest.mark.parametrize("column", ["case_id", "Case ID", "CaseID", "case", "case:concept:name", "trace_id"])
def test_a_case_column_is_the_key(learn, column):
    events, _ = learn(rows(f"activity,{column}", "pack,1", "pack,2", "pack,2"))
    assert [event.key for event in events] == ["1", "2"]


def test_a_case_column_can_be_put_to_another_use(learn):
    assert learn(rows("case", "upper"), event_column="case")[0][0][::2] == ("upper", None, None)
    assert learn(rows("event,case", "pack,1"), key_column="")[0][0].key is None


@pytest.mark.parametrize(
    ("contents", "count"),
    [
        ([rows("event,lot", "pack,A", "pack,B", "pack,A", "pack,C", "pack,B")], 3),
        ([rows("event,id", "pack,7", "pack,8", "pack,7")], 2),
        ([rows("event,lot", "pack,A", "pack,B"), rows("event,lot", "pack,B", "pack,C")], 3),
        ([rows("event,index", "pack,5"), rows("event,index", "pack,0")], 1),
        ([rows("event,lifecycle,lot", "pack,start,A", "pack,start,B", "pack,complete,A", "pack,start,B")], 3),
        ([f"start,end,event,lot\n{NOON},{NOON},pack,A\n{NOON},{NOON},pack,B\n"], 4),
        ([rows("event,lot", "pack,A", "pack,B") + "2024-03-15T12:00:00.001Z,pack,A\n"], 3),
    ],
)
def test_rows_that_differ_in_an_unread_column_all_count(learn, contents, count):
    assert len(learn(*contents)[0]) == count


def test_xes_events_that_differ_in_another_attribute_all_count(learn):
    events = "".join(
        f'<event><date key="time:timestamp" value="{NOON}"/><string key="concept:name" value="sign"/>'
        f'<string key="org:resource" value="{who}"/></event>'
        for who in "ABA"
    )
    assert len(learn(f"<log><trace>{events}</trace></log>")[0]) == 2


def test_a_log_in_whole_seconds_stays_one_when_rows_are_moved(learn, caplog):
    lines = [
        f"{1_700_000_000 + 100 * cycle + lag},{name},{lot}"
        for cycle in range(5)
        for name, lag in (("a", 0), ("b", 7))
        for lot in "XY"
    ]
    _, knowledge = learn("\n".join(["time,event,lot", *lines]))
    assert Pool(knowledge, Units(())).cases("a", ["b"], Pairing()).resolution == 1
    assert caplog.text.count("differ only in 'lot'") == 1
