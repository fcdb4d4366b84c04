"""A run's life: submitted, cleared, carried out, published. Resuming is carrying out again.

Nothing of a search's state is stored. It is replayed from the stored tallies, which gives the same tree.
"""

import secrets
from collections.abc import Callable
from datetime import UTC, datetime

from appliance.dispatch.dispatcher import Dispatcher
from appliance.evalsets import catalog
from appliance.governance import approvals, audit
from appliance.governance.policy import check_run, require_role, site_policy
from appliance.runs.execute.journal import GROWING_TREE, Cancelled, Journal, Watcher, withdrawal
from appliance.runs.execute.measuring import Measurer
from appliance.runs.execute.modes import find
from appliance.runs.plan import hooks
from appliance.runs.plan.allowlist import check_plan
from appliance.runs.plan.budget import budgeted
from appliance.runs.plan.planning import checked
from appliance.runs.plan.sent_settings import reloads
from appliance.runs.publish.results import results_of
from appliance.runs.records import claimed, set_supervised, summary
from appliance.runs.repeating import repeated
from appliance.schema.approval import Approval
from appliance.schema.errors import ApplianceError, BadInput, explained
from appliance.schema.person import Person
from appliance.schema.plan import Plan
from appliance.schema.results import Results
from appliance.schema.run import Run, Summary
from appliance.store import memo_rows, run_files, run_rows
from appliance.store.store import Store

_ABORT_SECONDS = 10

Passing = Callable[[Exception], bool]
"""Whether an error says nothing about the run, which should then stay marked as running."""


class Suspended(Exception):
    """The run has stopped for now, and is still marked as running."""


def submit(store: Store, person: Person, plan: Plan) -> Run:
    """Record a run. If the same one is waiting for approval, that is returned in its place."""
    for waiting in run_rows.latest(store, status="awaiting_approval"):
        if waiting.submitter == person.name and waiting.plan == plan:
            return _cleared(store, person, waiting)
    now = datetime.now(UTC)
    wanted = plan.spec.run_id or f"{now:%Y%m%d-%H%M%S}-{secrets.token_hex(2)}"
    run_id = run_rows.create(store, wanted, person.name, now, plan)
    audit.record(store, person, "run.submit", sets=plan.refs, run=run_id, subject=plan.subject())
    return _cleared(store, person, run_rows.find(store, run_id))


def reopen(store: Store, person: Person, run_id: str) -> Run:
    """Make a stopped run ready to go on, under the policy, bundles and models as they are now."""
    with audit.refusals(store, person):
        require_role(person, "viewer", "see runs")
    run = run_rows.find(store, run_id)
    if run.status == "completed":
        return run
    with audit.refusals(store, person, run.plan.refs), claimed(store, run.id) as free:
        require_role(person, "operator", "resume a run")
        if not free:
            raise _busy(run)
        check_plan(store, person, run.plan)
        plan = checked(store, run.plan)
        if run.progress.done and _models(plan) != _models(run.plan):
            raise BadInput(
                f"A model's digest or Ollama's version has changed since {run.id} began. Run the spec again."
            )
        # Once begun, a search keeps its budget, or the replay would take another path.
        plan = plan if run.progress.done else budgeted(plan)
        run_rows.update(store, run.id, plan=plan)
        if person.remote:
            # The entries that follow name the submitter, on whose behalf the server works.
            audit.record(store, person, "run.resume", sets=plan.refs, run=run.id)
        return _cleared(store, person, run_rows.find(store, run.id))


def carry_out(store: Store, dispatcher: Dispatcher, person: Person, run_id: str, watcher: Watcher) -> Summary:
    """Take a cleared run to its end. A failure or a cancellation is recorded, and shows in the summary."""
    with claimed(store, run_id) as free:
        run = run_rows.find(store, run_id)
        if not free:
            raise _busy(run)
        if run.status == "running":
            _recorded(store, dispatcher, person, run, watcher, lambda error: False)
        return summary(store, run_rows.find(store, run_id))


