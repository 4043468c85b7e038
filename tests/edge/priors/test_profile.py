from datetime import datetime, timezone
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_ne.edge.priors import blend
from edge_ne.trainer.core.timetext import DAY
from edge_ne.trainer.discovery.routines import local_seconds

ZONE = ZoneInfo("America/New_York")


def at(day, hour):
    """An instant in New York. Day 0 is Monday 26 February 2024, and the clocks change on day 13."""
    date = datetime.fromordinal(datetime(2024, 2, 26, tzinfo=ZONE).toordinal() + day)
    return date.replace(hour=hour, minute=30, tzinfo=ZONE).timestamp()


def test_without_events_the_profile_is_the_prior(shipped):
    prior = shipped.prior("make breakfast")
    profile = blend(prior, [], ZONE)
    assert profile.hours.tolist() == list(prior.hour_of_day)
    assert profile.mass(at(0, 2)) < 0.1 < 0.5 < profile.mass(at(0, 7))
    assert blend(None, [], ZONE).mass(at(0, 2)) == pytest.approx(1)


def test_evidence_soon_outweighs_the_prior(shipped):
    def likeliest_hour(days):
        return blend(
            shipped.prior("make breakfast"), [at(day, 21) for day in range(days)], ZONE
        ).hours.argmax()

    assert 6 <= likeliest_hour(1) <= 9
    assert likeliest_hour(6) == 21


def test_hours_are_local_across_a_change_of_clocks():
    hours = blend(None, [at(day, 7) for day in range(28)], ZONE).hours
    assert hours.argmax() == 7
    assert hours[6] == pytest.approx(hours[8], rel=0.05)


def test_weekends_become_unusual_only_once_they_have_been_watched():
    def sunday_against_tuesday(days):
        times = [at(day, hour) for day in range(days) for hour in range(9, 17) if day % 7 < 5]
        weekdays = blend(None, times, ZONE).weekdays
        return weekdays[6] / weekdays[1]

    assert sunday_against_tuesday(4) == pytest.approx(1, abs=0.1)
    assert sunday_against_tuesday(56) < 0.1


def test_a_short_busy_history_says_little_of_other_hours():
    profile = blend(None, at(0, 9) + 5 * np.arange(2000), ZONE)
    assert profile.mass(at(1, 3)) > 0.2


def test_mass_is_the_share_of_occurrences_that_would_be_flagged():
    rng = np.random.default_rng(0)
    past, future = (
        at(0, 0) + DAY * rng.integers(0, 400, size) + 3600 * rng.normal(13, 3, size) for size in (400, 4000)
    )
    profile = blend(None, past, timezone.utc)
    flagged = np.mean([profile.mass(instant) <= 0.05 for instant in future])
    assert 0.02 < flagged < 0.07


@given(
    times=st.lists(st.integers(10**9, 2 * 10**9), max_size=30),
    zone=st.sampled_from(["UTC", "Europe/Berlin", "Asia/Kathmandu", "Australia/Lord_Howe"]).map(ZoneInfo),
)
def test_any_times_give_probabilities_and_the_hours_that_datetime_does(times, zone):
    profile = blend(None, times, zone)
    assert [profile.hours.sum(), profile.weekdays.sum()] == pytest.approx([1, 1])
    assert 0 < profile.mass(1.7e9) <= 1
    hours = local_seconds(np.array(times, float), zone) // 3600 % 24
    assert hours.tolist() == [datetime.fromtimestamp(time, zone).hour for time in times]
