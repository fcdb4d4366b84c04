"""`route serve`: a trained router, opened for requests for as long as its data and the policy allow."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import UTC, datetime

from appliance.governance import audit
from appliance.governance.policy import check_reader, site_policy
from appliance.routing import checkpoints
from appliance.routing.model.router import Router
from appliance.routing.permit import check_standing, cleared
from appliance.routing.schema.router import SavedRouter
from appliance.routing.setup import Setup
from appliance.routing.worker.live import Live, warm_up
from appliance.routing.worker.workload import no_text
from appliance.schema.errors import ApplianceError
from appliance.schema.failure import Failed, Failure
from appliance.schema.person import Person
from appliance.store.store import Store

_ENDPOINT_SECONDS = 5
RECHECK_SECONDS = 5.0


@dataclass(frozen=True)
class Service:
    checkpoint: SavedRouter
    live: Live
    revoked: "asyncio.Task[None]"
    """Ends, with an `ApplianceError` that says why, when the router may no longer be served."""


@asynccontextmanager
async def service(store: Store, person: Person, router: str) -> AsyncIterator[Service]:
    checkpoint = checkpoints.find(store, router)
    setup = checkpoints.reopened(store, person, checkpoint)
    plan = setup.plan
    # It reads no item of its own set. But a reply can quote the examples, to whoever may ask.
    with audit.refusals(store, person, plan.refs):
        for corpus in plan.corpora.values():
            check_reader(site_policy(store), person, corpus, "serve its examples", datetime.now(UTC))
    exposed = plan.model_copy(
        update={"evalsets": {}, "spec_text": f"# appliance route serve\n{plan.spec_text}"}
    )
    with cleared(store, person, exposed, checkpoint.name, "serve") as (approval_id, _):
        facts = {"router": checkpoint.name, "version": checkpoint.version, "approval": approval_id}
        audit.record(store, person, "route.serve", sets=plan.refs, **facts)
    with no_text():
        workload = setup.workload()
        async with setup.client() as client:
            await warm_up(workload, client, setup.embedder, checkpoint.menu)
            live = Live(workload, client, setup.embedder, checkpoint.menu, Router.of(checkpoint, False, 0))
            await live.note_memory()
            revoked = asyncio.create_task(_recheck(person, setup, approval_id, live))
            try:
                yield Service(checkpoint, live, revoked)
            finally:
                revoked.cancel()


async def _recheck(person: Person, setup: Setup, approval_id: str | None, live: Live) -> None:
    while True:
        await asyncio.sleep(RECHECK_SECONDS)
        await asyncio.to_thread(check_standing, setup.store, person, setup.plan, "evaluation", approval_id)
        try:
            # An endpoint that hangs must not hold up the check above.
            async with asyncio.timeout(_ENDPOINT_SECONDS):
                await asyncio.gather(live.note_memory(), asyncio.to_thread(setup.confirm_models))
        except TimeoutError:
            pass
        except Failed as error:
            # An Ollama that is down may come back, and each request says so meanwhile.
            if error.failure is Failure.MODEL_CHANGED:
                raise ApplianceError(
                    "A model's digest or Ollama's version has changed, so the router stops. Start it again."
                ) from None
