"""What a webhook is told. An event holds ids, states and dates: no item, prompt, reason or error message."""

from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from functools import partial
from typing import Literal

from appliance.registry import datasets
from appliance.schema.base import Frozen
from appliance.schema.person import Person
from appliance.store import approval_rows, memo_rows, run_rows
from appliance.store.store import Store

EXPIRY_DAYS = 14

_TOLD, _BEGUN = "announced/", "announcing"
_ENDINGS = ("completed", "failed", "cancelled")
_SERVER = Person(name="(server)", roles=frozenset({"viewer"}))


class Event(Frozen):
    format: Literal[1] = 1
    event: Literal["approval.pending", "run.finished", "bundle.expiring", "doctor.failed"]
    text: str
    page: str
    """Its page in the console, as a path."""
    facts: dict[str, str | None]


def announce(store: Store, now: datetime, send: Callable[[str, Event], None]) -> None:
    """Send each event that has not been sent, with its id. One for which `send` raises comes again."""
    due, told = dict(_due(store, now)), memo_rows.under(store, _TOLD)
    if memo_rows.recall(store, _BEGUN) is None:
        # Runs that ended before there was a webhook are no news.
        for key in (key for key in due if key.startswith("run/")):
            memo_rows.remember(store, _TOLD + key, "")
            told[key] = ""
        memo_rows.remember(store, _BEGUN, now.isoformat())
    # A run that was resumed can fail a second time.
    for key in told.keys() - due.keys():
        memo_rows.forget(store, _TOLD + key)
    for key, event in due.items():
        if key not in told:
            send(key, event())
            memo_rows.remember(store, _TOLD + key, "")


def _due(store: Store, now: datetime) -> Iterator[tuple[str, Callable[[], Event]]]:
    for asked in reversed(approval_rows.latest(store)):
        if asked.status == "pending":
            what = "carries a patch and waits" if asked.patch else "waits"
            yield (
                f"approval/{asked.id}",
                partial(
                    Event,
                    event="approval.pending",
                    text=f"Run {asked.run_id}, from {asked.submitter}, {what} for approval.",
                    page=f"/console/approvals/{asked.id}",
                    facts={"approval_id": asked.id, "run_id": asked.run_id, "submitter": asked.submitter},
                ),
            )
    for status in _ENDINGS:
        for run_id in run_rows.ids(store, status):
            yield f"run/{run_id}/{status}", partial(_finished, store, run_id, status)
    for entry in (
        *datasets.list_bundles(store, _SERVER, "evalset"),
        *datasets.list_bundles(store, _SERVER, "corpus"),
    ):
        if entry.status == "ready" and (end := entry.expires_at) and end - now <= timedelta(days=EXPIRY_DAYS):
            ref = f"{entry.name}/{entry.version}"
            yield (
                f"bundle/{ref}/{end:%Y-%m-%d}",
                partial(
                    Event,
                    event="bundle.expiring",
                    text=f"{ref} expires on {end:%Y-%m-%d}. No run can use it after that.",
                    page=f"/console/sets/{ref}",
                    facts={"bundle": ref, "expires_at": end.isoformat()},
                ),
            )


def _finished(store: Store, run_id: str, status: str) -> Event:
    run = run_rows.find(store, run_id)
    verdict = run.results.verdict if run.results else None
    said = f" Verdict: {verdict}." if verdict else ""
    if run.results and (repeated := run.results.replication) and repeated.holds is not None:
        said = f" The result of {repeated.of} {'holds' if repeated.holds else 'does not hold'}."
    if run.results and run.results.nothing_graded:
        said = " No verdict: no reply could be graded."
    if run.results and any(gate.status == "failed" for gate in run.results.gates):
        said += " A must-not-fail gate failed."
    ended = "was cancelled" if status == "cancelled" else status
    return Event(
        event="run.finished",
        text=f"Run {run.id}, from {run.submitter}, {ended}.{said}",
        page=f"/console/runs/{run.id}",
        facts={"run_id": run.id, "status": status, "verdict": verdict, "submitter": run.submitter},
    )
