"""MLflow's client, with short timeouts and writes that can be repeated."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from appliance.schema.errors import ApplianceError
from appliance.system.extras import cluster_module

EXPERIMENT = "appliance"

_MAX_VALUE = 500
_BATCH = 100
_IDENTITY, _PLACE = "appliance.identity", "appliance.place"

# The client takes its settings from the environment alone. Left to itself it retries for minutes.
_DEFAULTS = {"MLFLOW_HTTP_REQUEST_TIMEOUT": "10", "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0"}
_FIXED = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_ENABLE_ASYNC_LOGGING": "false",
}


class TrackerAway(ApplianceError):
    """MLflow does not answer, or fails."""


class Record(NamedTuple):
    """One MLflow run. Values that are None are left out."""

    name: str
    params: Mapping[str, str]
    metrics: Mapping[str, float | None]
    tags: Mapping[str, str | None]


class Tracker:
    def __init__(self, uri: str) -> None:
        os.environ.update({name: os.environ.get(name, value) for name, value in _DEFAULTS.items()} | _FIXED)
        self._uri = uri
        self._mlflow = cluster_module("mlflow", "MLFLOW_TRACKING_URI")
        with self._explained():
            self._client = self._mlflow.MlflowClient(uri)

    def write(
        self, identity: str, span: tuple[datetime, datetime], parent: Record, children: Sequence[Record]
    ) -> str:
        """The id of the parent, which is left unfinished. Runs from an earlier call are used again."""
        start, end = map(_milliseconds, span)
        with self._explained():
            found = self._client.get_experiment_by_name(EXPERIMENT)
            experiment = found.experiment_id if found else self._client.create_experiment(EXPERIMENT)
            earlier = {run.data.tags.get(_PLACE): run.info for run in self._search(experiment, identity)}
            ids: list[str] = []
            for place, record in enumerate((parent, *children)):
                tags = {name: value[:_MAX_VALUE] for name, value in record.tags.items() if value is not None}
                tags |= {_IDENTITY: identity, _PLACE: str(place)}
                tags |= {"mlflow.parentRunId": ids[0]} if place else {}
                run = (
                    earlier.get(str(place))
                    or self._client.create_run(experiment, start, tags, record.name).info
                )
                ids.append(run.run_id)
                if run.status != "FINISHED":
                    self._log(run.run_id, record, end)
                    if place:
                        self._client.set_terminated(run.run_id, end_time=end)
        return ids[0]

    def attach(self, tracked_id: str, path: Path, name: Path) -> None:
        with self._explained():
            self._artifacts(tracked_id).log_artifact(str(path), "/".join(name.parts[:-1]) or None)

    def detach(self, tracked_id: str, name: str) -> None:
        with self._explained():
            artifacts = self._artifacts(tracked_id)
            if any(file.path == name for file in artifacts.list_artifacts()):
                artifacts.delete_artifacts(name)

    def holds(self, tracked_id: str) -> bool:
        with self._explained():
            try:
                self._client.get_run(tracked_id)
            except self._mlflow.MlflowException as error:
                if error.error_code == "RESOURCE_DOES_NOT_EXIST":
                    return False
                raise
        return True

    def finish(self, tracked_id: str, end: datetime) -> None:
        with self._explained():
            self._client.set_terminated(tracked_id, end_time=_milliseconds(end))

    def _search(self, experiment: str, identity: str) -> Iterator[Any]:
        token, wanted = None, f"tags.`{_IDENTITY}` = '{identity}'"
        while True:
            page = self._client.search_runs([experiment], wanted, page_token=token)
            yield from page
            if not (token := page.token):
                return

    def _log(self, tracked_id: str, record: Record, at: int) -> None:
        # With a fixed time and step, a metric that is logged twice is stored once.
        kinds = self._mlflow.entities
        metrics = [kinds.Metric(_key(k), float(v), at, 0) for k, v in record.metrics.items() if v is not None]
        params = [kinds.Param(_key(name), value[:_MAX_VALUE]) for name, value in record.params.items()]
        for start in range(0, max(len(metrics), len(params)), _BATCH):
            part = slice(start, start + _BATCH)
            self._client.log_batch(tracked_id, metrics[part], params[part])

    def _artifacts(self, tracked_id: str) -> Any:
        from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

        location = self._client.get_run(tracked_id).info.artifact_uri
        # For any other kind, the client would go looking for a cloud's credentials on this host.
        if urlsplit(location).scheme not in ("mlflow-artifacts", "http", "https", "file", ""):
            raise ApplianceError(
                f"MLflow wants its files sent straight to {urlsplit(location).scheme}. "
                "Start it with --serve-artifacts and --artifacts-destination."
            )
        return get_artifact_repository(location, tracking_uri=self._uri)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except ApplianceError:
            raise
        except Exception as error:  # The client passes on the errors of whichever store is behind it.
            # Its message can hold the URI, and that a password.
            cause = getattr(error, "error_code", None) or type(error).__name__
            if cause == "INVALID_PARAMETER_VALUE":
                raise ApplianceError(
                    f'MLflow refuses a value. If the experiment "{EXPERIMENT}" was deleted, restore it.'
                ) from None
            raise TrackerAway(
                f"MLflow cannot be used ({cause}). Start it, or correct MLFLOW_TRACKING_URI."
            ) from None


def _key(name: str) -> str:
    return re.sub(r"[^\w.-]", "_", name)[:250]


def _milliseconds(moment: datetime) -> int:
    return int(moment.timestamp() * 1000)
