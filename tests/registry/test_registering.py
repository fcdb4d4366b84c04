"""What the store's host checks of a bundle that a client built."""

from datetime import UTC, datetime, timedelta

import pytest

from appliance.evalsets import catalog
from appliance.governance import retention
from appliance.registry import registering
from appliance.schema.errors import BadInput, Refused
from appliance.schema.manifest import Blocks, Harness
from appliance.schema.person import Person
from appliance.store import bundle_files
from appliance.store.locations import send
from appliance.store.objects import dataset_key, upload_key
from support.backends import BOTH, built, sha, store_on

OPERATOR = Person(name="bo", roles={"operator"})
STEWARD = Person(name="ada", roles={"data_steward"})
TOMORROW = datetime.now(UTC) + timedelta(days=1)


@pytest.fixture(params=BOTH)
def either(request, home):
    with store_on(request, home, records=False) as store:
        yield store


def uploaded(store, manifest, content):
    registering.bundle_key(store, OPERATOR, manifest.name, manifest.version)
    slot = registering.upload_slot(store, OPERATOR, manifest, sha(content), len(content))
    send(slot, content)
    return slot


def datasets(store):
    keys = store.objects.listing("evalsets/") | store.objects.listing("uploads/")
    return [key for key in keys if key.endswith(".parquet")]


def test_a_registered_bundle_has_its_manifest_beside_it_and_the_servers_date(either, tmp_path):
    manifest, content = built(tmp_path / "a", created_at=datetime(2999, 1, 1, tzinfo=UTC))
    uploaded(either, manifest, content)
    done = registering.register(either, OPERATOR, manifest, sha(content))
    assert done.created
    assert done.manifest.created_at < TOMORROW
    assert catalog.find(either.bundles, "tickets") == done.manifest
    assert either.objects.get("evalsets/tickets/1/manifest.yaml") == catalog.sealed(done.manifest)
    assert registering.upload_slot(either, OPERATOR, manifest, sha(content), len(content)) is None
    assert registering.bundle_key(either, OPERATOR, "tickets", "1") is None
    assert not registering.register(either, OPERATOR, manifest, sha(content)).created


def test_an_upload_url_never_overwrites_a_registered_bundle(either, tmp_path):
    first, rival = built(tmp_path / "a"), built(tmp_path / "b", "other")
    uploaded(either, *first)
    slot = uploaded(either, *rival)
    registering.register(either, OPERATOR, first[0], sha(first[1]))
    send(slot, rival[1])
    with pytest.raises(Refused, match="immutability"):
        registering.register(either, OPERATOR, rival[0], sha(rival[1]))
    with pytest.raises(Refused, match="immutability"):
        uploaded(either, *rival)
    assert either.objects.get(dataset_key(first[0])) == first[1]
    assert datasets(either) == [dataset_key(first[0])]


def test_a_file_without_the_stated_digest_is_not_registered(either, tmp_path):
    manifest, content = built(tmp_path / "a")
    registering.bundle_key(either, OPERATOR, "tickets", "1")
    with pytest.raises(BadInput, match="is missing"):
        registering.register(either, OPERATOR, manifest, sha(content))
    either.objects.put(upload_key(manifest, sha(content)), content[:-1])
    with pytest.raises(BadInput, match="does not match the digest"):
        registering.register(either, OPERATOR, manifest, sha(content))
    assert (catalog.references(either.bundles), datasets(either)) == ([], [])


def test_a_confidential_file_in_clear_is_not_registered(either, tmp_path):
    manifest, _ = built(tmp_path / "a")
    uploaded(either, manifest, content := catalog.parquet(tmp_path / "a", manifest))
    with pytest.raises(BadInput, match="is not encrypted"):
        registering.register(either, OPERATOR, manifest, sha(content))
    assert (catalog.references(either.bundles), datasets(either)) == ([], [])


def test_the_same_import_restores_a_lost_file_but_not_a_withdrawn_one(either, tmp_path):
    manifest, content = built(tmp_path / "a")
    for created in (True, False):
        either.objects.remove(dataset_key(manifest))
        uploaded(either, manifest, content)
        assert registering.register(either, OPERATOR, manifest, sha(content)).created == created
        bundle_files.verify(either, manifest)
    retention.withdraw(either, STEWARD, "tickets", None, "why")
    either.objects.put(upload_key(manifest, sha(content)), content)
    with pytest.raises(Refused, match="tombstone"):
        registering.register(either, OPERATOR, manifest, sha(content))
    assert datasets(either) == []


def test_an_import_that_was_abandoned_or_killed_is_swept(either, tmp_path, monkeypatch):
    def kill(*_):
        raise KeyboardInterrupt

    abandoned, killed = built(tmp_path / "a"), built(tmp_path / "a", version="2")
    uploaded(either, *abandoned), uploaded(either, *killed)
    monkeypatch.setattr(catalog, "enter", kill)
    with pytest.raises(KeyboardInterrupt):
        registering.register(either, OPERATOR, killed[0], sha(killed[1]))
    assert len(datasets(either)) == 2
    retention.expire(either, STEWARD, datetime.now(UTC))
    assert datasets(either) == [upload_key(abandoned[0], sha(abandoned[1]))]
    retention.expire(either, STEWARD, TOMORROW)
    assert datasets(either) == []


@pytest.mark.parametrize(
    "looser",
    [
        {"data_classification": "internal"},
        {"requires_approval": False},
        {"purpose": "training"},
        {"retention_days": None},
        {"retention_days": 366},
        {"allowed_roles": ("eval_worker", "operator")},
        {"blocks": Blocks(size=1, count=20)},
        {"task": "harness", "harness": Harness(task="gsm8k", version="1", method="generate")},
    ],
)
def test_a_manifest_loosened_after_the_upload_takes_a_data_steward(store, tmp_path, looser):
    manifest, content = built(tmp_path / "a")
    uploaded(store, manifest, content)
    loosened = manifest.model_copy(update=looser)
    with pytest.raises(Refused, match="data_steward"):
        registering.register(store, OPERATOR, loosened, sha(content))
    assert registering.register(store, STEWARD, loosened, sha(content)).created


@pytest.mark.parametrize(
    "wrong",
    [
        {"file_digest": "../../keys"},
        {"rows": 21},
        {"rows": 10**10, "blocks": Blocks(size=5, count=2 * 10**9)},
        {"blocks": Blocks(size=5, count=3, uneven={7: 10})},
        {"metrics": ()},
        {"task": "harness"},
        {"description": "x" * 2_000_000},
    ],
)
def test_a_manifest_that_no_import_makes_gets_no_slot(store, tmp_path, wrong):
    manifest = built(tmp_path / "a")[0].model_copy(update=wrong)
    with pytest.raises(BadInput, match="tickets/1"):
        registering.upload_slot(store, STEWARD, manifest, "0" * 64, 100)
    assert not (store.root / "uploads").exists()


def test_a_sets_key_stays_with_its_name_and_goes_to_importers_alone(store, tmp_path):
    with pytest.raises(Refused, match="operator"):
        registering.set_key(store, Person(name="cy", roles={"admin", "approver"}), "tickets")
    first, _ = built(store.bundles)
    key = registering.set_key(store, OPERATOR, "tickets")
    assert (
        key == registering.set_key(store, STEWARD, "tickets") == registering.set_key(store, STEWARD, "other")
    )
    catalog.key(tmp_path / "client", "tickets", bytes.fromhex(key))
    assert built(tmp_path / "client", version="2")[0].file_digest == first.file_digest
