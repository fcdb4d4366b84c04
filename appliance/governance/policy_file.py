"""Reading `policy.yaml`, so that no change to it takes effect before it is in the audit log."""

import os
import pwd
from pathlib import Path

from filelock import FileLock

from appliance.governance.audit import record
from appliance.schema import documents
from appliance.schema.base import canonical
from appliance.schema.errors import BadInput
from appliance.schema.person import Person
from appliance.schema.policy import SitePolicy
from appliance.store import audit_rows
from appliance.store.store import Store
from appliance.system.files import read_limited, write_whole


def policy_path(store: Store) -> Path:
    return store.root / "policy.yaml"


def account_name() -> str:
    """The name of the account that runs this process. `$USER` is not asked, because anyone can set it."""
    try:
        return pwd.getpwuid(os.getuid()).pw_name
    except KeyError:
        return f"uid-{os.getuid()}"


def site_policy(store: Store) -> SitePolicy:
    """The policy in force: the file's, or the defaults if there is no file. A damaged file is bad input."""
    with _lock(store):
        policy = written_policy(store)
        if not store.read_only:
            finder = Person(name=account_name(), roles=frozenset())
            _audit_change(store, finder, policy, how="found in the file")
    return policy


def written_policy(store: Store) -> SitePolicy:
    """The file as it is now, whether or not the audit log knows it. This needs no database."""
    path = policy_path(store)
    return read_policy(path) if os.path.lexists(path) else SitePolicy()


def read_policy(path: Path) -> SitePolicy:
    return documents.parse(SitePolicy, read_limited(path, documents.MAX_BYTES), str(path))


def write_policy(store: Store, person: Person, policy: SitePolicy) -> None:
    with _lock(store):
        _audit_change(store, person, policy, how="policy set")
        write_whole(policy_path(store), documents.to_yaml(policy))


def _lock(store: Store) -> FileLock:
    return FileLock(store.lock_folder / "policy.lock")


def _audit_change(store: Store, person: Person, policy: SitePolicy, how: str) -> None:
    memo = audit_rows.audited_policy(store.engine)
    try:
        before = SitePolicy.model_validate_json(memo or "{}")
    except ValueError:
        raise BadInput("The store holds a policy of a newer format. Upgrade the appliance.") from None
    if before == policy:
        return
    old, new = before.model_dump(exclude={"people"}), policy.model_dump(exclude={"people"})
    changes = {key: {"from": old[key], "to": new[key]} for key in new if old[key] != new[key]}
    if bool(before.people) != bool(policy.people):
        changes["roles_enforced"] = {"from": bool(before.people), "to": bool(policy.people)}
    if changes:
        record(store, person, "policy.change", how=how, changes=changes)
    for name in sorted(before.people.keys() | policy.people.keys()):
        had, has = (sorted(set(side.people.get(name, ()))) for side in (before, policy))
        if had != has:
            record(store, person, "role.change", how=how, of=name, before=had, after=has)
    audit_rows.set_audited_policy(store.engine, canonical(policy).decode())
