import hashlib
import io
import json
from urllib.parse import parse_qs

import pycdlib
import pytest
from typer.testing import CliRunner

from appliance.cli.cluster import app
from appliance.cluster.proxmox import images, template
from appliance.schema.errors import ApplianceError, BadInput
from appliance.system.assets import asset
from support.clusters import cluster, nodes, written
from support.fake_proxmox import add_node, add_template, connected, reaching

pytestmark = pytest.mark.usefixtures("sealing")


def build(pve, folder=None, **proxmox):
    return template.build(cluster(proxmox=reaching(pve, **proxmox)), lambda _: None, folder)


def sent(pve, ending):
    bodies = (body for method, path, body in pve.requests if method == "POST" and path.endswith(ending))
    return [{key: value for key, (value,) in parse_qs(body.decode()).items()} for body in bodies]


def test_each_node_gets_a_shut_template_from_the_checksummed_image(pve):
    add_node(pve, 2)
    assert [one.built for one in build(pve, nodes=nodes(2))] == [True, True]

    name = f"mas-template-{images.version()}"
    assert [(vm.vmid, vm.node, vm.name, vm.template) for vm in pve.vms] == [
        (4201, "pve1", name, True),
        (4202, "pve2", name, True),
    ]
    assert {(one["url"], one["checksum"]) for one in sent(pve, "download-url")} == {
        (source.url, source.sha512) for source in images.sources()
    }
    assert not {"net0", "scsi2", "sshkeys", "cipassword"} & pve.vm(4201).config.keys()
    assert "net0" not in sent(pve, "/qemu")[0]
    options = connected(pve).get("nodes/pve1/qemu/4201/firewall/options")
    assert (options["enable"], options["policy_in"], options["policy_out"]) == (1, "DROP", "DROP")
    assert connected(pve).get("nodes/pve1/qemu/4201/firewall/rules") == []

    disc, found = pycdlib.PyCdlib(), io.BytesIO()
    disc.open_fp(io.BytesIO(pve.uploads[f"{name}.iso"]))
    disc.get_file_from_iso_fp(found, rr_path="/user-data")
    assert found.getvalue() == (asset("images") / "build.yaml").read_bytes()


def test_a_second_run_changes_nothing(pve, tmp_path):
    build(pve)
    pve.requests.clear()
    done = CliRunner().invoke(app, ["template", str(written(tmp_path, proxmox=reaching(pve))), "--json"])

    assert [one["built"] for one in json.loads(done.stdout)] == [False]
    assert {method for method, _, _ in pve.requests} == {"GET"}


def test_the_old_template_stays_until_the_new_one_is_ready(pve, monkeypatch):
    add_template(pve, name="mas-template-older")
    with monkeypatch.context() as stuck:
        stuck.setattr(template, "_SEAL_SECONDS", -1)
        with pytest.raises(ApplianceError, match="`qm terminal 4200` on pve1"):
            build(pve)
    assert pve.vm(4201).name == "mas-template-older"

    build(pve)
    assert [vm.name for vm in pve.vms] == [images.template_name(cluster())]


def test_a_failed_task_is_reported_in_proxmoxs_words(pve):
    pve.storages["local"]["avail"] = 0
    with pytest.raises(ApplianceError, match=r"failed at .*download-url: .* No space left"):
        build(pve)


def test_a_strangers_vm_under_a_templates_id_is_left_alone(pve):
    pve.add_vm(4201, "files")
    with pytest.raises(BadInput, match="4201 is that of files"):
        build(pve)
    assert {method for method, _, _ in pve.requests} == {"GET"}


def test_a_site_without_internet_uploads_checked_files(pve, tmp_path, monkeypatch):
    small = [
        source.model_copy(update={"sha512": hashlib.sha512(source.url.encode()).hexdigest()})
        for source in images.sources()
    ]
    monkeypatch.setattr(images, "sources", lambda: small)
    with pytest.raises(BadInput, match="is missing"):
        build(pve, tmp_path)
    for source in small:
        (tmp_path / source.file_name).write_text("damaged")
    with pytest.raises(BadInput, match="fails its checksum"):
        build(pve, tmp_path)
    for source in small:
        (tmp_path / source.file_name).write_text(source.url)

    assert build(pve, tmp_path)[0].built
    assert [pve.uploads[source.stored_name].decode() for source in small] == [source.url for source in small]
    assert sent(pve, "download-url") == []
