"""Taking in a bundle that a client built. The store's host checks all that it can without reading an item."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from typing import Annotated, Any

from pydantic import Field

from appliance.evalsets import catalog, keys, names
from appliance.evalsets.request import Settings
from appliance.governance import audit, retention
from appliance.governance.policy import require_role
from appliance.schema.base import Frozen, Name
from appliance.schema.errors import BadInput
from appliance.schema.job import Sha256
from appliance.schema.manifest import Manifest
from appliance.schema.person import Person
from appliance.store import bundle_files, memo_rows
from appliance.store.locations import CLIENT_GRANT_SECONDS
from appliance.store.objects import Slot, bundle_prefix, index_upload_key, upload_key
from appliance.store.store import Store
from appliance.tasks import metrics_of

MAX_UPLOAD_BYTES = 2**30
MAX_ROWS = 5_000_000

PULLED = "pulled/"
"""The memos that give, by a pull's fingerprint, the version that it made."""


class Registration(Frozen):
    manifest: Manifest
    created: bool
    """False where an equal bundle was there already."""


def set_key(store: Store, person: Person, name: Name) -> str:
    """The key, in hex, that orders and hashes the items of every version of a set."""
    with audit.refusals(store, person, [name]):
        check_may_import(person)
    audit.record(store, person, "evalset.key", sets=[name])
    return catalog.key(store.bundles, name).hex()


def bundle_key(store: Store, person: Person, name: Name, version: Name) -> str | None:
    """The key, in hex, under which to upload a non-public bundle. None if it is there, and needs no file."""
    with audit.refusals(store, person, [f"{name}/{version}"]):
        check_may_import(person)
        if catalog.exists(store.bundles, name, version):
            held = catalog.find(store.bundles, name, version)
            if not _wanted(store, held, held):
                return None
        key = catalog.secret_for_import(store.bundles, name, version)
    audit.record(store, person, "evalset.key", sets=[f"{name}/{version}"])
    return keys.to_hex(key)


def site_key(store: Store, person: Person) -> str:
    """The key, in hex, of every bundle's index."""
    with audit.refusals(store, person):
        check_may_import(person)
    return catalog.site_key(store.bundles).hex()


def index_slot(
    store: Store, person: Person, manifest: Manifest, size: Annotated[int, Field(ge=1, le=MAX_UPLOAD_BYTES)]
) -> Slot:
    """Where to put a bundle's index before registering it."""
    with audit.refusals(store, person, [manifest.ref]):
        _check(store, person, manifest)
    return store.objects.file_grant(index_upload_key(manifest), size, CLIENT_GRANT_SECONDS)


def upload_slot(
    store: Store,
    person: Person,
    manifest: Manifest,
    sha256: Sha256,
    size: Annotated[int, Field(ge=1, le=MAX_UPLOAD_BYTES)],
) -> Slot | None:
    """Where to put a bundle's file before registering it. None if an equal bundle is there, and intact."""
    with audit.refusals(store, person, [manifest.ref]):
        _check(store, person, manifest)
        retention.sweep_uploads(store, datetime.now(UTC))
        if not _wanted(store, manifest, catalog.twin(store.bundles, manifest)):
            return None
    return store.objects.upload_grant(manifest, sha256, size, CLIENT_GRANT_SECONDS)


def register(
    store: Store, person: Person, manifest: Manifest, sha256: Sha256, pull: Sha256 | None = None
) -> Registration:
    """Make the uploaded file with this SHA-256 a bundle. `pull` is the fingerprint of the pull behind it."""
    # Retention counts from this moment, so the client has no say in it.
    manifest = manifest.model_copy(update={"created_at": datetime.now(UTC)})
    with audit.refusals(store, person, [manifest.ref]):
        _check(store, person, manifest)
        try:
            with catalog.writing(store.bundles):
                held = catalog.twin(store.bundles, manifest)
                if _wanted(store, manifest, held):
                    _take(store, person, held or manifest, sha256, new=held is None)
        except BadInput:
            _drop_uploads(store, manifest, sha256)
            raise
    _drop_uploads(store, manifest, sha256)
    if held:
        record_import(store, person, held, created=False)
    if pull and manifest.harness:
        note_pull(store, pull, manifest)
    stored = held or manifest
    return Registration(manifest=names.shown(store.bundles, [stored], stored), created=held is None)


def note_pull(store: Store, fingerprint: str, manifest: Manifest) -> None:
    memo_rows.replace(store, PULLED + fingerprint, manifest.version)


def record_import(store: Store, person: Person, manifest: Manifest, created: bool = True) -> None:
    stated = {"rows", "content_digest", "file_digest", "data_classification", "requires_approval", "purpose"}
    stated.add("public_names")
    action = "evalset.pull" if manifest.harness else f"{manifest.kind}.import"
    task = {"task": manifest.harness.task} if manifest.harness else {}
    detail = manifest.model_dump(include=stated) | task
    audit.record(store, person, action, sets=[manifest.ref], created=created, **detail)


def check_settings(person: Person, settings: Settings) -> None:
    check_importer(person, settings.governance() | {"purpose": settings.purpose}, settings.block_size)


