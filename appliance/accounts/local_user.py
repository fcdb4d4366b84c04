"""Who is at the terminal."""

from typing import get_args

from appliance.governance.policy import site_policy
from appliance.governance.policy_file import account_name
from appliance.schema.person import Person
from appliance.schema.policy import HumanRole, SitePolicy
from appliance.store.store import Store


def local_person(store: Store, policy: SitePolicy | None = None) -> Person:
    """The operating system's user, with the roles that the site policy gives that name."""
    people, name = (policy or site_policy(store)).people, account_name()
    return Person(name=name, roles=frozenset(people.get(name, ()) if people else get_args(HumanRole)))
