"""The Debian that each host starts from. It has what Proxmox's template has and the playbooks rely on."""

import shutil
from pathlib import Path

from appliance.cluster.packaging.offline.upstreams import Archives
from appliance.cluster.packaging.versions import versions
from appliance.schema.base import digest
from appliance.system.home import cache
from lab.place import INTERNET, run

_PACKAGES = "ca-certificates dbus iproute2 netbase nftables openssh-server python3-apt sudo systemd-sysv"


def image(archives: Archives) -> Path:
    """Built once, and kept in the cache folder."""
    release = versions().debian.release
    folder = cache() / "lab" / f"{release}-{digest(_PACKAGES)[:12]}"
    if not folder.exists():
        draft = folder.with_suffix(".part")
        shutil.rmtree(draft, ignore_errors=True)
        draft.parent.mkdir(parents=True, exist_ok=True)
        sources = _sources(release, archives)
        run("mmdebstrap", "--variant=minbase", f"--include={_PACKAGES}", release, draft, "-", feed=sources)
        here = Archives(f"http://{INTERNET}/debian", f"http://{INTERNET}/debian-security")
        (draft / "etc/apt/sources.list").write_text(_sources(release, here))
        # The hosts are thrown away, and waiting for the disk is most of what an install costs.
        (draft / "etc/dpkg/dpkg.cfg.d/lab").write_text("force-unsafe-io\npath-exclude=/usr/share/doc/*\n")
        for key in draft.glob("etc/ssh/ssh_host_*"):
            key.unlink()
        draft.rename(folder)
    return folder


def _sources(release: str, archives: Archives) -> str:
    suites = {
        release: archives.debian,
        f"{release}-updates": archives.debian,
        f"{release}-security": archives.security,
    }
    return "".join(f"deb {url} {suite} main\n" for suite, url in suites.items())
