"""Bringing the lab's hosts in line with its `cluster.yaml`, as `pulumi up` does a real cluster's."""

import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import ollama

from appliance.cluster.packaging.offline import upstreams
from appliance.cluster.site import Site
from appliance.cluster.topology.hosts import hosts
from appliance.cluster.topology.schema import Mirror
from appliance.ollama.server import own_ollama
from appliance.ollama.starter import starter_models
from appliance.schema import documents
from appliance.schema.errors import BadInput
from appliance.system.files import write_whole
from lab import machines, network, outside
from lab.adapting import adapted
from lab.image import image
from lab.place import CLUSTER_FILE, FOLDER, run

_NEEDED = {
    "systemd-nspawn": "systemd-container",
    "mmdebstrap": "mmdebstrap",
    "ip": "iproute2",
    "ssh": "openssh-client",
    "pgrep": "procps",
}
_OWN_FILE = Path(__file__).with_name("cluster.yaml")
_CHAT = "small:lab"
_OUTSIDE = FOLDER / "outside.pid"
_UPSTREAMS = FOLDER / "upstreams.json"


def prepare(source: Path | None = None, *, front_ends: bool = False) -> tuple[Site, Path]:
    """All but the hosts, whose image it returns. Without `source`, the lab goes by its own copy, if any."""
    _require_place()
    if not CLUSTER_FILE.exists() or (source and source.resolve() != CLUSTER_FILE.resolve()):
        _describe(source or _OWN_FILE, front_ends)
    site, given = Site(CLUSTER_FILE), Mirror.model_validate_json(_UPSTREAMS.read_bytes())
    archives = upstreams.debian_archives(given)
    base = image(archives)
    network.build(site.cluster)
    if not _outside():
        _start_outside(f"{archives.debian} {archives.security} {_python_index(given)}")
    return site, base


def up(source: Path | None = None, *, front_ends: bool = False) -> Site:
    site, base = prepare(source, front_ends=front_ends)
    wanted = {host.name: host for host in hosts(site.cluster)}
    for name in set(machines.names()) - wanted.keys():
        machines.destroy(name)
    for host in wanted.values():
        if not machines.disk(host.name).exists():
            site.forget_host(host.name)
        machines.create(site.cluster, host, base)
        machines.boot(site.cluster, host)
    return site


def down() -> None:
    _require_place()
    machines.destroy_all()
    if pid := _outside():
        os.kill(pid, signal.SIGTERM)
    network.remove()
    if _UPSTREAMS.exists():
        # The file that marks the folder as ours goes last, in case this is interrupted.
        for path in sorted(FOLDER.iterdir(), key=_UPSTREAMS.__eq__):
            shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()
        FOLDER.rmdir()


def _require_place() -> None:
    if sys.platform != "linux" or os.geteuid():
        raise BadInput("The lab needs Linux and root. Run it with sudo.")
    if missing := [package for program, package in _NEEDED.items() if not shutil.which(program)]:
        raise BadInput(f"The lab needs more programs. Run `apt-get install {' '.join(missing)}`.")
    # The lab deletes its folder, whole.
    if FOLDER.exists() and any(FOLDER.iterdir()) and not _UPSTREAMS.exists():
        raise BadInput(
            f"{FOLDER} holds files that are not a lab's. Set APPLIANCE_LAB_FOLDER to a new folder."
        )


def _describe(source: Path, front_ends: bool) -> None:
    if not _UPSTREAMS.exists():
        write_whole(_UPSTREAMS, Mirror().model_dump_json())
    key = CLUSTER_FILE.parent / ".appliance" / "ssh_key"
    key.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not key.exists():
        run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "lab", "-f", key)
    given, keys = adapted(source, key.with_suffix(".pub").read_text().strip(), front_ends=front_ends)
    if network.namespaces() and CLUSTER_FILE.exists():
        wired = Site(CLUSTER_FILE).cluster
        if (wired.network, wired.admin.address) != (given.network, given.admin.address):
            raise BadInput(f"A lab is running on another network than {source.name}'s. Run `make lab-down`.")
    if not given.models:
        keys["models"] = [{"name": name} for name in _models()]
    write_whole(_UPSTREAMS, given.mirror.model_dump_json())
    write_whole(CLUSTER_FILE, documents.to_yaml(keys))


def _models() -> tuple[str, str]:
    """Ollama's threads wait for each other, and so crawl when the other hosts take one of their cores."""
    with own_ollama() as endpoint:
        chat, embedder = starter_models(endpoint, lambda message: print(message, file=sys.stderr))
        ollama.Client(endpoint).create(_CHAT, from_=chat, parameters={"num_thread": 1})
    return _CHAT, embedder


def _outside() -> int | None:
    """The process id of this lab's internet, if that runs."""
    with suppress(OSError):
        pid = _OUTSIDE.read_text()
        if "\0lab.outside\0" in Path(f"/proc/{pid}/cmdline").read_text():
            return int(pid)
    return None


def _start_outside(sources: str) -> None:
    with outside.REQUESTS.open("ab") as log:
        process = subprocess.Popen(
            [sys.executable, "-m", "lab.outside"],
            cwd=Path(__file__).parents[1],
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    _OUTSIDE.write_text(str(process.pid))
    # An index's address may hold a password, so it stays off the command line.
    assert process.stdin
    with process.stdin:
        process.stdin.write(sources.encode())


def _python_index(mirror: Mirror) -> str:
    """The file's, or else the one that this machine's pip would ask."""
    if mirror.pypi_upstream:
        return mirror.pypi_upstream.rstrip("/")
    # Only pip's help gives the index after its files, its variables and its default have had their say.
    wide = os.environ | {"COLUMNS": "1000", "NO_COLOR": "1"}
    printed = subprocess.check_output(
        [sys.executable, "-m", "pip", "download", "--help"], text=True, env=wide
    )
    if found := re.search(r"--index-url.*?\(default (https?://[^\s)]+)", printed, re.DOTALL):
        return found[1].rstrip("/")
    raise BadInput("This machine's pip names no web index. Set mirror.pypi_upstream in cluster.yaml.")
