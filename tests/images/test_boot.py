"""The template's recipe and a clone's first boots, under QEMU.

The image is built from Debian's packages in the likeness of its cloud image, so that no download is needed.
"""

import os
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager

import pytest
import yaml

from appliance.cluster.packaging.offline import upstreams
from appliance.cluster.packaging.versions import versions
from appliance.cluster.proxmox import images
from appliance.cluster.topology.schema import Mirror
from appliance.system.assets import asset
from support.clusters import cluster
from support.pulumi_mocks import resources

pytestmark = pytest.mark.skipif(
    not os.environ.get("APPLIANCE_TEST_SLOW"),
    reason="takes minutes, and needs root and QEMU: make test-infra",
)

PACKAGES = (
    *("cloud-init", "cloud-guest-utils", "netplan.io", "openssh-server", "sudo", "python3", "e2fsprogs"),
    *("linux-image-cloud-amd64", "systemd-sysv", "systemd-resolved", "udev", "dbus", "iproute2"),
)
BOOT_SECONDS = 1500


def run(*command, **options):
    done = subprocess.run([*map(str, command)], capture_output=True, text=True, timeout=3000, **options)
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-2000:]
    return done.stdout


@pytest.fixture(scope="module")
def debian(tmp_path_factory):
    """A folder with `disk`, `vmlinuz` and `initrd.img`, and the same files unpacked in `root`."""
    missing = [
        name for name in ("mmdebstrap", "qemu-system-x86_64", "qemu-img", "ssh") if not shutil.which(name)
    ]
    assert not missing, "apt install mmdebstrap qemu-system-x86 qemu-utils openssh-client"
    folder = tmp_path_factory.mktemp("debian")
    root = folder / "root"
    # The packages come from wherever this machine's own do.
    release = versions().debian.release
    source = f"deb {upstreams.debian_archives(Mirror()).debian} {release} main"
    proxies = [
        f"--aptopt={line}" for line in run("apt-config", "dump", "Acquire").splitlines() if "Proxy " in line
    ]
    packages = f"--include={','.join(PACKAGES)}"
    run("mmdebstrap", "--variant=minbase", packages, *proxies, release, root, source)
    run("systemctl", f"--root={root}", "enable", "systemd-networkd")
    (root / "etc/fstab").write_text("/dev/sda / ext4 rw 0 1\n")
    for name in ("vmlinuz", "initrd.img"):
        shutil.copy(next(root.glob(f"boot/{name}-*")), folder / name)
    run("mke2fs", "-q", "-t", "ext4", "-d", root, folder / "disk", "3G")
    yield folder
    shutil.rmtree(folder)


@contextmanager
def booted(debian, disk, disc, *devices):
    """With the hardware that Proxmox gives a worker."""
    (debian / "disc.iso").write_bytes(disc)
    command = [
        *(
            "qemu-system-x86_64",
            "-machine",
            "q35,accel=tcg",
            "-m",
            "1024",
            "-nodefaults",
            "-display",
            "none",
        ),
        *(
            "-kernel",
            debian / "vmlinuz",
            "-initrd",
            debian / "initrd.img",
            "-append",
            "root=/dev/sda console=ttyS0",
        ),
        *("-serial", f"file:{debian.parent / 'console.log'}", "-no-reboot", "-device", "virtio-scsi-pci"),
        *("-drive", f"if=none,id=disk,cache=unsafe,{disk}", "-device", "scsi-hd,drive=disk"),
        *(
            "-drive",
            f"if=none,id=disc,media=cdrom,file={debian / 'disc.iso'}",
            "-device",
            "scsi-cd,drive=disc",
        ),
        *devices,
    ]
    with subprocess.Popen(command) as machine:
        try:
            yield machine
        finally:
            machine.kill()


@pytest.fixture(scope="module")
def template(debian):
    with booted(debian, f"format=raw,file={debian / 'disk'}", images.build_disc()) as machine:
        assert machine.wait(BOOT_SECONDS) == 0
    return debian / "disk"


