import pytest

from appliance.dispatch.messages import Announcement
from appliance.dispatch.roster import Roster
from appliance.dispatch.workers import Delivered, Dropped, Lost
from support.jobs import RECIPIENT

JOB, OTHER = "a" * 24, "b" * 24


def says(job_id=None, key="A", state="ready"):
    return Announcement(key=key * 43 + "=", recipient=RECIPIENT, state=state, job_id=job_id)


@pytest.fixture
def roster():
    events, stopped = [], []
    roster = Roster(15, events.append, lambda worker, job_id: stopped.append(job_id))
    roster.events, roster.stopped = events, stopped
    roster.announced("w", says(), 0)
    roster.sent("w", JOB, 0)
    return roster


def test_a_job_lasts_while_it_is_announced_and_is_lost_in_silence(roster):
    for now in range(0, 4000, 10):
        roster.announced("w", says(JOB), now)
        roster.sweep(now + 9)
    assert (roster.events, roster.presence()) == ([], {"w": "ready"})
    roster.sweep(4010)
    assert (roster.events, roster.presence()) == ([Lost("w", JOB)], {"w": "lost"})


def test_a_job_that_a_live_worker_does_not_have_is_lost_and_called_off(roster):
    roster.announced("w", says(), 16)
    roster.sweep(16)
    assert (roster.events, roster.stopped, roster.presence()) == ([Lost("w", JOB)], [JOB], {"w": "ready"})


def test_a_new_key_is_a_restart(roster):
    roster.announced("w", says(key="B"), 1)
    assert (roster.events, roster.key("w")) == ([Lost("w", JOB)], "B" * 43 + "=")


def test_silence_does_not_count_while_the_broker_is_away(roster):
    roster.disconnected()
    roster.listening(120)
    roster.sweep(130)
    assert (roster.events, roster.presence()) == ([], {"w": "lost"})
    roster.sweep(140)
    assert roster.events == [Lost("w", JOB, outage=True)]


def test_a_job_that_outlived_an_outage_is_not_blamed_on_it_later(roster):
    roster.disconnected()
    roster.announced("w", says(JOB), 120)
    roster.sweep(140)
    assert roster.events == [Lost("w", JOB, outage=False)]


def test_a_worker_with_an_unwanted_job_is_told_to_stop_and_gets_no_other(roster):
    roster.announced("w", says(OTHER), 1)
    assert (roster.stopped, roster.presence()) == ([OTHER], {"w": "busy"})


def test_a_flood_of_results_stops_at_the_roster(roster):
    for _ in range(100):
        roster.delivered("w", b"x")
    assert roster.events == [Delivered("w", b"x")] * 8 + [Dropped("duplicate")] * 92


def test_a_worker_that_said_goodbye_leaves_the_list(roster):
    roster.announced("w", says(state="stopping"), 1)
    roster.sweep(20)
    assert roster.presence() == {}
