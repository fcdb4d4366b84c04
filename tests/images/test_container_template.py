import os
import subprocess

import pytest

from appliance.cluster.packaging.offline.upstreams import debian_archives
from appliance.cluster.packaging.versions import versions
from appliance.cluster.proxmox import images
from appliance.cluster.topology.schema import Mirror


@pytest.mark.skipif(not os.environ.get("APPLIANCE_TEST_SLOW"), reason="needs mmdebstrap: make test-infra")
def test_the_container_template_has_what_the_plays_before_the_mirror_need():
    """Proxmox builds that template from `ssh` and Debian's packages of standard priority or higher."""
    debian = versions().debian
    command = ["mmdebstrap", "--simulate", "--verbose", "--variant=standard", "--include=ssh"]
    source = f"deb {debian_archives(Mirror()).debian} {debian.release} main"
    done = subprocess.run([*command, debian.release, "/dev/null", source], capture_output=True, text=True)
    installed = {line.split()[1] for line in done.stderr.splitlines() if line.startswith("Inst ")}

    assert "-standard_" in images.sources()[1].file_name
    assert {"openssh-server", "python3", *debian.packages["apt"], *debian.packages["firewall"]} <= installed
