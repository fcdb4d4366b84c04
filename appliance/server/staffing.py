"""A server's workers: what is remembered of them, listing them, and draining them."""

from functools import partial
from typing import TYPE_CHECKING

from appliance.dispatch.status import WorkerStatus
from appliance.governance import audit
from appliance.governance.policy import require_role
from appliance.schema.base import Name
from appliance.schema.errors import BadInput
from appliance.schema.person import Person
from appliance.store import drain_rows, violation_rows
from appliance.store.store import Store

if TYPE_CHECKING:
    from appliance.dispatch.dispatcher import Dispatcher
    from appliance.dispatch.workers import Workers


def dispatcher_on(store: Store, crew: "Workers") -> "Dispatcher":
    """A server's, which knows the drains and violations from before its start."""
    from appliance.dispatch.availability import Violations
    from appliance.dispatch.dispatcher import Dispatcher

    violations = Violations(violation_rows.latest(store), partial(violation_rows.add, store))
    return Dispatcher(crew, drain_rows.drained(store), violations)


def workers(store: Store, person: Person, dispatcher: "Dispatcher") -> list[WorkerStatus]:
    """The workers that have announced themselves since the server started, and those that are drained."""
    with audit.refusals(store, person):
        require_role(person, "viewer", "list the workers")
    return dispatcher.workers()


def drain(
    store: Store, person: Person, dispatcher: "Dispatcher", name: Name, undo: bool = False
) -> WorkerStatus:
    """Give a worker no new job until this is undone, across restarts of the worker and of the server."""
    with audit.refusals(store, person):
        require_role(person, "admin", "drain a worker")
    known = [status.name for status in dispatcher.workers()]
    if name not in known:
        others = f"There are {', '.join(known)}." if known else "None has announced itself."
        raise BadInput(f'There is no worker "{name}". {others}')
    audit.record(store, person, "worker.undrain" if undo else "worker.drain", worker=name)
    (drain_rows.remove if undo else drain_rows.add)(store, name)
    dispatcher.drain(name, undo)
    gone = WorkerStatus(name=name, state="lost")
    return next((status for status in dispatcher.workers() if status.name == name), gone)
