"""Destroying a bundle's key, and deleting its items and all that was made from them. Evidence stays."""

import json
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from filelock import FileLock

from appliance.evalsets import catalog, keys
from appliance.governance import audit, early_names, hooks
from appliance.governance.policy import require_role, site_policy
from appliance.schema.base import Frozen
from appliance.schema.errors import ApplianceError, BadInput, explained
from appliance.schema.manifest import Manifest
from appliance.schema.person import Person
from appliance.schema.policy import SitePolicy
from appliance.store import memo_rows, run_files
from appliance.store.objects import UPLOADS, bundle_prefix, dataset_key, item_prefixes, run_prefix
from appliance.store.outages import is_outage
from appliance.store.run_files import PER_SAMPLE
from appliance.store.store import Store
from appliance.system.files import replacing
from appliance.system.home import read_only

MAX_REASON = 1000

REGISTERING = "registering/"
"""The memos of bundles whose file may be in its place while their manifest is not."""
UPLOAD_KEYS = "-uploads"
"""Among the keys, the folder of those that serve one upload. No bundle's name starts with a dash."""

_UPLOAD_SECONDS = 3600
_STOP_SECONDS = 60
_EXPIRED = "its retention ended on "
_FINISHED = ".deleted"
_RAW_KEYS = ("input", "target", "output")


class Deletion(Frozen):
    name: str
    version: str
    rows: int
    reason: str
    resumed: bool
    """Whether the bundle already had its tombstone, and only remains of it were left to delete."""
    still_in_use: bool = False
    """Whether a run on it had not stopped after a minute."""

    def sentence(self, verb: str = "Deleted") -> str:
        what = "what was left" if self.resumed else f"the {self.rows:,} items"
        late = " A run on it has not stopped yet, and ends at its next step." if self.still_in_use else ""
        return f"{verb} {what} of {self.name}/{self.version}: {self.reason.rstrip('.')}.{late}"


class Sweep(Frozen):
    dry_run: bool
    deleted: tuple[Deletion, ...]
    """In a dry run, what would be deleted."""
    unreadable: tuple[str, ...] = ()
    """Why the age of some bundles could not be told."""


def expire(store: Store, person: Person, now: datetime, dry_run: bool = False) -> Sweep:
    """Delete every bundle that is past its retention, and finish any deletion that was cut short."""
    with audit.refusals(store, person):
        require_role(person, "viewer" if dry_run else "data_steward", "expire bundles")
    policy, deleted, unreadable = site_policy(store), list[Deletion](), []
    for name, version in catalog.references(store.bundles):
        try:
            manifest = catalog.describe(store.bundles, name, version)
            reason = why_due(store, policy, manifest, now)
        except BadInput as error:
            unreadable.append(str(error))
            continue
        if reason:
            deleted += delete(store, person, manifest, reason, dry_run=dry_run)
    if not dry_run:
        sweep_uploads(store, now)
        reach_copies(store)
    return Sweep(dry_run=dry_run, deleted=tuple(deleted), unreadable=tuple(unreadable))


def withdraw(
    store: Store, person: Person, name: str, version: str | None, reason: str, all_versions: bool = False
) -> Sweep:
    """Delete a bundle now. With no version, the name must have only one whose items are still there."""
    reason = " ".join(reason.encode(errors="replace").decode().split())
    if not 0 < len(reason) <= MAX_REASON:
        raise BadInput(f"--reason must say why, in at most {MAX_REASON:,} characters. It goes on the record.")
    root = store.bundles
    refs = [f"{name}/{each}" for each in catalog.versions(root, name, version)]
    with audit.refusals(store, person, refs):
        require_role(person, "data_steward", f"withdraw {name}")
    live = [ref for ref in refs if not catalog.tombstone_of(root, ref)]
    if len(live) > 1 and not all_versions:
        raise BadInput(
            f'"{name}" has the versions {", ".join(ref.partition("/")[2] for ref in live)}, and a withdrawal '
            "cannot be undone. Pass --version V or --all-versions."
        )
    if store.read_only:
        raise read_only(store.root)
    keyed = [ref for ref in live if keys.get(root, ref)]
    for ref in live:
        # First of all, since all that follows needs the database and room on the disk.
        with suppress(OSError):
            catalog.revoke(root, ref, reason, person.name)
    deleted = []
    try:
        site_policy(store)
        for ref in refs:
            manifest = catalog.describe(root, *ref.split("/"))
            deleted += delete(store, person, manifest, reason, begun=ref in live)
    except Exception as error:
        if not (gone := [ref for ref in keyed if not keys.get(root, ref)]):
            raise
        raise ApplianceError(
            f"The key of {', '.join(gone)} is destroyed, so the items cannot be read. "
            f"The rest of the deletion is not done. {cause_of(error)} Then give this command again."
        ) from None
    reach_copies(store)
    return Sweep(dry_run=False, deleted=tuple(deleted))


