"""A host of the lab: the image under an overlay of its own, booted by systemd-nspawn."""

import os
import shutil
import signal
import subprocess
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from appliance.cluster.topology.hosts import Host
from appliance.cluster.topology.schema import Cluster
from lab import network
from lab.place import FOLDER, run

_CGROUPS = Path("/sys/fs/cgroup")
_SETTINGS = {
    # A host sets its own network's parameters, and no other of this machine's kernel.
    "SYSTEMD_NSPAWN_API_VFS_WRITABLE": "network",
    # As on a real guest, /tmp is on the disk.
    "SYSTEMD_NSPAWN_TMPFS_TMP": "0",
    "SYSTEMD_NSPAWN_LOCK": "0",
}


def disk(name: str) -> Path:
    """All that the host has written."""
    return FOLDER / "hosts" / name / "upper"


def names() -> list[str]:
    return sorted(path.name for path in (FOLDER / "hosts").glob("*"))


def create(cluster: Cluster, host: Host, image: Path) -> None:
    """As Proxmox and cloud-init would leave it: a name, a host key and the admin's keys."""
    folder = disk(host.name).parent
    root = folder / "root"
    if root.is_mount():
        return
    # `volatile` makes a sync cost nothing, and leaves a mark there that would stop the next mount.
    shutil.rmtree(folder / "work", ignore_errors=True)
    for part in ("upper", "work", "root"):
        (folder / part).mkdir(parents=True, exist_ok=True)
    run(
        "mount",
        "-t",
        "overlay",
        "overlay",
        "-o",
        f"volatile,lowerdir={image},upperdir={folder}/upper,workdir={folder}/work",
        root,
    )
    servers = cluster.network.dns if host.role == "mirror" else ("127.0.0.1",)
    files = {
        "etc/hostname": f"{host.name}\n",
        "etc/hosts": f"127.0.0.1 localhost\n127.0.1.1 {host.name}\n",
        "etc/machine-id": f"{uuid.uuid4().hex}\n",
        "etc/resolv.conf": "".join(f"nameserver {server}\n" for server in servers),
    }
    home = "root"
    if host.ssh_user != "root":
        run(
            "chroot",
            root,
            "useradd",
            "--create-home",
            "--password=*",
            "--shell=/bin/bash",
            host.ssh_user,
            check=False,
        )
        files["etc/sudoers.d/admin"], home = (
            f"{host.ssh_user} ALL=(ALL) NOPASSWD: ALL\n",
            f"home/{host.ssh_user}",
        )
    files[f"{home}/.ssh/authorized_keys"] = "".join(f"{key}\n" for key in cluster.admin.ssh_keys)
    for name, text in files.items():
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).unlink(missing_ok=True)
        (root / name).write_text(text)
    if not (key := root / "etc/ssh/ssh_host_ed25519_key").exists():
        run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key)


def boot(cluster: Cluster, host: Host) -> None:
    """Its network is new too, so that no rule or setting outlasts a restart unless the host sets it again."""
    if leader(host.name):
        return
    network.detach(host.name)
    network.attach(cluster, host)
    folder, groups = disk(host.name).parent, _cgroups(host.name)
    for group in groups:
        group.mkdir(exist_ok=True)
    # Each needs a control group of its own, or their systemds would take each other's services for theirs.
    enter = "".join(f"echo $$ >{group}/cgroup.procs; " for group in groups)
    options = [
        *("--boot", "--quiet", "--register=no", "--keep-unit", "--console=passive", f"--machine={host.name}"),
        *("--resolv-conf=off", "--timezone=off", "--link-journal=no", "--settings=no"),
        "--capability=CAP_NET_ADMIN",
        f"--directory={folder / 'root'}",
        f"--network-namespace-path=/run/netns/{network.PREFIX}{host.name}",
    ]
    with (folder / "nspawn.log").open("ab") as log:
        process = subprocess.Popen(
            ["sh", "-ec", f'{enter}exec systemd-nspawn "$@"', "sh", *options],
            env={"PATH": os.environ["PATH"], **_SETTINGS},
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    (folder / "pid").write_text(str(process.pid))


def leader(name: str) -> int | None:
    """The process id of the host's systemd."""
    with suppress(OSError, IndexError):
        pid = (disk(name).parent / "pid").read_text()
        if f"--machine={name}\0" in Path(f"/proc/{pid}/cmdline").read_text():
            return int(run("pgrep", "--parent", pid, check=False).split()[0])
    return None


def inside(name: str) -> list[str]:
    """What goes before a command, for it to run on the host as root."""
    clean = ["env", "-i", "PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "HOME=/root", "TERM=xterm"]
    return ["nsenter", f"--target={leader(name)}", "--all", *clean]


def cut_power(name: str) -> None:
    while pid := leader(name):
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
        time.sleep(0.1)
    for group in _cgroups(name):
        for _ in range(100):
            with suppress(OSError):
                for folder, _, _ in os.walk(group, topdown=False):
                    Path(folder).rmdir()
                break
            time.sleep(0.1)


def destroy(name: str) -> None:
    cut_power(name)
    network.detach(name)
    if (root := disk(name).parent / "root").is_mount():
        run("umount", "--lazy", root)
    shutil.rmtree(root.parent)


def destroy_all() -> None:
    # Deleting a host's files mostly waits for the disk.
    with ThreadPoolExecutor(16) as pool:
        list(pool.map(destroy, names()))


def _cgroups(name: str) -> list[Path]:
    trees = (_CGROUPS, _CGROUPS / "systemd", _CGROUPS / "unified")
    return [tree / f"{network.PREFIX}{name}" for tree in trees if (tree / "cgroup.procs").exists()]
