"""Making a bundle."""

import json
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Callable, Collection, Sequence
from importlib import metadata
from pathlib import Path

from appliance.cluster.packaging import models, programs
from appliance.cluster.packaging.flowise import flowise
from appliance.cluster.packaging.gather import held_models, program_names
from appliance.cluster.packaging.offline import contents, debs, upstreams, wheels
from appliance.cluster.packaging.versions import versions
from appliance.cluster.packaging.wheel import wheel
from appliance.cluster.proxmox import images
from appliance.cluster.site import Site
from appliance.cluster.topology.hosts import hosts
from appliance.cluster.topology.schema import Cluster
from appliance.schema.documents import near_miss
from appliance.schema.errors import ApplianceError, BadInput
from appliance.system.assets import asset
from appliance.system.files import replacing

BENCHMARKS = ("arc_challenge", "gsm8k", "mmlu")
OPTIONAL = ("images", "pulumi", "qdrant", "benchmarks")

_MARK = ".appliance-bundle"


def pack(
    site: Site, folder: Path, benchmarks: Sequence[str], without: Collection[str], say: Callable[[str], None]
) -> contents.Contents:
    """On an earlier bundle's folder it brings that up to date, and keeps the large files."""
    for part in without:
        if part not in OPTIONAL:
            raise BadInput(
                f'"{part}" cannot be left out.{near_miss(part, OPTIONAL)} These can: {", ".join(OPTIONAL)}.'
            )
    if folder.exists() and not (folder / _MARK).exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise BadInput(f"{folder} holds something other than a bundle. Give a new folder with --out.")
    if "pulumi" not in without and not shutil.which("pulumi"):
        raise BadInput(
            "A bundle takes Pulumi from this machine, which has none. Install it, or pass --without pulumi."
        )
    cluster = site.cluster
    archives = upstreams.debian_archives(cluster.mirror)
    held = held_models(site, models.usual_stores())

    folder.mkdir(parents=True, exist_ok=True)
    (folder / _MARK).touch()
    (folder / contents.FILE_NAME).unlink(missing_ok=True)
    say("Gathering Debian's and Python's packages.")
    _packages(cluster, archives, folder)
    say("Gathering programs and models.")
    for name in program_names(cluster, without):
        for download in versions().programs[name]:
            _copy(programs.fetched(download), folder / "programs" / download.name)
    if cluster.ui.flowise_user:
        _copy(archive := flowise().archive, folder / "programs" / archive.name)
    for model in held:
        for blob in model.blobs:
            if not (folder / "models" / blob).exists():
                _copy(model.store / blob, folder / "models" / blob)
        _copy(model.store / model.manifest, folder / "models" / model.manifest)
    if "images" not in without:
        say("Gathering the guests' images.")
        for source in images.sources():
            programs.download(source.url, folder / "images" / source.file_name, "sha512", source.sha512)
    if "pulumi" not in without:
        say("Gathering Pulumi and its plugin.")
        _pulumi(folder / "pulumi")
    for task in () if "benchmarks" in without else benchmarks:
        say(f"Gathering {task}.")
        _benchmark(task, folder / "datasets")
    return contents.seal(folder, tuple(without))


def _packages(cluster: Cluster, archives: upstreams.Archives, folder: Path) -> None:
    debian, has_gpu = versions().debian, any(host.gpus and not host.adopted for host in hosts(cluster))
    groups = [names for part, names in debian.packages.items() if has_gpu or part != "gpu"]
    groups += [(name,) for name in cluster.mirror.apt_packages]
    shutil.rmtree(folder / "wheels", ignore_errors=True)
    index = cluster.mirror.pypi_upstream
    wheels.gather(index, "hosts.txt", "3.13", folder / "wheels", cluster.mirror.python_packages)
    # An admin host may run Debian 12 or 13.
    for python in ("3.11", "3.13"):
        wheels.gather(index, "admin.txt", python, folder / "wheels")
    if cluster.ui.open_webui:
        wheels.gather(index, "open-webui.txt", "3.11", folder / "wheels")
    with tempfile.TemporaryDirectory(dir=folder) as temporary:
        work, served = Path(temporary, "apt"), Path(temporary, "served")
        debs.gather(archives, debian.release, groups, work, served)
        wheels.write_index(folder / "wheels", served / "python")
        with (
            replacing(folder / contents.PACKAGES, 0o644) as file,
            tarfile.open(fileobj=file, mode="w") as packed,
        ):
            packed.add(served, ".", filter=_readable)
    whole = wheel(with_assets=True)
    _copy(whole, folder / "wheels" / whole.name)
    _copy(asset("playbooks") / "locks" / "admin.txt", folder / "requirements.txt")


def _readable(entry: tarfile.TarInfo) -> tarfile.TarInfo:
    entry.mode = 0o755 if entry.isdir() else 0o644
    return entry


def _copy(source: Path, target: Path) -> None:
    with source.open("rb") as read, replacing(target, 0o644) as written:
        shutil.copyfileobj(read, written, 1024 * 1024)


def _pulumi(into: Path) -> None:
    (into / "bin").mkdir(parents=True, exist_ok=True)
    for file in Path(shutil.which("pulumi") or "").resolve().parent.glob("pulumi*"):
        shutil.copy(file, into / "bin")
    listing = metadata.distribution("pulumi-proxmoxve").locate_file("pulumi_proxmoxve/pulumi-plugin.json")
    plugin = json.loads(listing.read_text())
    command = ["pulumi", "plugin", "install", "resource", plugin["name"], plugin["version"]]
    _run([*command, "--server", plugin["server"]], {"PULUMI_HOME": str(into)}, "pulumi")


def _benchmark(task: str, into: Path) -> None:
    with tempfile.TemporaryDirectory() as home:
        settings = {"APPLIANCE_HOME": home, "APPLIANCE_URL": "", "HF_DATASETS_CACHE": str(into)}
        _run([sys.executable, "-m", "appliance", "evalset", "pull", "--", task], settings, "benchmarks")


def _run(command: Sequence[str], settings: dict[str, str], part: str) -> None:
    done = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True, check=False)
    if done.returncode:
        raise ApplianceError(
            f"{done.stderr.strip()[-1000:]}\nMend that and run this again, or pass --without {part}."
        )
