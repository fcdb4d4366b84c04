"""What a store needs done without being asked: before each command, and now and then by a server."""

from datetime import datetime

from appliance.evalsets import catalog
from appliance.governance import audit, early_names, retention
from appliance.governance.policy_file import site_policy, written_policy
from appliance.schema.errors import BadInput
from appliance.schema.manifest import Manifest
from appliance.schema.person import Person
from appliance.schema.policy import SitePolicy
from appliance.store import bundle_files
from appliance.store.store import Store

_ITSELF = Person(name="appliance", roles=frozenset())


def keep_up(store: Store, now: datetime) -> list[str]:
    """Delete what has expired, finish deletions, and encrypt bundles from 0.1.0. Returns what to tell.

    While nothing is due, it reads the manifests and the policy's file, and no more.
    """
    if store.read_only:
        return []
    try:
        written = written_policy(store)
    except BadInput:
        # Whatever needs the policy says what is wrong with it.
        return []
    told, deleted = [], False
    for manifest in retention.unfinished(store):
        try:
            if manifest.exposes_names:
                early_names.hide(store, manifest)
        except Exception as error:
            told.append(f"The names of {manifest.ref} are yet to be encrypted. {retention.cause_of(error)}")
        try:
            if retention.why_due(store, written, manifest, now):
                told += _delete(store, site_policy(store), manifest, now)
                deleted = True
            elif not (manifest.public or catalog.encrypted(store.bundles, manifest)):
                _encrypt(store, manifest)
        except Exception as error:
            told.append(f"{manifest.ref} is yet to be encrypted or deleted. {retention.cause_of(error)}")
    try:
        if deleted:
            retention.reach_copies(store)
    except Exception as error:
        told.append(retention.cause_of(error))
    return told


def _delete(store: Store, policy: SitePolicy, manifest: Manifest, now: datetime) -> list[str]:
    reason = retention.why_due(store, policy, manifest, now)
    return [done.sentence() for done in retention.delete(store, _ITSELF, manifest, reason)] if reason else []


def _encrypt(store: Store, manifest: Manifest) -> None:
    # The entry comes first. It also fails on a store of a later release, which must stay as it is.
    audit.record(store, _ITSELF, "evalset.encrypt", sets=[manifest.ref])
    bundle_files.encrypt_in_place(store, manifest)
