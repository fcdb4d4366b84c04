"""Importing for a browser, which cannot build a bundle: it uploads the file, and a worker builds one."""

import hashlib
import json
import queue
import secrets
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, get_args

from pydantic import Field, StringConstraints

from appliance.dispatch.lane import Lane
from appliance.dispatch.placement import Work
from appliance.evalsets import catalog, keys, names
from appliance.evalsets.readers.source import MAX_BYTES
from appliance.evalsets.request import Layout, Request, Settings
from appliance.governance import audit, retention
from appliance.governance.grants import GRANT_SECONDS
from appliance.registry import datasets, registering
from appliance.registry.datasets import ImportResult
from appliance.schema import documents
from appliance.schema.base import Frozen, digest
from appliance.schema.errors import ApplianceError, BadInput
from appliance.schema.failure import Failure
from appliance.schema.job import ImportJob, ImportOutput, JobId
from appliance.schema.manifest import Manifest
from appliance.schema.person import Person
from appliance.store.locations import CLIENT_GRANT_SECONDS
from appliance.store.objects import UPLOADS, Slot, index_upload_key, upload_key
from appliance.store.store import Store
from appliance.worker.importing import Built

if TYPE_CHECKING:
    from appliance.dispatch.dispatcher import Dispatcher

_PLACE = "import"
"""In the dispatcher it stands where an endpoint would, so imports take turns."""
_MAX_OUTCOME = 4 * documents.MAX_BYTES


class Upload(Frozen):
    file_name: Annotated[str, StringConstraints(pattern=r"^[^/\x00]*[^/\x00.][^/\x00]*$", max_length=200)]
    kind: Literal["evalset", "corpus"] = "evalset"
    layout: Layout
    settings: Settings


class Opened(Frozen):
    upload_id: str
    slot: Slot
    key: str = Field(repr=False)
    """To encrypt the file under, in hex. It is destroyed when the import ends."""


def open_upload(store: Store, person: Person, upload: Upload, size: Annotated[int, Field(ge=0)]) -> Opened:
    """Where to put a file of `size` bytes, once it is encrypted, for a worker to import."""
    _check(store, person, upload.settings)
    if not 0 < size <= MAX_BYTES:
        fault = f"is larger than {MAX_BYTES // 2**20} MiB, the limit" if size else "is empty"
        raise BadInput(f"{upload.file_name} {fault}. Choose another file.")
    retention.sweep_uploads(store, datetime.now(UTC))
    upload_id = secrets.token_hex(12)
    slot = store.objects.file_grant(raw_key(person, upload_id), size + keys.OVERHEAD, CLIENT_GRANT_SECONDS)
    return Opened(
        upload_id=upload_id, slot=slot, key=keys.make(store.bundles, _key_name(person, upload_id)).hex()
    )


def try_upload(
    store: Store, person: Person, dispatcher: "Dispatcher", upload_id: JobId, upload: Upload
) -> Built:
    """An uploaded file's columns, and what an import would make of it. The upload is then deleted."""
    with _arrived(store, person, upload_id, upload) as one_off:
        keyed = {"key": one_off.hex(), "index_key": one_off.hex(), "bundle_key": one_off.hex()}
        built = _built(store, person, dispatcher, upload_id, one_off, keyed, ("outcome",), upload)
    return built.model_copy(update={"manifest": built.manifest and names.opened(built.manifest, one_off)})


def import_upload(
    store: Store, person: Person, dispatcher: "Dispatcher", upload_id: JobId, upload: Upload
) -> ImportResult:
    """Have a worker import an uploaded file, and wait for it. The upload is deleted whatever the outcome."""
    prefix, settings = _prefix(person, upload_id), upload.settings
    with _arrived(store, person, upload_id, upload) as one_off:
        secret = (
            None
            if settings.public
            else registering.bundle_key(store, person, settings.name, settings.version)
        )
        keyed = {
            "key": registering.set_key(store, person, settings.name),
            "index_key": catalog.site_key(store.bundles).hex(),
            "bundle_key": secret,
        }
        built = _built(store, person, dispatcher, upload_id, one_off, keyed, get_args(ImportOutput), upload)
        if not (built.manifest and built.sha256 and built.findings):
            raise BadInput(built.problem or "The worker gave no reason for refusing the file.")
        if not _as_asked(built.manifest, upload):
            raise ApplianceError(f"The import failed: {Failure.BAD_RESULT.advice}.")
        # The digest becomes part of a key, so it is checked before anything is moved.
        if registering.upload_slot(store, person, built.manifest, built.sha256, 1) and (
            secret or settings.public
        ):
            store.objects.move(f"{prefix}bundle", upload_key(built.manifest, built.sha256))
            store.objects.move(f"{prefix}index", index_upload_key(built.manifest))
        done = registering.register(store, person, built.manifest, built.sha256)
        return datasets.outcome(settings, done.manifest, done.created, built.findings)


