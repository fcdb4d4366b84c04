"""Where this machine gets its own packages."""

import platform
import re
import subprocess
from contextlib import suppress
from typing import NamedTuple

from appliance.cluster.topology.schema import Mirror
from appliance.schema.errors import BadInput


class Archives(NamedTuple):
    debian: str
    security: str


def debian_archives(mirror: Mirror) -> Archives:
    """The file's, or else those of this machine's apt, if it runs Debian."""
    release, by_suite = "", {}
    with suppress(OSError, KeyError, subprocess.CalledProcessError):
        system = platform.freedesktop_os_release()
        release = system["VERSION_CODENAME"] if system["ID"] == "debian" else ""
        command = ["apt-get", "indextargets", "--no-release-info", "--format=$(RELEASE) $(REPO_URI)"]
        listed = subprocess.check_output([*command, "Component: main"], text=True)
        by_suite = dict(reversed(re.findall(r"^(\S+) (https?://\S+)$", listed, re.MULTILINE)))
    debian = mirror.apt_upstream or by_suite.get(release)
    security = mirror.apt_security_upstream or by_suite.get(f"{release}-security")
    if not (debian and security):
        raise BadInput(
            "This machine's apt names no web archive of Debian and its security updates. "
            "Set mirror.apt_upstream and mirror.apt_security_upstream in cluster.yaml."
        )
    return Archives(debian.rstrip("/"), security.rstrip("/"))
