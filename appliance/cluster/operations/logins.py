"""The two logins that an admin host looks after: its own, and the first person's."""

from contextlib import suppress
from datetime import UTC, datetime
from typing import get_args

from appliance.accounts import tokens, users
from appliance.cluster.operations import shell
from appliance.cluster.operations.seeding import ADMIN_HOST
from appliance.cluster.site import Site
from appliance.schema.errors import Refused
from appliance.schema.identity import Invitation
from appliance.schema.policy import HumanRole
from appliance.web.client import Client


def admin_host_client(site: Site) -> Client:
    """A token that has expired, or that a restored database does not know, is replaced through SSH."""
    authority = str(site.authority_file())
    if token := site.vault.get("token"):
        with suppress(Refused):
            client = Client(site.url, token, authority)
            client.call(users.whoami)
            return client
    printed = shell.run(site, site.only("orchestrator"), f"appliance-local users recover {ADMIN_HOST} --json")
    code = Invitation.model_validate_json(printed).code
    token = Client(site.url, authority=authority).call(tokens.log_in, code=code).token
    site.vault.put("token", token)
    return Client(site.url, token, authority)


def first_login(site: Site) -> str | None:
    """The one-time code of the first admin: the same one until it expires, and None once it was used."""
    client, now = admin_host_client(site), datetime.now(UTC)
    theirs = [token for token in client.call(tokens.listed) if token.user == users.FIRST_ADMIN]
    if any(token.kind != "code" for token in theirs):
        return None
    code = site.vault.get("invitation") or ""
    if not any(token.id in code and token.status(now) == "active" for token in theirs):
        code = client.call(users.add, name=users.FIRST_ADMIN, roles=get_args(HumanRole)).code
        site.vault.put("invitation", code)
    return code
