"""Taking workers out of the orchestrator's service, and giving them back."""

from collections.abc import Callable, Collection
from time import monotonic, sleep
from typing import TYPE_CHECKING

from appliance.dispatch.status import WorkerStatus
from appliance.server import staffing

if TYPE_CHECKING:
    from appliance.web.client import Client

_SILENCE_SECONDS = 120


def statuses(client: "Client", names: Collection[str]) -> dict[str, WorkerStatus]:
    """Those that the orchestrator has not heard of are left out."""
    return {one.name: one for one in client.call(staffing.workers) if one.name in names}


def drain(client: "Client", names: Collection[str], say: Callable[[str], None]) -> None:
    """Returns once none has a job. Each job has a deadline, so this ends."""
    for one in statuses(client, names).values():
        if not one.drained:
            client.call(staffing.drain, name=one.name)
    told = False
    while busy := [one.name for one in statuses(client, names).values() if one.state == "draining"]:
        if not told:
            say(f"Waiting for the last job of {', '.join(busy)}.")
        told = True
        sleep(1)


def await_silence(client: "Client", names: Collection[str]) -> None:
    """A deleted worker seems ready for a little longer, and would be sent a job if it were not drained."""
    deadline = monotonic() + _SILENCE_SECONDS
    while monotonic() < deadline and any(one.state == "drained" for one in statuses(client, names).values()):
        sleep(1)


def release(client: "Client", names: Collection[str]) -> None:
    for one in statuses(client, names).values():
        if one.drained:
            client.call(staffing.drain, name=one.name, undo=True)