@contextmanager
def _arrived(store: Store, person: Person, upload_id: str, upload: Upload) -> Iterator[bytes]:
    """The upload's key. Both go when the block ends."""
    prefix = _prefix(person, upload_id)
    try:
        _check(store, person, upload.settings)
        one_off = keys.get(store.bundles, _key_name(person, upload_id))
        if not one_off or raw_key(person, upload_id) not in store.objects.listing(prefix):
            raise BadInput(f"{upload.file_name} has not arrived, or was imported already. Upload it again.")
        yield one_off
    finally:
        keys.forget(store.bundles, _key_name(person, upload_id))
        store.objects.delete(prefix)


def raw_key(person: Person, upload_id: str) -> str:
    return f"{_prefix(person, upload_id)}raw"


def _prefix(person: Person, upload_id: str) -> str:
    """No bundle's name starts with a dash, and nobody can import what someone else has uploaded."""
    return f"{UPLOADS}-{digest([person.name, upload_id])[:32]}/"


def _key_name(person: Person, upload_id: str) -> str:
    return f"{retention.UPLOAD_KEYS}/{digest([person.name, upload_id])[:32]}"


def _check(store: Store, person: Person, settings: Settings) -> None:
    with audit.refusals(store, person, [f"{settings.name}/{settings.version}"]):
        registering.check_settings(person, settings)


def _built(
    store: Store,
    person: Person,
    dispatcher: "Dispatcher",
    upload_id: str,
    one_off: bytes,
    keyed: Mapping[str, Any],
    outputs: Sequence[ImportOutput],
    upload: Upload,
) -> Built:
    objects, prefix = store.objects, _prefix(person, upload_id)
    request = Request(
        path=Path(upload.file_name), kind=upload.kind, layout=upload.layout, settings=upload.settings
    )

    def mint(endpoint: str, allowance: int | None) -> ImportJob:
        return ImportJob(
            id=secrets.token_hex(12),
            endpoint=endpoint,
            source=objects.read_grant(raw_key(person, upload_id), GRANT_SECONDS),
            **keyed,
            upload_key=one_off.hex(),
            # A default can depend on whether a key was given.
            request=json.dumps(request.model_dump(mode="json", exclude_unset=True)),
            uploads={name: objects.write_grant(prefix + name, GRANT_SECONDS) for name in outputs},
        )

    stated = _outcome_digest(dispatcher, Work(_PLACE, _PLACE, (_PLACE,), 0, mint))
    with suppress(keys.Unreadable, ValueError):
        outcome = keys.decrypt(one_off, objects.get(f"{prefix}outcome", _MAX_OUTCOME) or b"")
        if hashlib.sha256(outcome).hexdigest() == stated:
            return Built.model_validate_json(outcome)
    raise ApplianceError(f"The import failed: {Failure.BAD_RESULT.advice}.")


def _outcome_digest(dispatcher: "Dispatcher", work: Work) -> str | None:
    lane = Lane(parallel=1, patience=10)
    with dispatcher.running(lane, [work]):
        while not lane.messages:
            try:
                outcome = lane.outcomes.get(timeout=0.2)
            except queue.Empty:
                if dispatcher.closing:
                    raise ApplianceError(
                        "The server is stopping. Upload the file again when it is back."
                    ) from None
                continue
            if isinstance(outcome, Exception):
                raise outcome
            if outcome.signed and not outcome.failure:
                return outcome.signed.result.files.get("outcome")
            if outcome.failure and not outcome.retrying:
                raise ApplianceError(f"The import failed: {outcome.failure.advice}.")
    raise ApplianceError(
        "No worker takes jobs now, so nothing was imported. Start one, and upload the file again."
    )


def _as_asked(manifest: Manifest, upload: Upload) -> bool:
    """A worker is not trusted with a bundle's terms."""
    settings = upload.settings
    terms = settings.governance() | {"kind": upload.kind, "harness": None}
    terms["purpose"] = settings.purpose or ("retrieval" if upload.kind == "corpus" else "evaluation_only")
    sized = settings.block_size in (None, manifest.blocks.size)
    return sized and manifest.model_dump(mode="json", include={*terms, "public_names"}) == terms