def cause_of(error: Exception) -> str:
    """What stopped a deletion, in words. A fault of our own is raised again."""
    if isinstance(error, ApplianceError | OSError):
        return explained(error)
    if is_outage(error):
        return "The database does not answer. Start it."
    raise error


def unfinished(store: Store) -> Iterator[Manifest]:
    """The bundles with a sound manifest that are in use, or whose deletion has not come to its end."""
    for name, version in catalog.references(store.bundles):
        if not (store.bundles / name / version / _FINISHED).exists():
            with suppress(BadInput):
                yield catalog.describe(store.bundles, name, version)


def why_due(store: Store, policy: SitePolicy, manifest: Manifest, now: datetime) -> str | None:
    """The reason for which a bundle must be gone by now, if there is one."""
    if stone := catalog.tombstone(store.bundles, manifest):
        return stone.reason
    end = policy.expiry(manifest)
    return f"{_EXPIRED}{end:%Y-%m-%d}" if end and now >= end else None


def sweep_uploads(store: Store, now: datetime) -> None:
    """Delete the files of imports that were never completed."""
    for key, written in store.objects.listing(UPLOADS).items():
        if now.timestamp() - written > _UPLOAD_SECONDS:
            store.objects.remove(key)
    for path in (keys.folder(store.bundles) / UPLOAD_KEYS).glob("[!.]*"):
        with suppress(FileNotFoundError):
            if now.timestamp() - path.stat().st_mtime > _UPLOAD_SECONDS:
                keys.forget(store.bundles, f"{UPLOAD_KEYS}/{path.name}")
    with catalog.writing(store.bundles):
        for ref, prefix in memo_rows.under(store, REGISTERING).items():
            if not catalog.exists(store.bundles, *ref.split("/")):
                store.objects.delete(prefix)
            memo_rows.forget(store, REGISTERING + ref)


def reach_copies(store: Store) -> None:
    """Delete what other services hold of deleted bundles. One that is away does not keep another waiting."""
    faults = []
    for what, step in (
        ("per-sample rows that were copied to MLflow", run_files.refresh_tracked_rows),
        *(("what was learnt from the data", feature.delete_copies) for feature in hooks.withdrawals()),
    ):
        try:
            step(store)
        except ApplianceError as error:
            faults.append(f"The deletion is done, but for {what}. {error}")
    if faults:
        raise ApplianceError(
            f"{' '.join(faults)} `appliance evalset expire` then finishes it, as does a running server."
        )


