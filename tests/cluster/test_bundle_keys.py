"""The admin host's copy of the keys, with the playbooks' own shell commands."""

import getpass
import re
import shutil
import subprocess
from datetime import UTC, datetime

import pytest
import yaml

from appliance.accounts.local_user import local_person
from appliance.cluster.operations import backups
from appliance.cluster.secrets import bundle_keys
from appliance.evalsets import catalog, keys
from appliance.governance import retention
from appliance.governance.upkeep import keep_up
from appliance.schema.errors import BadInput
from appliance.store.store import Store
from support.backends import built
from tests.cluster.test_keyring import site
from tests.conftest import ROOT

__all__ = ["site"]


def task(file, name, store, stdin=""):
    tasks = yaml.safe_load((ROOT / "roles/backup/tasks" / file).read_text())
    script = next(one for one in tasks if one["name"] == name)["ansible.builtin.shell"]["cmd"]
    script = re.sub("{{ backup_keys }}", str(keys.folder(store.bundles)), script)
    script = script.replace("appliance:appliance", getpass.getuser())
    return subprocess.run(
        ["bash", "-c", script], input=stdin, capture_output=True, text=True, check=True
    ).stdout


def save_keys(site, store, restoring=False):
    return bundle_keys.merge(site, task("keys.yml", "Read the bundles' keys", store), restoring)


def test_an_old_backup_brings_back_every_set_but_a_withdrawn_one(site, store, tmp_path):
    gone, stays = (built(store.bundles, name=name)[0] for name in ("gone", "stays"))
    keys.make(store.bundles, "-uploads/under-way")
    assert [save_keys(site, store), save_keys(site, store)] == [True, False]
    shutil.copytree(store.root, tmp_path / "restored", ignore=shutil.ignore_patterns("evalsets.keys"))
    retention.withdraw(store, local_person(store), "gone", None, "Consent ended")
    assert save_keys(site, store)
    assert not save_keys(site, Store(tmp_path / "blank"))

    restored = Store(tmp_path / "restored")
    task("restore.yml", "Put them in place", restored, bundle_keys.packed(site))
    assert keep_up(restored, datetime.now(UTC)) == ["Deleted what was left of gone/1: Consent ended."]
    assert not catalog.dataset_path(restored.bundles, gone).exists()
    assert catalog.parquet(restored.bundles, stays) == catalog.parquet(store.bundles, stays)
    assert bundle_keys.kept(site).keys() == {"gone/1", "stays/1"}


def test_a_key_that_old_backups_need_is_not_replaced(site, store, tmp_path):
    built(store.bundles), built((other := Store(tmp_path / "other")).bundles)
    save_keys(site, store)
    with pytest.raises(BadInput, match="imported anew"):
        save_keys(site, other)
    assert not save_keys(site, other, restoring=True)


def test_a_backup_holds_no_key_and_is_refused_without_them(site, store, tmp_path):
    built(store.bundles)
    save_keys(site, store)
    (folder := tmp_path / "backup").mkdir()
    site.keyring.lasting_key("backup")
    backups.seal(site, folder)
    backups.check_keys(site, folder)
    assert not (folder / bundle_keys.path(site).name).exists()
    bundle_keys.path(site).unlink()
    with pytest.raises(BadInput, match="lacks the keys of tickets/1"):
        backups.check_keys(site, folder)
