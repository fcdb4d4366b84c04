"""A run's progress and summary on the terminal."""

import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, NoReturn

import typer

from appliance.api.backend import server_url
from appliance.cli.output import say, show, show_json, show_table

if TYPE_CHECKING:
    from appliance.schema.run import Progress, Summary

_LINE_EVERY_SECONDS = 10
_BAR = 24
_EXIT = {"completed": 0, "running": 0, "failed": 1, "cancelled": 1, "awaiting_approval": 3}


@contextmanager
def watcher() -> Iterator[Callable[["Progress | str"], None]]:
    """One line that is redrawn on a terminal. In a log, a new line for each stage and now and then."""
    # Whoever stops the command stops its run, as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    redraw = sys.stderr.isatty()
    last = ("", 0.0)

    def clear() -> None:
        if redraw:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)

    def watch(news: "Progress | str") -> None:
        nonlocal last
        clear()
        if isinstance(news, str):
            say(news)
        elif redraw:
            filled = min(_BAR, _BAR * news.done // max(news.planned, 1))
            print(f"{'█' * filled}{'░' * (_BAR - filled)} {_line(news)}", end="", file=sys.stderr, flush=True)
        elif news.stage != last[0] or time.monotonic() - last[1] >= _LINE_EVERY_SECONDS:
            last = (news.stage, time.monotonic())
            say(_line(news))

    try:
        yield watch
    finally:
        clear()


def present(summary: "Summary", as_json: bool) -> None:
    for notice in summary.notices:
        say(f"Note: {notice}")
    run_id = summary.run_id
    if summary.status == "awaiting_approval":
        say(
            f"{run_id} waits for approval. No item has been read.\n"
            f"  See what it asks:  appliance approvals show {summary.approval_id}\n"
            f"  Approve it:        appliance approvals approve {summary.approval_id} --reason TEXT\n"
            f"  Then go on:        appliance runs resume {run_id}"
        )
    elif summary.status == "running":
        say(
            f"{run_id} is running: {_line(summary.progress)}. Follow it with `appliance runs watch {run_id}`."
        )
    elif summary.status == "cancelled":
        say(f"{run_id} is cancelled. {summary.error or f'Go on with `appliance runs resume {run_id}`.'}")
    elif summary.status == "failed":
        say(f"{run_id} failed, and gives no verdict. {summary.error}")
    if as_json:
        show_json(summary)
    elif summary.status == "completed":
        _show_result(summary)


def conclude(summary: "Summary", as_json: bool) -> NoReturn:
    """Present a run, and exit with the code that its state calls for."""
    present(summary, as_json)
    if summary.reason == "nothing_graded":
        raise typer.Exit(1)
    gate_failed = any(gate.status == "failed" for gate in summary.gates)
    raise typer.Exit(4 if gate_failed else _EXIT[summary.status])


def _show_result(summary: "Summary") -> None:
    from appliance.report import entries, judge

    show(f"{summary.headline}\n")
    if summary.models:
        table = entries.table(summary.models)
        show_table(table.titles, table.rows, "")
        show("".join(f"{line}\n" for line in (summary.standing, *entries.notes(summary.models)) if line))
    rows = [("Run", summary.run_id), *([("Verdict", summary.verdict)] if summary.verdict else [])]
    rows += [("Judge", judge.line(summary.judge))] if summary.judge else []
    errors = (
        (row.name, ", ".join(f"{code} {n:,}" for code, n in row.errors.items())) for row in summary.models
    )
    rows += [("Errors", f"{name}: {counts}") for name, counts in errors if counts]
    rows += [("Change", change) for change in summary.changes if summary.mode != "compare"]
    if repeated := summary.replication:
        for drift in (*repeated.model_changes, *repeated.environment_changes):
            rows.append(("Since", f"{drift.what}: {drift.before or 'absent'} to {drift.after or 'absent'}"))
    cached = f", and {summary.cache_hits:,} saved by the cache" if summary.cache_hits else ""
    report = f"{summary.artifacts}/report.html"
    if summary.names_withheld:
        report = f"`appliance report {summary.run_id}` writes it, with the set's confidential names"
    elif server_url():
        report = f"report.html in `appliance runs download {summary.run_id} --out DIR`"
    rows += [("Requests", f"{summary.requests:,}{cached}"), ("Report", report)]
    for title, text in rows:
        show(f"{title:<9} {text}")


def _line(progress: "Progress") -> str:
    if not progress.planned:
        return progress.stage
    line = f"{progress.stage}: {progress.done:,} of {progress.planned:,} requests"
    if progress.seconds_left is None:
        return line
    minutes, seconds = divmod(round(progress.seconds_left), 60)
    return f"{line}, about {minutes}:{seconds:02} left"
