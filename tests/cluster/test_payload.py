import hashlib
import http.server
import json
import subprocess
import sys
import threading
import zipfile
from functools import partial

import pytest

from appliance.cluster.packaging import models, programs
from appliance.cluster.packaging.offline import contents
from appliance.cluster.packaging.versions import Download
from appliance.cluster.packaging.wheel import wheel
from appliance.cluster.topology.schema import Model
from appliance.schema.errors import ApplianceError, BadInput
from appliance.system.files import file_digest


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("APPLIANCE_CACHE", str(tmp_path / "cache"))


def put_model(store, place, weights):
    digests = []
    for content in (b"{}", weights):
        digests.append({"digest": f"sha256:{hashlib.sha256(content).hexdigest()}"})
        (store / "blobs").mkdir(parents=True, exist_ok=True)
        (store / "blobs" / digests[-1]["digest"].replace(":", "-")).write_bytes(content)
    manifest = store / "manifests" / place
    manifest.parent.mkdir(parents=True, exist_ok=True)
    manifest.write_text(json.dumps({"config": digests[0], "layers": digests[1:]}))
    return file_digest(manifest)


@pytest.mark.parametrize(
    ("name", "place"),
    [
        ("tiny", "registry.ollama.ai/library/tiny/latest"),
        ("team/tiny:4b", "registry.ollama.ai/team/tiny/4b"),
        ("models.example/team/tiny:q8", "models.example/team/tiny/q8"),
    ],
)
def test_a_model_is_found_where_ollama_keeps_it(tmp_path, name, place):
    digest = put_model(tmp_path / "b", place, b"weights")
    (found,) = models.located([Model(name=name)], [tmp_path / "a", tmp_path / "b"], tmp_path / "pins")
    assert (found.digest, found.store, len(found.blobs)) == (digest, tmp_path / "b", 2)


def test_a_model_that_changed_on_the_admin_host_is_deployed_only_when_the_file_says_so(tmp_path):
    def locate(**given):
        return models.located([Model(name="tiny", **given)], [tmp_path], tmp_path / "pins")[0].digest

    place = "registry.ollama.ai/library/tiny/latest"
    with pytest.raises(BadInput, match=r"models\[0\].*ollama pull tiny"):
        locate()
    assert put_model(tmp_path, place, b"first") == locate()
    second = put_model(tmp_path, place, b"second")
    with pytest.raises(BadInput, match=f"digest: {second[:12]}"):
        locate()
    assert locate(digest=second[:12]) == second == locate()

    (tmp_path / "blobs" / f"sha256-{hashlib.sha256(b'second').hexdigest()}").unlink()
    with pytest.raises(BadInput, match="not a whole local model"):
        locate()


def test_a_download_with_another_checksum_is_not_kept(tmp_path):
    (tmp_path / "tool.tar").write_bytes(b"tool")
    handler = partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url, right = f"http://127.0.0.1:{server.server_port}/tool.tar", hashlib.sha256(b"tool").hexdigest()
        with pytest.raises(ApplianceError, match="pinned checksum"):
            programs.fetched(Download(source=url, sha256="0" * 64))
        assert list((tmp_path / "cache" / "downloads").iterdir()) == []
        with pytest.raises(ApplianceError, match="Put that file at"):
            programs.fetched(Download(source=f"{url}.gz", sha256=right))
        with pytest.raises(ApplianceError, match="missing or damaged"):
            programs.fetched(Download(source=url, sha256=right), offline=tmp_path / "bundle")
        assert programs.fetched(Download(source=url, sha256=right)).read_bytes() == b"tool"
        server.shutdown()


def test_the_wheel_for_an_offline_admin_host_finds_its_own_playbooks_and_demo(tmp_path):
    assert wheel() == wheel() != wheel(with_assets=True)
    zipfile.ZipFile(wheel(with_assets=True)).extractall(tmp_path / "site")
    script = "from appliance.system.assets import asset; print(asset('playbooks'))"
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path / "site", text=True)
    assert printed.startswith(str(tmp_path))
    assert "appliance-worker" in (tmp_path / printed.strip() / "../roles/runner/tasks/main.yml").read_text()
    assert (tmp_path / printed.strip() / "../evalsets/demo_tickets/1/dataset.parquet").exists()


def test_a_bundle_that_was_copied_in_part_is_refused(tmp_path):
    with pytest.raises(BadInput, match="holds no bundle"):
        contents.checked(tmp_path)
    (tmp_path / contents.PACKAGES).write_bytes(b"packages")
    assert contents.seal(tmp_path, ()) == contents.checked(tmp_path)
    (tmp_path / contents.PACKAGES).write_bytes(b"pack")
    with pytest.raises(BadInput, match=r"packages\.tar is missing or damaged"):
        contents.checked(tmp_path)
