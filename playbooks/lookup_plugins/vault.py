"""The cluster's secrets, each made on first use."""

from functools import cache
from pathlib import Path
from typing import Any

from ansible.errors import AnsibleError
from ansible.plugins.lookup import LookupBase

from appliance.cluster.site import Site
from appliance.schema.errors import ApplianceError

DOCUMENTATION = """
name: vault
short_description: A secret from the admin host's vault
description: >-
  The terms are "password" and a name, "authority", "identity" and a host, "job_key",
  or "lasting_key" or "lasting_password" and a name.
"""


class LookupModule(LookupBase):
    def run(self, terms: list[str], variables: Any = None, **_: Any) -> list[object]:
        try:
            return [_secret(variables["cluster_file"], *terms)]
        except ApplianceError as error:
            raise AnsibleError(str(error)) from None


@cache
def _site(path: str) -> Site:
    return Site(Path(path))


def _secret(path: str, *terms: str) -> object:
    site = _site(path)
    match terms:
        case ("password", name):
            return site.vault.password(name)
        case ("lasting_password", name):
            return site.vault.lasting_password(name)
        case ("authority",):
            return site.keyring.authority().certificate
        case ("identity", name):
            return site.keyring.identity(site.host(name))._asdict()
        case ("job_key",):
            return site.keyring.job_key()._asdict()
        case ("lasting_key", name):
            return site.keyring.lasting_key(name)._asdict()
    raise AnsibleError(f"The vault holds nothing of the kind {terms}.")
