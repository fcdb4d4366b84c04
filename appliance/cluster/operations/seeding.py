"""Run on the orchestrator's host by its role: brings the store in line with `cluster.yaml`.

It reads the pool as JSON from its input, and prints a line for each change.
"""

import sys
from collections.abc import Iterator

from appliance.accounts import users
from appliance.governance.policy_file import site_policy, write_policy
from appliance.schema.base import Frozen
from appliance.schema.person import Person
from appliance.store import identity_rows
from appliance.store.settings import configured_store
from appliance.store.store import Store

ADMIN_HOST = "admin-host"
"""The user as whom `workers sync` and the playbooks act."""


class Pool(Frozen):
    pool: str
    slots: dict[str, int]
    """By member."""


def seed(store: Store, wanted: Pool) -> Iterator[str]:
    """The rest of the policy is the admins' own, and stays as they set it."""
    owner, before = Person(name=ADMIN_HOST, roles=frozenset({"admin"})), site_policy(store)
    former = before.pools.get(wanted.pool, ())
    others = {url: count for url, count in before.slots.items() if url not in former}
    update = {"pools": before.pools | {wanted.pool: tuple(wanted.slots)}, "slots": others | wanted.slots}
    if (policy := before.model_copy(update=update)) != before:
        write_policy(store, owner, policy)
        yield f"The pool has {len(wanted.slots)} endpoints."
    if ADMIN_HOST not in identity_rows.users(store):
        users.add(store, owner, ADMIN_HOST, ("operator", "admin"))
        yield f"Added the user {ADMIN_HOST}."


if __name__ == "__main__":
    for change in seed(configured_store(), Pool.model_validate_json(sys.stdin.read())):
        print(change)
