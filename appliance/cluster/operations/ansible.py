"""Running a playbook on a cluster."""

import importlib.util
import json
import os
import subprocess
import sys
from collections.abc import Mapping, Sequence

from appliance.cluster.site import Site
from appliance.schema.errors import ApplianceError
from appliance.system.assets import asset
from appliance.system.extras import missing_extra


def play(
    site: Site, playbook: str, limit: Sequence[str] = (), variables: Mapping[str, object] | None = None
) -> None:
    """Ansible's output goes to standard error. With `limit`, no other host is configured."""
    if importlib.util.find_spec("ansible") is None:
        raise missing_extra("infra", "A playbook")
    folder = asset("playbooks")
    command = [sys.executable, "-m", "ansible", "playbook", str(folder / playbook)]
    command += ["--limit", ",".join(limit)] if limit else []
    command += ["--extra-vars", json.dumps(variables)] if variables else []
    settings = {"APPLIANCE_CLUSTER": str(site.path), "ANSIBLE_CONFIG": str(folder / "ansible.cfg")}
    done = subprocess.run(command, env=os.environ | settings, stdin=subprocess.DEVNULL, stdout=2, check=False)
    if done.returncode:
        raise ApplianceError(f"{playbook} failed. Mend what Ansible reports above, and run this again.")
