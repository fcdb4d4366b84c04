"""Pulumi's real CLI and Proxmox provider, from the PATH, as an admin uses them on a server on loopback."""

import json
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager

import pytest

from appliance.cluster.proxmox.api import Proxmox
from appliance.cluster.topology import description
from appliance.system.assets import asset
from support.fake_proxmox import admit
from support.proxmox_server import serving

PROGRAMS = ("pulumi", "pulumi-resource-proxmoxve")
NAME = "trial"
"""Of the cluster and its stack. Pulumi keeps a stack's settings in infra/, where a real one's may lie."""

needs_pulumi = pytest.mark.skipif(
    not all(map(shutil.which, PROGRAMS)), reason=f"needs {' and '.join(PROGRAMS)} on the PATH"
)


@contextmanager
def engine(folder, file, certificate):
    """Pulumi's state and plugins stay in `folder`, and it asks nothing of the internet."""
    with serving(*certificate) as server, pytest.MonkeyPatch.context() as patch:
        settings = admit(server, certificate[0]) | {
            "APPLIANCE_CLUSTER": str(file),
            "PULUMI_BACKEND_URL": folder.as_uri(),
            "PULUMI_HOME": str(folder / "home"),
            "PULUMI_CONFIG_PASSPHRASE": "",
            "PULUMI_PYTHON_CMD": sys.executable,
            "PULUMI_SKIP_UPDATE_CHECK": "true",
            "PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION": "true",
        }
        for name, value in settings.items():
            patch.setenv(name, value)
        try:
            yield Engine(server, file)
        finally:
            (asset("infra") / f"Pulumi.{NAME}.yaml").unlink(missing_ok=True)


class Engine:
    def __init__(self, server, file):
        self.server, self.file = server, file
        server.after_change = self.seal

    @property
    def proxmox(self):
        return Proxmox(description.load(self.file))

    def seal(self):
        """The VM that prepares the template powers off."""
        for vm in self.server.vms:
            if vm.name.endswith("-build"):
                vm.status = "stopped"

    def appliance(self, *arguments):
        return json.loads(_run(sys.executable, "-m", "appliance", *arguments, "--json"))

    def pulumi(self, *arguments, fails=False):
        return _run("pulumi", "--non-interactive", "--color=never", *arguments, fails=fails)

    def create(self):
        """The manual's steps, but for `pulumi up`."""
        assert self.appliance("cluster", "plan")["hosts"]
        assert self.appliance("cluster", "preflight")["passed"]
        self.appliance("cluster", "template")
        self.pulumi("stack", "select", "--create", NAME)

    def tear_down(self):
        """As the manual says."""
        for guest in self.proxmox.guests().values():
            if guest.kind == "lxc":
                self.proxmox.do("put", f"{guest.path}/config", {"protection": 0})
        self.pulumi("state", "unprotect", "--all", "--yes")
        self.pulumi("destroy", "--yes")

    @contextmanager
    def touching(self, *names):
        """Within the block, Proxmox is asked to change these guests, and nothing else."""
        known = {guest.id: guest.name for guest in self.proxmox.guests().values()}
        self.server.requests.clear()
        yield
        changes = [(path, body) for method, path, body in self.server.requests if method != "GET"]
        known |= {guest.id: guest.name for guest in self.proxmox.guests().values()}
        touched = set()
        for path, body in changes:
            guest = re.search(r"newid=(\d+)", body.decode()) or re.search(r"/(?:qemu|lxc)/(\d+)", path)
            touched.add(known[int(guest[1])] if guest else path)
        assert touched == set(names)


def _run(*command, fails=False):
    done = subprocess.run(
        list(map(str, command)), cwd=asset("infra"), capture_output=True, text=True, timeout=1800
    )
    print("$", *command, "\n", done.stdout, done.stderr)
    assert bool(done.returncode) == fails, done.stdout + done.stderr
    return done.stdout