def delete(
    store: Store, person: Person, manifest: Manifest, reason: str, begun: bool = False, dry_run: bool = False
) -> list[Deletion]:
    """One deletion, or none if nothing of the bundle is left. `begun` says that the caller has revoked it."""
    root = store.bundles
    stone = catalog.tombstone(root, manifest)
    done = Deletion(
        name=manifest.name,
        version=manifest.version,
        rows=manifest.rows,
        reason=stone.reason if stone else reason,
        resumed=stone is not None and not begun,
    )
    if dry_run:
        return [done] if _remains(store, manifest) else []
    if store.read_only:
        raise read_only(store.root)
    stone = catalog.revoke(root, manifest.ref, reason, person.name)
    stopped = catalog.await_unused(root, manifest, _STOP_SECONDS)
    with FileLock(store.root / "retention.lock"):
        if remains := begun or _remains(store, manifest):
            action = "evalset.expire" if stone.reason.startswith(_EXPIRED) else "evalset.withdraw"
            facts = done.model_dump(include={"rows", "reason", "resumed"})
            # Before the tombstone's file, so that a kill can repeat an entry but never lose one.
            audit.record(store, person, action, sets=[manifest.ref], by=stone.by, **facts)
            catalog.write_tombstone(root, manifest, reason, person.name)
            _remove(store, manifest)
        if not (finished := root / manifest.ref / _FINISHED).exists() or remains:
            early_names.hide(store, manifest)
            for feature in hooks.withdrawals():
                feature.delete(store, manifest.ref)
            hooks.check_none_skipped(store, manifest.ref)
            if stopped and not finished.exists():
                finished.touch(0o400)
    return [done.model_copy(update={"still_in_use": not stopped})] if remains else []


def _remove(store: Store, manifest: Manifest) -> None:
    store.objects.remove(dataset_key(manifest))
    for prefix in item_prefixes(manifest):
        store.objects.delete(prefix)
    with run_files.rows_lock(store):
        for path in _sample_files(store, manifest):
            _scrub(store, path, manifest)


def _remains(store: Store, manifest: Manifest) -> bool:
    if not catalog.buried(store.bundles, manifest):
        return True
    if dataset_key(manifest) in store.objects.listing(bundle_prefix(manifest)):
        return True
    if any(map(store.objects.listing, item_prefixes(manifest))):
        return True
    if any(feature.holds(store, manifest.ref) for feature in hooks.withdrawals()):
        return True
    with run_files.rows_lock(store):
        return bool(_sample_files(store, manifest))


def _sample_files(store: Store, manifest: Manifest) -> list[Path]:
    """The runs' per-sample files that hold something of this bundle, drafts left by a kill included."""
    found = []
    for path in sorted(store.run_folder("*").parent.glob(f"*/*{PER_SAMPLE}*")):
        if _may_have_used(path.parent, manifest):
            with path.open("rb") as file:
                if any(_kept(line, manifest) != line for line in file):
                    found.append(path)
    return found


def _may_have_used(run_folder: Path, manifest: Manifest) -> bool:
    # Rows name their bundle but not its version. A run that cannot say which it used counts as this one's.
    try:
        uses = json.loads((run_folder / "metrics.json").read_bytes())["datasets"]
        return any((use["name"], use["version"]) == (manifest.name, manifest.version) for use in uses)
    except (OSError, ValueError, LookupError, TypeError, RecursionError):
        return True


def _kept(line: bytes, manifest: Manifest) -> bytes:
    """What may stay of a per-sample row. A reply can quote a corpus, so all raw text goes with a corpus."""
    try:
        row = json.loads(line)
    except (ValueError, RecursionError):
        return b""
    if not isinstance(row, dict) or row.get("benchmark") == manifest.name:
        return b""
    if manifest.kind == "corpus" and not row.keys().isdisjoint(_RAW_KEYS):
        return json.dumps({key: row[key] for key in row if key not in _RAW_KEYS}).encode() + b"\n"
    return line


def _scrub(store: Store, path: Path, manifest: Manifest) -> None:
    """The run's own file changes last: while it holds the rows, a sweep knows that its copies may too."""
    if path.name != PER_SAMPLE:
        path.unlink()
        return
    run_id = path.parent.name
    run_files.outdate_tracked_rows(store, run_id)
    if store.objects.folder != store.root:
        store.objects.remove(run_prefix(run_id) + PER_SAMPLE)
    with path.open("rb") as old, replacing(path) as new:
        new.writelines(_kept(line, manifest) for line in old)
    if not path.stat().st_size:
        path.unlink()
    run_files.copy_out(store, run_id, [PER_SAMPLE])
