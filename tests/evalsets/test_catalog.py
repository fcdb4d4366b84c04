import shutil
import signal
import subprocess
import sys

import pytest

from appliance.evalsets import catalog, keys
from appliance.evalsets.bundle import BundleReader
from appliance.evalsets.item import Item
from appliance.schema.errors import BadInput, Refused

ITEMS = [Item(f"question {number}", "yes") for number in range(12)]


def edit(path, old, new):
    path.chmod(0o600)
    path.write_bytes(path.read_bytes().replace(old, new))


def test_a_bundle_is_three_read_only_files(root, write):
    manifest = write(ITEMS, version="1.10", classes=["007", "no", "null"])
    files = sorted((root / "tickets" / "1.10").iterdir())
    assert [file.name for file in files] == ["dataset.parquet", "dataset.sha256", "manifest.yaml"]
    assert not any(file.stat().st_mode & 0o222 for file in files)
    assert catalog.find(root, "tickets", "1.10") == manifest


def test_no_version_stands_for_the_one_imported_last(root, write):
    write(ITEMS, version="9")
    write(ITEMS, version="10")
    assert catalog.find(root, "tickets").version == "10"


def test_an_unknown_name_or_version_gets_a_suggestion(root, write):
    write(ITEMS)
    with pytest.raises(BadInput, match='Did you mean "tickets"'):
        catalog.find(root, "ticket")
    with pytest.raises(BadInput, match="Its versions are 1"):
        catalog.find(root, "tickets", "../tickets/1")


def test_a_version_takes_only_equal_content_and_settings(write):
    assert write(ITEMS) == write(ITEMS[::-1])
    with pytest.raises(Refused, match="other content"):
        write(ITEMS[1:])
    with pytest.raises(Refused, match=r"other settings \(requires_approval, block_size\)"):
        write(ITEMS, requires_approval=False, block_size=2)


def test_an_eval_set_and_a_corpus_cannot_share_a_name(write):
    write(ITEMS)
    with pytest.raises(BadInput, match="belongs to an eval set"):
        write(ITEMS, version="2", kind="corpus")


def test_a_hand_edit_of_the_manifest_is_noticed(root, write):
    write(ITEMS)
    edit(root / "tickets/1/manifest.yaml", b"requires_approval: true", b"requires_approval: false")
    with pytest.raises(catalog.Damaged, match="changed after the import"):
        catalog.find(root, "tickets")
    assert catalog.manifests(root) == []


def test_a_bundle_copied_to_another_version_is_noticed(root, write):
    write(ITEMS)
    shutil.copytree(root / "tickets/1", root / "tickets/2")
    with pytest.raises(catalog.Damaged, match="that of tickets/1"):
        catalog.find(root, "tickets", "2")


def test_a_newer_format_asks_for_an_upgrade(root, write):
    write(ITEMS)
    edit(root / "tickets/1/manifest.yaml", b"format: 1", b"format: 2")
    with pytest.raises(BadInput, match="Upgrade"):
        catalog.find(root, "tickets")


def test_a_newer_tombstone_asks_for_an_upgrade(root, write):
    catalog.write_tombstone(root, write(ITEMS), "Consent ended", "ann")
    edit(root / "tickets/1/tombstone.yaml", b"format: 1", b"format: 2")
    with pytest.raises(BadInput, match="Upgrade"):
        catalog.find(root, "tickets")


def test_a_changed_dataset_is_refused_until_the_same_import_restores_it(root, write, stored):
    manifest = write(ITEMS)
    path = catalog.dataset_path(root, manifest)
    edit(path, b"GCM-1", b"GCM-2")
    with pytest.raises(catalog.Damaged, match="does not match"):
        catalog.parquet(root, manifest)
    assert len(stored(write(ITEMS))) == 12


def test_a_buried_version_is_gone_for_good(root, write):
    manifest = write(ITEMS)
    catalog.write_tombstone(root, manifest, "consent withdrawn", "ada")
    assert keys.get(root, manifest.ref) is None
    assert catalog.manifests(root) == [manifest]
    for use in (lambda: catalog.find(root, "tickets"), lambda: write(ITEMS)):
        with pytest.raises(Refused, match="by ada: consent withdrawn"):
            use()


def ready(root, manifest):
    """Leaves the bundle in clear, as the demo's are."""
    path = catalog.dataset_path(root, manifest)
    edit(path, path.read_bytes(), catalog.parquet(root, manifest))
    return manifest


def test_a_ready_bundle_is_adopted_under_a_key_of_its_own(root, write, tmp_path):
    manifest = ready(root, write(ITEMS))
    other = tmp_path / "other"
    assert catalog.adopt(other, root / "tickets/1") == catalog.adopt(other, root / "tickets/1") == manifest
    assert len(BundleReader(catalog.parquet(other, manifest), manifest).rows(0, 99)) == 12
    assert catalog.dataset_path(other, manifest).read_bytes().startswith(keys.HEADER)


def test_a_lost_key_is_named_and_not_replaced(root, write):
    manifest = write(ITEMS)
    (keys.folder(root) / manifest.ref).unlink()
    for use in (
        lambda: catalog.parquet(root, manifest),
        lambda: catalog.secret_for_import(root, "tickets", "1"),
    ):
        with pytest.raises(keys.NoKey, match=r"Restore .*tickets/1 from its backup"):
            use()


def test_a_killed_write_leaves_no_bundle_and_is_swept(root, write, tmp_path):
    ready(root, write(ITEMS))
    other = tmp_path / "other"
    script = (
        "import os, sys, pathlib; from appliance.evalsets import catalog;"
        f"pathlib.Path.replace = lambda *_: os.kill(os.getpid(), {signal.SIGKILL.value});"
        "catalog.adopt(*map(pathlib.Path, sys.argv[1:]))"
    )
    assert subprocess.run([sys.executable, "-c", script, other, root / "tickets/1"]).returncode < 0
    assert not catalog.exists(other, "tickets")
    assert [path.name for path in other.glob("*/*")] == ["1"]
    with catalog.writing(other):
        assert not list(other.glob("*/*"))
