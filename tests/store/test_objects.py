"""The contract of `Objects`, and what only signed URLs can promise."""

import io
import socket
import tarfile
import time
from pathlib import Path

import httpx
import pytest

from appliance.evalsets.catalog import Damaged
from appliance.schema.errors import ApplianceError, BadInput
from appliance.store.locations import fetch, send
from appliance.store.objects import WRITE_HEADERS, Slot, dataset_key, upload_key
from appliance.store.outages import is_outage
from appliance.store.s3 import S3Objects
from appliance.worker.transfer import upload
from support.backends import BOTH, bucket, built, sha, store_on
from support.terminal import until


@pytest.fixture(params=BOTH)
def objects(request, home):
    with store_on(request, home, records=False) as store:
        yield store.objects


@pytest.fixture
def s3(minio):
    return bucket(minio)


@pytest.fixture
def bundle(tmp_path):
    return built(tmp_path / "client")


def status(method, url, **options):
    return httpx.request(method, url, trust_env=False, **options).status_code


def test_an_object_comes_back_as_it_was_last_put(objects):
    objects.check()
    assert objects.get("a/b") is None
    for content in (b"\0first\xff", b""):
        objects.put("a/b", content)
        assert objects.get("a/b") == objects.get("a/b", 100) == content
    objects.put("a/b", b"12345")
    assert objects.get("a/b", 3) == b"123"


def test_a_prefix_is_listed_and_deleted_without_its_neighbours(objects):
    for key in ("rows/a/1/x", "rows/a/1/deep/y", "rows/a/10/x"):
        objects.put(key, b"1")
    listed = objects.listing("rows/a/1/")
    assert sorted(listed) == ["rows/a/1/deep/y", "rows/a/1/x"]
    assert all(abs(written - time.time()) < 600 for written in listed.values())
    for _ in range(2):
        objects.delete("rows/a/1/")
    assert list(objects.listing("rows/")) == ["rows/a/10/x"]
    for _ in range(2):
        objects.remove("rows/a/10/x")
    assert objects.listing("rows/") == objects.listing("never/") == {}


def test_grants_lead_to_their_object(objects):
    upload(objects.write_grant("rows/a/x", 60), b"row")
    assert (
        fetch(objects.read_grant("rows/a/x", 60)) == fetch(objects.download_grant("rows/a/x", 60)) == b"row"
    )


def test_an_upload_becomes_the_bundle_once_it_is_accepted(objects, bundle):
    manifest, content = bundle
    with pytest.raises(Damaged, match="missing"):
        objects.accept_upload(manifest, sha(content))
    send(objects.upload_grant(manifest, sha(content), len(content), 60), content)
    with pytest.raises(Damaged, match="missing"):
        objects.verify_dataset(manifest, sha(content))
    objects.accept_upload(manifest, sha(content))
    objects.verify_dataset(manifest, sha(content))
    assert (objects.get(dataset_key(manifest)), objects.listing("uploads/")) == (content, {})


def test_other_bytes_are_neither_accepted_nor_verified(objects, bundle):
    manifest, content = bundle
    objects.put(upload_key(manifest, sha(content)), content[::-1])
    with pytest.raises(Damaged, match="digest"):
        objects.accept_upload(manifest, sha(content))
    assert objects.get(dataset_key(manifest)) is None
    objects.put(dataset_key(manifest), content[::-1])
    with pytest.raises(Damaged, match="digest"):
        objects.verify_dataset(manifest, sha(content))


def test_a_client_on_another_machine_writes_nothing_to_a_servers_path(tmp_path):
    with pytest.raises(BadInput, match="APPLIANCE_S3_URL"):
        send(Slot(location=str(tmp_path / "absent" / "dataset.parquet")), b"items")
    assert not Path(tmp_path / "absent").exists()


