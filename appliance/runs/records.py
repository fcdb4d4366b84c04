"""Looking at runs, and stopping them."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from filelock import FileLock, Timeout
from pydantic import Field

from appliance.evalsets import names
from appliance.governance import approvals, audit, learnt
from appliance.governance.policy import require_role
from appliance.report.entries import standing
from appliance.report.sentence import headline
from appliance.schema.errors import BadInput
from appliance.schema.person import Person
from appliance.schema.results import Results, Scorecard
from appliance.schema.run import ArmSummary, News, Run, Summary
from appliance.store import memo_rows, run_rows
from appliance.store.store import Store
from appliance.system.files import write_whole

_SUMMARY = "summary-5-"
"""Starts the key of a completed run's kept summary. A change to `Summary` needs a new number."""


@contextmanager
def claimed(store: Store, run_id: str, wait: float = 2) -> Iterator[bool]:
    """Whether this caller now has the run to itself. The system frees the claim of a process that dies."""
    lock = FileLock(store.lock_folder / "locks" / f"{run_id}.lock")
    try:
        lock.acquire(timeout=wait)
    except Timeout:
        yield False
        return
    try:
        yield True
    finally:
        lock.release()


def supervision(store: Store, run_id: str) -> Path:
    """While this file exists, a server answers for the run, and takes it up again if it stops."""
    return store.root / "locks" / f"{run_id}.supervised"


def set_supervised(store: Store, run_id: str, supervised: bool) -> None:
    if supervised:
        write_whole(supervision(store, run_id), b"")
    else:
        supervision(store, run_id).unlink(missing_ok=True)


def current(store: Store, run_id: str) -> Run:
    """The run, with a killed one shown as failed unless a server will take it up."""
    run = run_rows.find(store, run_id)
    if run.status == "running" and not supervision(store, run.id).exists():
        with claimed(store, run.id, wait=0) as free:
            # Read again: it may have ended well between the first reading and the claim.
            if free and (run := run_rows.find(store, run_id)).status == "running":
                error = f"The run was interrupted. Continue with `appliance runs resume {run.id}`."
                return run.model_copy(update={"status": "failed", "error": error})
    return run


def show(store: Store, person: Person, run_id: str) -> Summary:
    """A run's state or result."""
    require_role(person, "viewer", "see runs")
    return summary(store, current(store, run_id))


def spec_text(store: Store, person: Person, run_id: str) -> str:
    """A run's spec, as it was submitted."""
    require_role(person, "viewer", "see runs")
    return run_rows.find(store, run_id).plan.spec_text


def news(store: Store, person: Person, run_id: str, after: Annotated[int, Field(ge=0)] | None = None) -> News:
    """A run's state, with its warnings since the `position` of an earlier answer."""
    now = show(store, person, run_id)
    log = store.run_folder(now.run_id) / "stderr.log"
    lines = log.read_text(encoding="utf-8", errors="replace").split("\n")[:-1] if log.exists() else []
    said = (line.partition(" ")[2] for line in ([] if after is None else lines[after:]))
    warnings = tuple(message for message in said if message not in (now.error or ""))
    return News(summary=now, warnings=warnings, position=len(lines))


def listed(
    store: Store, person: Person, limit: Annotated[int, Field(ge=1, lt=2**31)] | None = None
) -> list[Summary]:
    """Runs, the newest first."""
    require_role(person, "viewer", "see runs")
    return [_listed(store, *found) for found in run_rows.with_memos(store, _SUMMARY, limit)]


def completed(store: Store, person: Person, run_id: str) -> tuple[Run, Results]:
    """The results are for this person to see: they have the names of the sets that still exist."""
    require_role(person, "viewer", "see runs")
    run = current(store, run_id)
    if run.status != "completed" or run.results is None:
        raise BadInput(f"{run.id} is {run.status}, so it has no results. See `appliance runs show {run.id}`.")
    return run, learnt.shown(store, run.plan.bundles, run.results)


def cancel(store: Store, person: Person, run_id: str) -> Summary:
    """Stop a run, and wait for it to do so. Its tallies are kept, and it can be resumed."""
    with audit.refusals(store, person):
        require_role(person, "operator", "cancel a run")
    run = run_rows.find(store, run_id)
    if run.status == "completed":
        raise BadInput(f"{run.id} is already completed.")
    run_rows.update(store, run.id, cancel=True)
    audit.record(store, person, "run.cancel", sets=run.plan.refs, run=run.id)
    with claimed(store, run.id, wait=30) as free:
        if free and run_rows.find(store, run.id).status != "completed":
            run_rows.update(store, run.id, status="cancelled")
    if run.approval_id:
        approvals.close_unneeded(store, person, run.approval_id)
    return summary(store, run_rows.find(store, run.id))


def summary(store: Store, run: Run) -> Summary:
    return learnt.shown(store, run.plan.bundles, _as_stored(store, run))


def _as_stored(store: Store, run: Run) -> Summary:
    known = Summary(
        run_id=run.id,
        status=run.status,
        mode=run.plan.spec.mode,
        requests=run.progress.requests,
        sets=tuple(manifest.ref for manifest in run.plan.evalsets.values()),
        replicates=run.plan.original.run_id if run.plan.original else None,
        approval_id=run.approval_id,
        artifacts=store.run_address(run.id),
        submitter=run.submitter,
        created_at=run.created_at,
        progress=run.progress,
        notices=run.plan.notices,
        error=run.error,
        names_withheld=any(manifest.sealed_names for manifest in run.plan.evalsets.values()),
    )
    if (results := run.results) is None:
        return known
    return known.model_copy(
        update={
            **{
                name: getattr(results, name)
                for name in ("verdict", "cache_hits", "changes", "gates", "replication", "judge")
            },
            "notices": (*results.cautions, *results.notices),
            "reason": results.reason,
            "baseline_stays": results.winner is None,
            "open_rivals": results.open_rivals,
            "headline": headline(results),
            "baseline": None if results.exam.by_agreement else _arm(results.baseline),
            "best": None if results.exam.by_agreement else _arm(results.best or results.baseline),
            "models": results.table,
            "standing": standing(results.table),
            "delta": results.comparison.delta if results.comparison else None,
        }
    )


def _listed(store: Store, run_id: str, kept: str | None) -> Summary:
    """A completed run never changes, so its plan and results are parsed for one listing only."""
    if kept:
        return Summary.model_validate_json(kept).model_copy(update={"artifacts": store.run_address(run_id)})
    run = current(store, run_id)
    made = _as_stored(store, run)
    if names.TOKEN.search(text := made.model_dump_json()):
        return summary(store, run)
    if made.status == "completed":
        memo_rows.remember(store, _SUMMARY + run_id, text)
    return made


def _arm(card: Scorecard) -> ArmSummary:
    return ArmSummary(model=card.model, quality=card.quality, items=card.items, errors=card.errors)
