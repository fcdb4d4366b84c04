"""Edits to `cluster.yaml`, each undone at its end. `make lab-full` runs them."""

import contextlib
import hashlib
import json
import os
import re
import subprocess
import sys

import psutil
import pytest

from appliance.cluster.packaging import programs
from appliance.system.home import cache
from lab import machines, network
from lab.outside import PROXY_PORT, REQUESTS
from lab.place import CLUSTER_FILE, INTERNET, run
from support.terminal import until
from tests.conftest import ROOT

pytestmark = pytest.mark.slow


@contextlib.contextmanager
def edited(lab, change):
    before = CLUSTER_FILE.read_text()
    lab.edit(change)
    try:
        yield
    finally:
        CLUSTER_FILE.write_text(before)
        lab.edit(lambda file: None)


def ansible(playbook, *options):
    command = [sys.executable, "-m", "ansible", "playbook", playbook, "-e", '{"cluster_without": ["qdrant"]}']
    return psutil.Popen(
        [*command, *options],
        cwd=ROOT / "playbooks",
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        text=True,
    )


def changed(*options):
    """The hosts on which site.yml reports a change."""
    process = ansible("site.yml", *options)
    printed = process.communicate()[0]
    assert process.returncode == 0, printed[-3000:]
    return set(re.findall(r"(?m)^(\S+) +: ok=\d+ +changed=[1-9]", printed))


def test_check_names_what_an_edit_would_change_and_a_tag_changes_that_alone(lab):
    def state():
        unit = lab.on("registry", "cat /etc/systemd/system/appliance-logs-seal.service").stdout
        return "seal 30" in unit, "sympy" in lab.on("mirror", "cat /etc/appliance/nginx.conf").stdout

    def change(file):
        file["log_days"] = 30
        file["mirror"]["python_packages"].append("sympy")

    with edited(lab, change):
        assert changed("--check") == {"mirror", "registry"}
        assert state() == (False, False)
        assert changed("--tags", "logs", "--limit", "mirror,registry") == {"registry"}
        assert state() == (True, False)
    changed("--tags", "logs", "--limit", "registry")


def test_a_model_of_two_gib_is_copied_in_little_memory(lab, tmp_path, monkeypatch):
    (blobs := tmp_path / "blobs").mkdir()
    layers = []
    for size in (2, 2 * 2**30):
        with (blobs / "new").open("wb+") as file:
            file.truncate(size)
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        (blobs / "new").rename(blobs / f"sha256-{digest}")
        layers.append({"digest": f"sha256:{digest}"})
    (manifest := tmp_path / "manifests/registry.ollama.ai/library/large/1").parent.mkdir(parents=True)
    manifest.write_text(json.dumps({"config": layers[0], "layers": layers[1:]}))
    monkeypatch.setenv("OLLAMA_MODELS", str(tmp_path))

    with edited(lab, lambda file: file["models"].append({"name": "large:1"})):
        process, most = ansible("models.yml", "--limit", "ollama-01"), 0
        # The proportional size counts once the pages that Ansible's forks share.
        while process.poll() is None:
            with contextlib.suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                most = max(most, sum(one.memory_full_info().pss for one in family))
                process.wait(0.1)
        assert "failed=0" in process.communicate()[0]
    copy = f"/srv/models/blobs/sha256-{digest}"
    size = lab.on(
        "ollama-01", f"stat -c %s {copy}; rm -r {copy} /srv/models/manifests/*/library/large"
    ).stdout
    print(f"Ansible's processes held at most {most / 1e6:.0f} MB.")
    assert (int(size), most < 300e6) == (2 * 2**30, True)


def test_the_mirror_fetches_through_the_sites_proxy_and_has_no_other_way_out(lab):
    def change(file):
        file["mirror"] |= {"proxy": f"http://{INTERNET}:{PROXY_PORT}", "apt_packages": ["hello", "figlet"]}
        file["mirror"]["python_packages"].append("iniconfig")

    roles = ("--tags", "mirror,firewall", "--limit", "router,mirror")
    uv = "SSL_CERT_FILE=/etc/appliance/ca.pem $(ls /opt/programs/uv-*/bin/uv) pip install --no-cache"
    pip = f"{uv} --target /run/trial --python python3 --index-url https://mirror.internal:3141/simple/"
    with edited(lab, change):
        changed(*roles)
        assert lab.on("mirror", f"bash -c ': </dev/tcp/{INTERNET}/80'", check=False).returncode
        lab.on("mirror", "apt-get update --error-on=any")
        lab.on("worker-01", f"apt-get install --yes figlet && {pip} iniconfig")
        assert all(name in REQUESTS.read_text() for name in ("/figlet_", "/iniconfig-"))
    changed(*roles)


@pytest.fixture
def sites_ollama(tmp_path):
    """A real one, outside the cluster and open to its network."""
    run("tar", "-xf", programs.program("ollama").archive, "-C", tmp_path)
    settings = {"HOME": str(tmp_path), "OLLAMA_HOST": INTERNET, "OLLAMA_NOPRUNE": "1"}
    settings["OLLAMA_MODELS"] = str(cache() / "ollama" / "models")
    outside = ("ip", "netns", "exec", network.OUTSIDE)
    with subprocess.Popen([*outside, tmp_path / "bin/ollama", "serve"], env=os.environ | settings) as server:
        until(lambda: run(*outside, "ss", "-Hltn", "sport", "11434"))
        yield f"http://{INTERNET}:11434"
        server.terminate()


def test_a_run_uses_the_sites_own_ollama_which_no_worker_can_reach(lab, sites_ollama):
    with edited(lab, lambda file: file.update(ollama=[{"number": 2, "server": sites_ollama}])):
        assert "ollama-01" not in machines.names()
        lab.play("site.yml")
        assert lab.on("ollama-02", "test -e /srv/models", check=False).returncode
        failed = [one for one in lab.json("doctor", code=1)["checks"] if one["result"] == "failed"]
        assert [one["detail"] for one in failed] == ["it runs on the CPU"] * len(lab.site.cluster.models)
        assert lab.json("runs", "watch", lab.begin(lab.spec(40)))["status"] == "completed"
    lab.play("site.yml")
