import pytest

from appliance.governance import auditing
from appliance.schema.errors import BadInput, Refused
from appliance.schema.person import Person
from appliance.server.headcount import headcount, report_sync, set_headcount

ANN = Person(name="ann", roles=frozenset({"operator"}))
HOST = Person(name="host", roles=frozenset({"admin"}))


def test_the_last_wish_stays_and_is_audited(store):
    assert (headcount(store).desired, headcount(store).default, headcount(store).last_sync) == (None, 3, None)
    set_headcount(store, ANN, 5)
    set_headcount(store, ANN, 0)
    assert (headcount(store).desired, headcount(store).set_by) == (0, "ann")
    logged = auditing.entries(store, ANN, action="workers.desire").entries
    assert {(entry.detail["before"], entry.detail["after"]) for entry in logged} == {(None, 5), (5, 0)}


def test_a_wish_needs_an_operator_and_room(store):
    report_sync(store, HOST, actual=3, maximum=4, gpus=3)
    for person, count, kind in ((HOST, 2, Refused), (ANN, 5, Refused), (ANN, -1, BadInput)):
        with pytest.raises(kind):
            set_headcount(store, person, count)
    assert headcount(store).desired is None
    assert set_headcount(store, ANN, 4).desired == 4


def test_only_a_sync_that_differs_is_audited(store):
    first = report_sync(store, HOST, 3, 4, 3).last_sync
    assert report_sync(store, HOST, 3, 4, 3).last_sync.at > first.at
    assert report_sync(store, HOST, 3, 4, 3, "Proxmox is away").last_sync.error == "Proxmox is away"
    assert len(auditing.entries(store, HOST, action="workers.sync").entries) == 2
    with pytest.raises(Refused):
        report_sync(store, ANN, 3, 99, 3)