def check_importer(person: Person, stated: Mapping[str, Any], block_size: int | None) -> None:
    """Refuse unless this person may import with these fields of a manifest."""
    check_may_import(person)
    strict = Settings(name=stated["name"], version=stated["version"]).governance()
    looser = {
        "below confidential": stated["data_classification"] != "confidential",
        "without approval": not stated["requires_approval"],
        "with public names": stated.get("public_names"),
        "for training": stated["purpose"] == "training",
        "for longer than the default": (stated["retention_days"] or float("inf")) > strict["retention_days"],
        "for more roles": not set(stated["allowed_roles"]) <= set(strict["allowed_roles"]),
        "in smaller blocks": (block_size or catalog.PRIVATE_BLOCK_SIZE) < catalog.PRIVATE_BLOCK_SIZE,
    }
    for how in (how for how, is_looser in looser.items() if is_looser):
        require_role(person, "data_steward", f"import data {how}")


def check_pull_name(store: Store, name: str) -> None:
    # A spec that gives no version takes the newest, so a pull would silently replace the private set.
    for other in catalog.manifests(store.bundles):
        if other.name == name and not other.public:
            raise BadInput(
                f'The name "{name}" belongs to a set that is {other.data_classification}. '
                "Pull the task with `appliance evalset pull` and another --name."
            )


def check_may_import(person: Person, doing: str = "import data") -> None:
    if "data_steward" not in person.roles:
        require_role(person, "operator", doing)


def _check(store: Store, person: Person, manifest: Manifest) -> None:
    check_importer(person, manifest.model_dump(), manifest.blocks.size)
    if manifest.harness:
        require_role(person, "data_steward", "upload a public benchmark")
        check_pull_name(store, manifest.name)
    blocks, digests = manifest.blocks, (manifest.file_digest, manifest.content_digest)
    counted = blocks.size * blocks.count + sum(rows - blocks.size for rows in blocks.uneven.values())
    sound = {
        "its digests are not SHA-256 in hex": all(re.fullmatch("[0-9a-f]{64}", each) for each in digests),
        f"it has more than {MAX_ROWS:,} rows": manifest.rows <= MAX_ROWS,
        "its blocks do not add up to its rows": counted == manifest.rows
        and all(0 <= block < blocks.count and rows > 0 for block, rows in blocks.uneven.items()),
        "its confidential names are in clear": not manifest.exposes_names
        and (not manifest.sealed_names or all(map(names.TOKEN.fullmatch, manifest.names))),
        "its confidential attachments are in clear": not manifest.exposes_attachments,
        "it claims another manifest's digest": manifest.first_digest is None,
        "its metrics are not its task's": manifest.metrics
        == (metrics_of(manifest.task, manifest.labelled) or manifest.metrics),
        "its task does not fit its kind": (manifest.task == "harness") == bool(manifest.harness)
        and (manifest.kind == "corpus" or not manifest.documents),
    }
    for fault in (fault for fault, holds in sound.items() if not holds):
        raise BadInput(f"{manifest.ref} cannot be registered: {fault}. Use `appliance evalset import`.")
    catalog.sealed(manifest)


def _wanted(store: Store, manifest: Manifest, held: Manifest | None) -> bool:
    """Whether the file is needed: for a new bundle, or to restore one byte for byte."""
    if held is None:
        return True
    try:
        bundle_files.verify(store, held)
    except catalog.Damaged:
        if held.file_digest != manifest.file_digest:
            raise
        return True
    return False


def _drop_uploads(store: Store, manifest: Manifest, sha256: str) -> None:
    for key in (upload_key(manifest, sha256), index_upload_key(manifest)):
        store.objects.remove(key)


def _check_encrypted(store: Store, manifest: Manifest, sha256: str) -> None:
    if manifest.public:
        sound = sha256 == manifest.file_digest
    else:
        start = store.objects.get(upload_key(manifest, sha256), len(keys.HEADER))
        sound = start in (None, keys.HEADER) and keys.get(store.bundles, manifest.ref) is not None
    if not sound:
        form = "the file that its manifest names" if manifest.public else "encrypted under its key"
        raise BadInput(f"The upload of {manifest.ref} is not {form}. Use `appliance evalset import`.")


def _take(store: Store, person: Person, manifest: Manifest, sha256: str, new: bool) -> None:
    from appliance.evalsets import index
    from appliance.registry import indexes

    _check_encrypted(store, manifest, sha256)
    # Should this process die before the manifest is written, the note lets a sweep find the file.
    memo_rows.remember(store, retention.REGISTERING + manifest.ref, bundle_prefix(manifest))
    try:
        store.objects.accept_upload(manifest, sha256)
    except catalog.Damaged as damage:
        raise BadInput(f"The upload of {manifest.ref} is refused: {damage.cause}. Import it again.") from None
    if not manifest.public:
        catalog.note_checksum(store.bundles, manifest, sha256)
    with suppress(keys.Unreadable):
        if sent := index.parsed(
            bundle_files.get(store, manifest, index_upload_key(manifest)) or b"", manifest
        ):
            indexes.keep(store, manifest, sent)
    if new:
        record_import(store, person, manifest)
        if store.objects.folder != store.root:
            store.objects.put(bundle_prefix(manifest) + catalog.MANIFEST, catalog.sealed(manifest))
        catalog.enter(store.bundles, manifest)
    memo_rows.forget(store, retention.REGISTERING + manifest.ref)