def take_up(store: Store, dispatcher: Dispatcher, run_id: str, watcher: Watcher, passing: Passing) -> None:
    """`carry_out` for a server, which may come to a run long after it was cleared. Raises `Suspended`."""
    with claimed(store, run_id) as free:
        run = run_rows.find(store, run_id)
        if not free or run.status != "running":
            return
        set_supervised(store, run.id, True)
        if run_rows.cancel_asked(store, run.id):
            run_rows.update(store, run.id, status="cancelled")
            return
        person, plan = Person(name=run.submitter, roles=frozenset({"viewer"}), token="server"), run.plan
        with audit.refusals(store, person, plan.refs):
            corpora = list(plan.corpora.values())
            check_run(site_policy(store), plan.spec, plan.evalsets, corpora, (), datetime.now(UTC))
            check_plan(store, person, plan)
            hooks.check(store, plan)
            approval = approvals.clearance(store, person, run)
        run_rows.update(store, run.id, **_standing(approval))
        if (run := run_rows.find(store, run_id)).status == "running":
            _recorded(store, dispatcher, person, run, watcher, passing)


def _cleared(store: Store, person: Person, run: Run) -> Run:
    approval = approvals.clearance(store, person, run)
    set_supervised(store, run.id, person.remote)
    run_rows.update(store, run.id, cancel=False, error=None, **_standing(approval))
    return run_rows.find(store, run.id)


def _standing(approval: Approval | None) -> dict[str, object]:
    status = "awaiting_approval" if approval and approval.status != "approved" else "running"
    return {"status": status, "approval_id": approval and approval.id}


def _recorded(
    store: Store, dispatcher: Dispatcher, person: Person, run: Run, watcher: Watcher, passing: Passing
) -> None:
    with catalog.using(store.bundles, run.plan.bundles):
        try:
            _to_its_end(store, dispatcher, person, run, watcher, passing)
        finally:
            if withdrawal(store, run.plan):
                dispatcher.await_aborted(_ABORT_SECONDS)


def _to_its_end(
    store: Store, dispatcher: Dispatcher, person: Person, run: Run, watcher: Watcher, passing: Passing
) -> None:
    journal = Journal(store, run, watcher)
    ending: dict[str, object] = {"status": "failed", "error": "The run hit a fault in the appliance."}
    try:
        approval = approvals.shown(store, person, run.approval_id) if run.approval_id else None
        audit.record(store, person, "items.read", sets=run.plan.refs, run=run.id, approval=run.approval_id)
        if run_files.is_sealed(store, run.id):
            from appliance.runs.publish.publishing import published

            results = published(store, run)
        else:
            results = _carried_out(store, dispatcher, run, journal, approval)
        memo_rows.forget(store, GROWING_TREE + run.id)
        ending = {"status": "completed", "results": results}
    except (Cancelled, KeyboardInterrupt):
        ending = {"status": "cancelled", "error": withdrawal(store, run.plan)}
        journal.log("Cancelled.")
    except Exception as error:
        if why := withdrawal(store, run.plan):
            ending = {"status": "cancelled", "error": why}
        elif passing(error):
            ending = {}
            raise Suspended from error
        elif isinstance(error, ApplianceError | OSError):
            ending["error"] = explained(error)
            journal.fail(explained(error))
        else:
            raise
    finally:
        run_rows.update(store, run.id, progress=journal.progress(), **ending)


def _carried_out(
    store: Store, dispatcher: Dispatcher, run: Run, journal: Journal, approval: Approval | None
) -> Results:
    journal.log(f"Run {run.id}, mode {run.plan.spec.mode}, on {', '.join(run.plan.refs)}.")
    for warning in reloads(store, run.plan):
        journal.warn(warning)
        journal.notice(warning)
    if run.plan.original:
        finding, measurer = repeated(store, dispatcher, run, journal)
    else:
        measurer = Measurer(store, dispatcher, run, journal)
        finding = find(store, run, measurer, journal)
    journal.enter("report")
    # It loads matplotlib, which neither a client nor a run that waits for approval needs.
    from appliance.runs.publish.publishing import publish

    results = results_of(store, run, finding, measurer, journal, approval)
    return publish(store, run, results, finding, measurer, journal, approval)


def _models(plan: Plan) -> dict[str, tuple[str, str]]:
    return {uri: (pin.digest, pin.ollama_version) for uri, pin in plan.pins.items()}


def _busy(run: Run) -> BadInput:
    return BadInput(f"{run.id} is running. Follow it with `appliance runs watch {run.id}`.")
