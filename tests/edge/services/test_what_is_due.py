from datetime import timezone

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from edge_ne.edge.alerting.incidents import Incident
from edge_ne.edge.services.notify.notifications import Situation, Told, next_notification
from edge_ne.trainer.core.timetext import format_instant
from tests.streams import START

HOUR = 3600


def incident(id_="a1", **fields):
    began = format_instant(START)
    known = {"kind": "overdue", "message": f"{id_} has not come", "cause": id_, "subjects": (), "alerts": 1}
    return Incident(id=id_, state="open", opened=began, updated=began, **known | fields)


def ended(one):
    return replace(one, state="closed", closed=format_instant(START + HOUR))


class Reader:
    def __init__(self, remind=None):
        self.told, self.remind = Told(), remind

    def read(self, after, *open_, closed=(), trouble=""):
        situation = Situation("barn", timezone.utc, START + after, open_, dict(enumerate(closed, 1)), trouble)
        sent = []
        while notification := next_notification(self.told, situation, self.remind):
            self.told = notification.told
            sent.append(notification)
        return sent

    def titles(self, *arguments, **options):
        return [each.title.removeprefix("barn: ") for each in self.read(*arguments, **options)]


def test_an_incident_is_told_once_however_it_grows_and_once_more_when_it_ends():
    reader, one = Reader(), incident()
    assert reader.titles(1, one) == []
    assert reader.titles(5, one) == ["Overdue"]
    assert reader.titles(9 * HOUR, replace(one, alerts=300)) == []
    [notification] = reader.read(10 * HOUR, closed=[ended(one)])
    assert (notification.title, notification.level) == ("barn: Over", "success")
    assert "closed after 60 min" in notification.body
    assert reader.titles(11 * HOUR, closed=[ended(one)]) == []


def test_one_that_ended_while_nobody_could_be_told_is_told_once():
    assert Reader().titles(2 * HOUR, closed=[ended(incident())]) == ["Came and went"]


@pytest.mark.parametrize(
    ("answer", "reminded"),
    [
        ({}, [0, 1, 0, 1]),
        ({"acknowledged": True}, [0, 0, 0, 0]),
        ({"snoozed_until": format_instant(START + 3.5 * HOUR)}, [0, 0, 0, 1]),
    ],
)
def test_reminders_go_on_until_it_is_answered(answer, reminded):
    reader = Reader(remind=2 * HOUR)
    reader.read(5, incident())
    assert [len(reader.read(5 + hours * HOUR, incident(**answer))) for hours in (1, 2, 3, 4)] == reminded


def test_a_flood_is_one_notification_that_any_service_takes():
    [notification] = Reader().read(5, *(incident(f"i{n}", message="x" * 900) for n in range(500)))
    assert notification.title == "barn: 500 incidents"
    assert len(notification.body) <= 1000
    assert "495 more" in notification.body


def test_the_daemons_own_trouble_is_told_once_and_so_is_its_end():
    reader = Reader()
    said = [reader.titles(0, trouble=each) for each in ("", "no broker", "no broker yet", None, "", "")]
    assert said == [[], ["edge-ne needs attention"], [], [], ["edge-ne works again"], []]


@given(st.lists(st.sampled_from(["open", "close", "send"]), max_size=18))
def test_no_order_of_events_loses_or_repeats_news(steps):
    told, open_, closed, heard = Told(), [], [], []

    def send():
        nonlocal told
        situation = Situation("barn", timezone.utc, START + 9, open_, dict(enumerate(closed, 1)), "")
        if notification := next_notification(told, situation, None):
            told = notification.told
            heard.append((notification.title, notification.body.split()[0]))
        return notification

    for number, step in enumerate(steps):
        if step == "open" and len(open_) + len(closed) < 10:
            open_.append(incident(f"i{number}"))
        elif step == "close" and open_:
            closed.append(ended(open_.pop(number % len(open_))))
        else:
            send()
    while send():
        pass
    for each in (*open_, *closed):
        titles = [title.removeprefix("barn: ") for title, id_ in heard if id_ == each.id]
        assert titles in ([["Overdue"]] if each in open_ else [["Overdue", "Over"], ["Came and went"]])
    assert set(told.open) == {each.id for each in open_}
