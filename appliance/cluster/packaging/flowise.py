"""Flowise as one archive. The cluster mirrors no npm registry, so the admin host's npm gathers it."""

import shutil
import subprocess
import tarfile
import tempfile
from pathlib import Path

from appliance.cluster.packaging.programs import Program
from appliance.schema.errors import ApplianceError
from appliance.system.assets import asset
from appliance.system.files import file_digest, replacing
from appliance.system.home import cache

# No package's own script runs on the admin host, which holds the cluster's secrets.
_INSTALL = ("ci", "--ignore-scripts", "--no-audit", "--no-fund", "--os=linux", "--cpu=x64", "--libc=glibc")
_NEVER_RUN = (".map", ".d.ts", ".d.mts", ".d.cts")


def flowise(offline: Path | None = None) -> Program:
    """Each package is held to its checksum in `playbooks/locks/flowise`. `offline` is a bundle's folder."""
    locks = asset("playbooks") / "locks" / "flowise"
    version = f"flowise-{file_digest(locks / 'package-lock.json')[:12]}"
    archive = (offline or cache() / "payload") / f"{version}.tar"
    if not archive.exists():
        if offline:
            raise ApplianceError(f"{archive} is missing. Make it with `appliance cluster bundle`.")
        _gather(locks, archive)
    return Program(archive=archive, folder=f"/opt/programs/{version}")


def _gather(locks: Path, archive: Path) -> None:
    if not shutil.which("npm"):
        raise ApplianceError(
            "Flowise is gathered with npm 10 or later. Install it, or unset ui.flowise_user."
        )
    archive.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=archive.parent) as folder:
        for name in ("package.json", "package-lock.json"):
            shutil.copy(locks / name, folder)
        done = subprocess.run(["npm", *_INSTALL], cwd=folder, capture_output=True, text=True, check=False)
        if done.returncode:
            raise ApplianceError(
                f"npm cannot gather Flowise. Check the network. It said:\n{done.stderr[-2000:]}"
            )
        with (
            replacing(archive) as file,
            tarfile.open(fileobj=file, mode="w", format=tarfile.GNU_FORMAT) as packed,
        ):
            packed.add(Path(folder, "node_modules"), "node_modules", filter=_needed)


def _needed(entry: tarfile.TarInfo) -> tarfile.TarInfo | None:
    if entry.isfile() and entry.name.endswith(_NEVER_RUN):
        return None
    entry.mode = 0o755 if entry.isdir() or entry.mode & 0o100 else 0o644
    return entry