def proxmox_disc(vm, instance):
    """What Proxmox's cloud-init drive holds for a VM with these settings."""
    start, (nic,) = vm["initialization"], vm["networkDevices"]
    ip, dns = start["ipConfigs"][0]["ipv4"], start["dns"]
    user = {
        "hostname": vm["name"],
        "fqdn": f"{vm['name']}.{dns['domain']}",
        "manage_etc_hosts": True,
        "user": start["userAccount"]["username"],
        "ssh_authorized_keys": start["userAccount"]["keys"],
        "chpasswd": {"expire": False},
        "users": ["default"],
    }
    subnet = {"type": "static", "address": ip["address"], "gateway": ip["gateway"]}
    network = [
        {"type": "physical", "name": "eth0", "mac_address": nic["macAddress"].lower(), "subnets": [subnet]},
        {"type": "nameserver", "address": dns["servers"], "search": [dns["domain"]]},
    ]
    return images.seed_disc(
        {
            "user-data": "#cloud-config\n" + yaml.safe_dump(user),
            "meta-data": f"instance-id: {instance}\n",
            "network-config": yaml.safe_dump({"version": 1, "config": network}),
            "vendor-data": "",
        }
    )


def test_the_files_pass_cloud_inits_schema(debian):
    for name in ("build.yaml", "guest.yaml"):
        shutil.copy(asset("images") / name, debian / "root")
        assert "Valid" in run("chroot", debian / "root", "cloud-init", "schema", "--config-file", f"/{name}")


def test_the_template_holds_no_key_identity_or_account(template):
    def look(command):
        return run("debugfs", "-R", command, template)

    assert "sshd_config" in look("ls /etc/ssh")
    assert "ssh_host" not in look("ls /etc/ssh")
    assert look("cat /etc/machine-id") == ""
    assert "random-seed" not in look("ls /var/lib/systemd")
    assert "instance" not in look("ls /var/lib/cloud")
    assert ":1000:" not in look("cat /etc/passwd")
    assert look("cat /etc/cloud/cloud.cfg.d/99_appliance.cfg") == (asset("images") / "guest.yaml").read_text()


def test_a_clone_lets_the_admin_in_and_is_then_left_to_ansible(debian, template, tmp_path):
    key, disk = tmp_path / "key", debian / "clone"
    run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key)
    described = cluster(workers=1, admin={"ssh_keys": [key.with_suffix(".pub").read_text()]})
    vm = resources(described)["worker-01"].inputs
    run("qemu-img", "create", "-f", "qcow2", "-F", "raw", "-b", template, disk, f"{vm['disks'][0]['size']}G")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    # Like the sandbox zone, this network leads nowhere.
    network = (
        f"user,id=net,restrict=on,net=10.40.0.0/24,host=10.40.0.1,hostfwd=tcp:127.0.0.1:{port}-10.40.0.11:22"
    )
    nic = (
        "-netdev",
        network,
        "-device",
        f"virtio-net-pci,netdev=net,mac={vm['networkDevices'][0]['macAddress']}",
    )
    settings = (
        "BatchMode=yes",
        "StrictHostKeyChecking=accept-new",
        f"UserKnownHostsFile={tmp_path / 'known'}",
    )
    ssh = [
        "ssh",
        "-F",
        "none",
        "-i",
        str(key),
        "-p",
        str(port),
        "-oConnectTimeout=60",
        *(f"-o{s}" for s in settings),
    ]

    def await_login():
        deadline = time.monotonic() + BOOT_SECONDS
        while (tried := subprocess.run([*ssh, "deploy@127.0.0.1", "true"], capture_output=True)).returncode:
            assert time.monotonic() < deadline, tried.stderr
            assert b"HAS CHANGED" not in tried.stderr
            time.sleep(5)

    def inside(command):
        return run(*ssh, "deploy@127.0.0.1", command).strip()

    with booted(debian, f"format=qcow2,file={disk}", proxmox_disc(vm, "first"), *nic):
        await_login()
        assert '"errors": []' in inside("systemctl is-system-running --wait; cat /run/cloud-init/result.json")
        assert inside("hostname; sudo -n python3 -c 'import os; print(os.getuid())'") == "worker-01\n0"
        assert inside("ip -4 route show default").startswith("default via 10.40.0.1 dev eth0")
        assert inside("sudo sshd -T | grep ^passwordauth") == "passwordauthentication no"
        assert inside("wc -l < /proc/swaps; wc -c < /etc/machine-id") == "1\n33"
        assert int(inside("df --output=size -BG / | tail -1").rstrip("G")) >= 15
        inside("echo 10.20.0.13 queue.internal | sudo tee -a /etc/hosts; sync")

    # Any change to a VM's cloud-init settings gives it a new instance id.
    with booted(debian, f"format=qcow2,file={disk}", proxmox_disc(vm, "second"), *nic):
        await_login()
        assert "queue.internal" in inside("cat /etc/hosts")