@pytest.mark.cluster
def test_a_signed_url_serves_one_key_and_one_method(s3):
    s3.put("a", b"mine"), s3.put("b", b"theirs")
    read, write = s3.read_grant("a", 60), s3.write_grant("a", 60)
    assert status("GET", read) == 200
    refused = [
        status("GET", read.replace("/a?", "/b?")),
        status("GET", read.replace("/a?", "/?")),
        status("GET", read.replace("Expires=60", "Expires=6000")),
        status("GET", read.partition("?")[0]),
        status("PUT", read, content=b"x"),
        status("DELETE", read),
        status("GET", write, headers=WRITE_HEADERS),
        status("PUT", write.replace("/a?", "/b?"), content=b"x", headers=WRITE_HEADERS),
    ]
    assert refused == [403] * 8
    assert (s3.get("a"), s3.get("b")) == (b"mine", b"theirs")


@pytest.mark.cluster
def test_a_url_to_write_can_neither_copy_an_object_nor_unpack_others(s3, bundle):
    manifest, content = bundle
    s3.put("secret", content)
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        tar.addfile(tarfile.TarInfo("secret"))
    copying = {"x-amz-copy-source": s3.address("secret").removeprefix("s3:/")}
    unpacking = {"x-amz-meta-snowball-auto-extract": "true"}
    rows = Slot(location=s3.write_grant("rows", 60), headers=WRITE_HEADERS)
    for slot, body in (
        (rows, archive.getvalue()),
        (s3.upload_grant(manifest, sha(content), len(content), 60), content),
    ):
        unguarded = {name: value for name, value in slot.headers.items() if name not in WRITE_HEADERS}
        for headers in (slot.headers | copying, unguarded | copying, slot.headers | unpacking):
            assert status("PUT", slot.location, content=body, headers=headers) >= 400
    assert (list(s3.listing("")), s3.get("secret")) == (["secret"], content)


@pytest.mark.cluster
def test_an_expired_url_is_rejected(s3):
    s3.put("a", b"kept")
    write, read = s3.write_grant("a", 1), s3.read_grant("a", 1)
    until(lambda: time.sleep(0.2) or status("GET", read) == 403)
    assert status("PUT", write, content=b"late", headers=WRITE_HEADERS) == 403
    with pytest.raises(ApplianceError, match="HTTP 403") as caught:
        fetch(read)
    assert ("Signature" not in str(caught.value), s3.get("a")) == (True, b"kept")


@pytest.mark.cluster
def test_an_upload_url_takes_the_stated_bytes_alone(s3, bundle):
    manifest, content = bundle
    slot = s3.upload_grant(manifest, sha(content), len(content), 60)
    for body, headers in ((content[::-1], slot.headers), (content[::-1], {}), (content + b"!", slot.headers)):
        assert status("PUT", slot.location, content=body, headers=headers) in (400, 403)
    assert s3.listing("uploads/") == {}


@pytest.mark.cluster
def test_a_bundle_that_was_replaced_without_a_checksum_is_damaged(s3, bundle):
    manifest, content = bundle
    upload(s3.write_grant(dataset_key(manifest), 60), content[::-1])
    with pytest.raises(Damaged, match="no SHA-256"):
        s3.verify_dataset(manifest, sha(content))


@pytest.mark.cluster
def test_clients_get_the_public_address_and_workers_the_inner_one(minio):
    public = minio.url.replace("127.0.0.1", "localhost")
    objects = bucket(minio, public_url=public)
    objects.put("a", b"1")
    assert objects.read_grant("a", 60).startswith(minio.url)
    assert objects.download_grant("a", 60).startswith(public)
    assert fetch(objects.download_grant("a", 60)) == b"1"


@pytest.mark.cluster
def test_the_bucket_is_made_on_first_use(minio):
    objects = S3Objects(minio.url, "made-on-use", minio.access_key, minio.secret_key)
    assert (objects.get("a"), objects.listing("a/")) == (None, {})
    objects.put("a", b"1")
    assert objects.get("a") == b"1"


@pytest.mark.cluster
def test_a_wrong_key_is_no_outage(minio):
    with pytest.raises(ApplianceError, match="APPLIANCE_S3_") as caught:
        S3Objects(minio.url, minio.new_bucket(), minio.access_key, "not-the-secret").get("a")
    assert not is_outage(caught.value)


def test_a_store_that_does_not_answer_is_an_outage():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(ApplianceError, match="does not answer") as caught:
            S3Objects(f"http://127.0.0.1:{closed.getsockname()[1]}", "bucket", "key", "secret").get("a")
    assert is_outage(caught.value)
