"""The public Python API. Each function acts on the server that APPLIANCE_URL names, or else standalone."""

from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from pydantic_core import PydanticSerializationError, to_jsonable_python

from appliance.api import running, transfers
from appliance.api.backend import call, explaining, messages
from appliance.governance import approvals
from appliance.governance.evidence import Export
from appliance.governance.verification import PackCheck, verify_pack
from appliance.registry.datasets import ImportResult
from appliance.runs import submission
from appliance.runs.publish import winner as winners
from appliance.schema.approval import Approval
from appliance.schema.documents import to_yaml
from appliance.schema.errors import ApplianceError, BadInput
from appliance.schema.errors import Refused as Refused
from appliance.schema.run import Progress, Summary

Result = Summary
"""A run, with the keys of its JSON as attributes."""

File = str | PathLike[str]
OnProgress = Callable[[Progress], object]


class Unfinished(ApplianceError):
    """A run waits for approval, has failed or was cancelled. `resume` can take it further."""

    def __init__(self, result: Result) -> None:
        run, go_on = result.run_id, f'call appliance.resume("{result.run_id}")'
        if result.status == "awaiting_approval":
            super().__init__(f"{run} waits for approval. Have {result.approval_id} approved, then {go_on}.")
        else:
            super().__init__(f"{run} is {result.status}. {result.error or f'To go on, {go_on}.'}")
        self.result = result


@explaining()
def import_evalset(
    path: File,
    *,
    name: str,
    version: str,
    input: str | Sequence[str],
    target: str | None = None,
    **options: Any,
) -> ImportResult:
    """Turn a file into an eval set. `options` are further columns, such as `group`, and a manifest's keys."""
    return transfers.import_file(
        "evalset", Path(path), options | {"name": name, "version": version, "input": input, "target": target}
    )


@explaining()
def import_corpus(path: File, *, name: str, version: str, **options: Any) -> ImportResult:
    """Import documents for retrieval, or with `input` and `target` labelled examples."""
    return transfers.import_file("corpus", Path(path), options | {"name": name, "version": version})


@explaining()
def run(
    spec: Mapping[str, Any] | File,
    *,
    patch: File | None = None,
    fresh: bool = False,
    approve: str | None = None,
    on_progress: OnProgress | None = None,
) -> Result:
    """Carry out a spec, given as a mapping or a path. Raises `Unfinished` unless the run completes."""
    try:
        source = to_yaml(to_jsonable_python(dict(spec))) if isinstance(spec, Mapping) else Path(spec)
    except PydanticSerializationError as error:
        raise BadInput(f"The spec can hold only text, numbers, lists and mappings. {error}.") from None
    watcher, diff = _watcher(on_progress), Path(patch) if patch else None
    return _completed(running.run_spec(source, watcher, diff, fresh, approve=approve))


def compare(
    evalset: str,
    models: Sequence[str],
    *,
    judge: str | None = None,
    approve: str | None = None,
    on_progress: OnProgress | None = None,
) -> Result:
    """Run every model on the same items. The first is the baseline, and `models` has a row for each."""
    listed = [models] if isinstance(models, str) else models
    return run(running.comparison(evalset, listed, judge), approve=approve, on_progress=on_progress)


@explaining()
def resume(run_id: str, *, on_progress: OnProgress | None = None) -> Result:
    """Go on with a run that was approved or has stopped. A completed one is returned as it is."""
    return _completed(
        running.see_through(lambda: call(submission.resume, run_id=run_id), _watcher(on_progress))
    )


@explaining()
def approve(approval_id: str, reason: str) -> Approval:
    """Approve a run that waits. The site's policy says whether that may be your own."""
    return call(approvals.approve, approval_id=approval_id, reason=reason)


@explaining()
def winner(run_id: str, *, modelfile: bool = False) -> winners.Winner:
    """A run's winner as a spec or a Modelfile. `notices` names what its `text` cannot carry."""
    return winners.winner(call, run_id, modelfile)


@explaining()
def export_evidence(run_id: str, path: File) -> Export:
    """Write a completed run's signed evidence as a zip file. `public_key` is the file that checks it."""
    return transfers.export_evidence(run_id, Path(path))


@explaining()
def verify(path: File, *, key: File) -> PackCheck:
    """Check an evidence pack offline, and work its verdict out again. Raises unless all of it holds."""
    check = verify_pack(Path(path), Path(key))
    if not check.ok:
        raise ApplianceError(
            " ".join([f"{path} fails verification.", *(one.message for one in check.faults)])
        )
    return check


def _watcher(on_progress: OnProgress | None) -> Callable[[Progress | str], None]:
    def watch(news: Progress | str) -> None:
        if isinstance(news, str):
            messages.info(news)
        elif on_progress:
            on_progress(news)

    return watch


def _completed(result: Result) -> Result:
    if result.status != "completed":
        raise Unfinished(result)
    return result
