import shutil
import subprocess

import pytest

from appliance.cluster.proxmox import images
from appliance.system.assets import asset


@pytest.mark.skipif(
    not shutil.which("cloud-init"), reason="no cloud-init here; make test-infra brings its own"
)
@pytest.mark.parametrize("name", ["build.yaml", "guest.yaml"])
def test_the_cloud_init_files_pass_its_schema(name):
    command = ["cloud-init", "schema", "--config-file", asset("images") / name]
    assert "Valid" in subprocess.run(command, capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("build.yaml", "users: [root]", "users: [default]"),
        ("guest.yaml", "ssh_pwauth: false", "ssh_pwauth: true"),
        ("seal.sh", "set -eux", "set -eu"),
        ("sources.yaml", images.sources()[0].sha512, "f" * 128),
    ],
)
def test_any_change_to_the_recipe_is_a_new_version(tmp_path, monkeypatch, name, old, new):
    before, copy = images.version(), shutil.copytree(asset("images"), tmp_path / "images")
    monkeypatch.setattr(images, "asset", lambda _: copy)
    assert images.version() == before

    (copy / name).write_text((copy / name).read_text().replace(old, new))
    assert images.version() != before
