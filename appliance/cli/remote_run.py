"""`run` through a server: send the spec as text, and follow the run from afar."""

import signal
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from appliance.cli.backend import call
from appliance.cli.output import say
from appliance.cli.progress import watcher

if TYPE_CHECKING:
    from appliance.runs.submission import Submission
    from appliance.schema.run import Summary

_POLL_SECONDS = 0.5
_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def submission_of(path: Path, patch_path: Path | None, fresh: bool) -> "Submission":
    from appliance.governance.patches import patch_text
    from appliance.registry.pull import pull_missing
    from appliance.runs.submission import Submission
    from appliance.schema import documents
    from appliance.schema.spec import Spec
    from appliance.system.files import read_limited

    raw = read_limited(path, documents.MAX_BYTES)
    spec = documents.parse(Spec, raw, str(path))
    return Submission(
        spec=documents.decode(raw),
        spec_name=_label(path),
        patch=patch_text(patch_path) if patch_path else None,
        patch_name=_label(patch_path) if patch_path else "",
        fresh=fresh,
        pulled=pull_missing(call, spec, path.parent),
    )


def see_through(begin: "Callable[[], Summary]", detach: bool) -> "Summary":
    """Begin a run and follow it. Ctrl-C or SIGTERM cancels it."""
    from appliance.runs import records
    from appliance.schema.errors import ApplianceError, BadInput
    from appliance.web.problem import Unavailable

    interrupted = False

    def note(*_: object) -> None:
        # The run's id is not known yet, so the first signal waits for it. A second one ends the wait.
        nonlocal interrupted
        interrupted = True
        _on_signals(signal.default_int_handler)

    _on_signals(note)
    begun = begin()
    try:
        _on_signals(signal.default_int_handler)
        if not interrupted:
            return begun if detach or begun.status != "running" else follow(begun.run_id, seen=True)
    except KeyboardInterrupt:
        pass
    say(f"Cancelling {begun.run_id}.")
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


def follow(run_id: str, seen: bool = False) -> "Summary":
    """Wait for a run to stop. Once it has been `seen`, no outage or restart of the server ends the wait."""
    from appliance.runs import records
    from appliance.web.problem import Unavailable

    position, waiting = None, False
    with watcher() as tell:
        while True:
            try:
                news = call(records.news, run_id=run_id, after=position)
            except Unavailable as outage:
                if not seen and not outage.answered:
                    raise
                if not waiting:
                    tell(f"{outage}\nStill waiting for {run_id}.")
                waiting = True
            else:
                position, seen, waiting = news.position, True, False
                for warning in news.warnings:
                    tell(warning)
                if news.summary.status != "running":
                    return news.summary
                tell(news.summary.progress)
            time.sleep(_POLL_SECONDS)


def _on_signals(handler: Callable[..., object]) -> None:
    for number in _SIGNALS:
        signal.signal(number, handler)


def _label(path: Path) -> str:
    return str(path).encode(errors="replace").decode()
