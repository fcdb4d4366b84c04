"""A spec's one way: it is read and submitted, and its run is carried out here or followed on a server."""

import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from appliance.api.backend import call, opened, server_url
from appliance.schema.errors import ApplianceError, BadInput

if TYPE_CHECKING:
    from appliance.runs.execute.journal import Watcher
    from appliance.runs.submission import Submission
    from appliance.schema.run import Summary

_POLL_SECONDS = 0.5


def submission_of(
    spec: Path | str, patch: Path | None = None, fresh: bool = False, approve: str | None = None
) -> "Submission":
    """From a spec's file or its text. The public benchmarks that it needs are pulled here."""
    from appliance.api.transfers import pull
    from appliance.governance.patches import patch_text
    from appliance.registry.pull import pull_missing
    from appliance.runs.submission import Submission
    from appliance.schema import documents
    from appliance.schema.spec import Spec
    from appliance.system.files import read_limited
    from appliance.system.texts import with_files

    if isinstance(spec, Path):
        raw, name, folder = read_limited(spec, documents.MAX_BYTES), _label(spec), spec.parent
    else:
        raw, name, folder = spec.encode(errors="replace"), "The spec", Path()
    # The spec that is stored and approved holds its prompts, wherever they came from.
    if (
        b"file" in raw
        and (whole := with_files(written := documents.parse_mapping(raw, name), folder)) != written
    ):
        raw = documents.to_yaml(whole).encode()
    parsed = documents.parse(Spec, raw, name)
    return Submission(
        spec=documents.decode(raw, name),
        spec_name=name,
        patch=patch_text(patch) if patch else None,
        patch_name=_label(patch) if patch else "",
        fresh=fresh,
        approve=approve and approve.encode(errors="replace").decode(),
        pulled=pull_missing(call, pull, parsed, folder),
    )


def run_spec(
    spec: Path | str,
    watcher: "Watcher",
    patch: Path | None = None,
    fresh: bool = False,
    detach: bool = False,
    approve: str | None = None,
) -> "Summary":
    def begin() -> "Summary":
        from appliance.runs.submission import submit

        return call(submit, submission=submission_of(spec, patch, fresh, approve))

    return see_through(begin, watcher, detach)


def comparison(evalset: str, models: Sequence[str], judge: str | None = None) -> dict[str, object]:
    """The spec that `compare` is short for. A model with no address is where the first one is."""
    name, _, version = evalset.partition("/")
    benchmark = {"id": name} | ({"dataset_version": version} if version else {})
    return {"mode": "compare", "models": list(models), "benchmarks": [benchmark]} | (
        {"judge": judge} if judge else {}
    )


def see_through(begin: "Callable[[], Summary]", watcher: "Watcher", detach: bool = False) -> "Summary":
    """Begin a run, and return when it stops or waits for approval. Ctrl-C cancels it."""
    return (_on_the_server if server_url() else _here)(begin, watcher, detach)


def follow(run_id: str, watcher: "Watcher", seen: bool = False) -> "Summary":
    """Wait for a run to stop. Once it has been `seen`, no outage or restart of the server ends the wait."""
    from appliance.runs import records
    from appliance.web.problem import Unavailable

    ask = partial(call, records.news) if server_url() else partial(records.news, *opened())
    position, waiting = None, False
    while True:
        try:
            news = ask(run_id=run_id, after=position)
        except Unavailable as outage:
            if not seen and not outage.answered:
                raise
            if not waiting:
                watcher(f"{outage}\nStill waiting for {run_id}.")
            waiting = True
        else:
            position, seen, waiting = news.position, True, False
            for warning in news.warnings:
                watcher(warning)
            if news.summary.status != "running":
                return news.summary
            watcher(news.summary.progress)
        time.sleep(_POLL_SECONDS)


def _here(begin: "Callable[[], Summary]", watcher: "Watcher", detach: bool) -> "Summary":
    from appliance.runs import standalone

    # The worker starts first, so that it loads while the spec is checked.
    with standalone.local_dispatcher() as dispatcher:
        from appliance.runs import lifecycle, records

        begun = begin()
        if begun.status == "awaiting_approval":
            return begun
        store, person = opened()
        if detach and begun.status == "running":
            standalone.detach(store, begun.run_id)
            return records.show(store, person, begun.run_id)
        summary = lifecycle.carry_out(store, dispatcher, person, begun.run_id, watcher)
    if store.tracking_uri and summary.status == "completed":
        from appliance.runs.publish.tracking import track_pending

        # The run is complete, and what is not tracked now is tracked after the next one.
        try:
            track_pending(store)
        except (Exception, KeyboardInterrupt) as error:
            watcher(f"Tracking in MLflow is delayed until the next run ({type(error).__name__}).")
    return summary


def _on_the_server(begin: "Callable[[], Summary]", watcher: "Watcher", detach: bool) -> "Summary":
    from appliance.runs import records
    from appliance.web.problem import Unavailable

    begun = None
    try:
        with _first_interrupt_waits():
            begun = begin()
        return begun if detach or begun.status != "running" else follow(begun.run_id, watcher, seen=True)
    except KeyboardInterrupt:
        if begun is None:
            raise
    watcher(f"Cancelling {begun.run_id}.")
    try:
        return call(records.cancel, run_id=begun.run_id)
    except Unavailable as outage:
        raise ApplianceError(
            f"{outage}\nThe run is not cancelled. Stop it later with `appliance runs cancel {begun.run_id}`."
        ) from None
    except BadInput:
        if (ended := call(records.show, run_id=begun.run_id)).status == "completed":
            return ended
        raise


@contextmanager
def _first_interrupt_waits() -> Iterator[None]:
    """A run whose id is not known yet cannot be cancelled. A second signal ends the wait."""
    caught: list[int] = []

    def note(number: int, _: object) -> None:
        if caught:
            raise KeyboardInterrupt
        caught.append(number)

    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    before = {number: signal.signal(number, note) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
    if caught:
        signal.raise_signal(caught[0])


def _label(path: Path) -> str:
    return str(path).encode(errors="replace").decode()
