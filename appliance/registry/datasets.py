"""Importing, listing and checking eval sets and corpora. Nothing returned from here holds an item."""

from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Literal

from appliance.evalsets import catalog, keys, names
from appliance.evalsets.findings import Findings
from appliance.evalsets.item import normalise
from appliance.evalsets.request import Request, Settings
from appliance.governance import audit, policy
from appliance.registry import registering
from appliance.registry.uploading import upload
from appliance.schema.base import Frozen
from appliance.schema.errors import BadInput, Refused
from appliance.schema.manifest import Manifest
from appliance.schema.person import Person
from appliance.store import bundle_files
from appliance.store.calls import Call, direct
from appliance.store.store import Store

Status = Literal["ready", "expired", "deleted", "damaged"]


class ImportResult(Frozen):
    manifest: Manifest
    created: bool
    """False where an equal bundle was there already."""
    findings: Findings


class Entry(Frozen):
    """One bundle as it stands today."""

    name: str
    version: str
    status: Status
    problem: str | None = None
    expires_at: datetime | None = None
    """By the manifest or the site policy, whichever comes first."""
    tombstone: catalog.Tombstone | None = None
    manifest: Manifest | None = None
    """None where it cannot be trusted."""
    names: dict[str, str] = {}
    """By token, the confidential class, segment and field names, while the bundle's key exists."""


def import_bundle(store: Store, person: Person, request: Request) -> ImportResult:
    """Import a file as an eval set or corpus. The audit log gets the import, or the refusal."""
    if store.objects.folder != store.root:
        return import_through(direct(store, person), request)
    from appliance.evalsets.importer import import_file

    settings = request.settings
    with audit.refusals(store, person, [f"{settings.name}/{settings.version}"]):
        registering.check_settings(person, settings)
        announce = partial(registering.record_import, store, person)
        manifest, created, findings = import_file(store.bundles, request, announce)
        result = outcome(settings, names.shown(store.bundles, [manifest], manifest), created, findings)
    if not created:
        registering.record_import(store, person, manifest, created=False)
    return result


def import_through(call: Call, request: Request) -> ImportResult:
    """As `import_bundle`, for a store whose items lie elsewhere. The file is read on this host alone."""
    from appliance.evalsets.importer import import_file

    name, found = request.settings.name, []

    def build(root: Path) -> Manifest:
        imported = import_file(root, request)
        found.append(imported.findings)
        return imported.manifest

    version = None if request.settings.public else request.settings.version
    done = upload(call, name, call(registering.set_key, name=name), build, private_version=version)
    return outcome(request.settings, done.manifest, done.created, found[0])


def outcome(settings: Settings, manifest: Manifest, created: bool, findings: Findings) -> ImportResult:
    """`manifest` has its names. The catalog compared tokens, so it has not seen whether the classes agree."""
    declared = {normalise(name) for name in settings.classes if name.strip()}
    if not created and declared and declared != set(map(normalise, manifest.classes)):
        raise Refused(
            "immutability",
            f"{manifest.ref} already exists with other classes, and a bundle never changes. "
            "Pass a new --version.",
        )
    return ImportResult(manifest=manifest, created=created, findings=findings)


def list_bundles(store: Store, person: Person, kind: Literal["evalset", "corpus"]) -> list[Entry]:
    """Every bundle of this kind, and those whose manifest is too damaged to tell."""
    _check_viewer(store, person)
    entries = (_entry(store, name, version) for name, version in catalog.references(store.bundles))
    return [entry for entry in entries if entry.manifest is None or entry.manifest.kind == kind]


def show_bundle(store: Store, person: Person, name: str, version: str | None = None) -> Entry:
    _check_viewer(store, person)
    with audit.refusals(store, person, [f"{name}/{version}"] if version else []):
        return _described(store, catalog.describe(store.bundles, name, version))


def verify_bundles(
    store: Store, person: Person, name: str | None = None, version: str | None = None
) -> list[Entry]:
    """Check the seal and digests of one version, of one name or of everything.

    The content digest is checked only where the items lie on this host.
    """
    _check_viewer(store, person)
    if name is None and version is not None:
        raise BadInput("--version needs a name. Give one, or leave both out to check every bundle.")
    chosen = (
        catalog.references(store.bundles)
        if name is None
        else [(name, each) for each in catalog.versions(store.bundles, name, version)]
    )
    entries = [_verified(store, _entry(store, *reference)) for reference in chosen]
    if damaged := [f"{entry.name}/{entry.version}" for entry in entries if entry.status == "damaged"]:
        audit.record(store, person, "evalset.damaged", sets=damaged)
    return entries


def _check_viewer(store: Store, person: Person) -> None:
    with audit.refusals(store, person):
        policy.require_role(person, "viewer", "see eval sets")


def _entry(store: Store, name: str, version: str) -> Entry:
    try:
        return _described(store, catalog.describe(store.bundles, name, version))
    except catalog.Damaged as damage:
        return Entry(name=name, version=version, status="damaged", problem=damage.cause)
    except BadInput as error:
        return Entry(name=name, version=version, status="damaged", problem=str(error))


def _described(store: Store, manifest: Manifest) -> Entry:
    stone, end = catalog.tombstone(store.bundles, manifest), policy.site_policy(store).expiry(manifest)
    status: Status = "deleted" if stone else "expired" if end and end <= datetime.now(UTC) else "ready"
    return Entry(
        name=manifest.name,
        version=manifest.version,
        status=status,
        expires_at=end,
        tombstone=stone,
        manifest=names.shown(store.bundles, [manifest], manifest),
        names=names.legend(store.bundles, [manifest]),
    )


def _verified(store: Store, entry: Entry) -> Entry:
    if entry.manifest is None or entry.tombstone:
        return entry
    try:
        bundle_files.verify(store, entry.manifest)
        if store.objects.folder:
            _check_content(bundle_files.parquet(store, entry.manifest), entry.manifest)
    except keys.NoKey as error:
        return entry.model_copy(update={"status": "damaged", "problem": str(error)})
    except catalog.Damaged as damage:
        return entry.model_copy(update={"status": "damaged", "problem": damage.cause})
    return entry


def _check_content(parquet: bytes, manifest: Manifest) -> None:
    from appliance.evalsets.bundle import BundleReader, content_digest

    with BundleReader(parquet, manifest) as reader:
        if content_digest(reader) != manifest.content_digest:
            raise catalog.Damaged(manifest.ref, "its rows do not match the content digest")
