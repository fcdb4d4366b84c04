import pytest

from appliance.accounts.local_user import local_person
from appliance.dispatch.dispatcher import Dispatcher
from appliance.runs.plan.budget import workers_for
from appliance.schema.errors import BadInput, Refused
from appliance.schema.person import Person
from appliance.server import staffing
from appliance.web.serving import dispatcher_for
from support.plans import plan_file


class TwoWorkers:
    alike = False

    def known(self):
        return {"w1": "ready", "w2": "ready"}


def test_a_drain_outlasts_the_server_until_it_is_undone(store):
    admin = local_person(store)
    assert staffing.drain(store, admin, Dispatcher(TwoWorkers()), "w1").state == "drained"
    restarted = dispatcher_for(store, None)
    assert [(one.name, one.drained) for one in staffing.workers(store, admin, restarted)] == [("w1", True)]
    assert not staffing.drain(store, admin, restarted, "w1", undo=True).drained
    assert dispatcher_for(store, None).workers() == []


def test_a_drain_needs_an_admin_and_a_known_worker(store):
    dispatcher = Dispatcher(TwoWorkers())
    with pytest.raises(Refused):
        staffing.drain(store, Person(name="ann", roles=frozenset({"operator"})), dispatcher, "w1")
    with pytest.raises(BadInput, match="There are w1, w2"):
        staffing.drain(store, local_person(store), dispatcher, "w3")
    assert not any(one.drained for one in dispatcher.workers())


def test_a_pools_slots_decide_how_many_workers_a_run_can_use(desk):
    pool = "http://127.0.0.1:1"
    desk.evalset()
    spec = desk.spec(model=f"ollama://small@{pool}", resources={"max_parallel_workers": 5})
    for slots, workers in (({}, 1), ({pool: 4}, 4), ({pool: 4, desk.ollama.url: 2}, 2), ({pool: 9}, 5)):
        desk.policy(pools={pool: [desk.ollama.url]}, slots=slots)
        assert workers_for(plan_file(desk.store, local_person(desk.store), spec)) == workers
