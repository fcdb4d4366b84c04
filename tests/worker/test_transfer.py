import gc
import traceback
import weakref

import pytest

from appliance.schema.failure import Failed, Failure
from appliance.worker import transfer
from appliance.worker.transfer import BundleCache, upload
from support import jobs


@pytest.fixture
def shelves(monkeypatch):
    monkeypatch.setattr(transfer, "_RECHECK_SECONDS", 0)
    monkeypatch.setattr(transfer, "_UPLOAD_PAUSES", (0, 0))
    with jobs.Shelves() as server:
        yield server


@pytest.fixture
def words(shelves, tmp_path):
    return shelves.hold(jobs.bundle(tmp_path))


def failure_of(action, *arguments):
    with pytest.raises(Failed) as caught:
        action(*arguments)
    assert jobs.SIGNATURE not in "".join(traceback.format_exception(caught.value))
    return caught.value.failure


def test_a_bundle_is_fetched_once_past_any_proxy_and_dropped_when_withdrawn(shelves, words, monkeypatch):
    with jobs.Shelves() as proxy:
        monkeypatch.setenv("HTTP_PROXY", f"http://127.0.0.1:{proxy.server_port}")
        monkeypatch.setenv("NO_PROXY", "")
        monkeypatch.setenv("no_proxy", "")
        shelf = BundleCache()
        assert [len(shelf.open(words).blocks([0, 1])) for _ in range(2)] == [10, 10]
        assert (proxy.asked, [asked[2] for asked in shelves.asked]) == ([], [None, "bytes=0-0"])
    reader = weakref.ref(shelf.open(words))
    shelves.objects.clear()
    assert failure_of(shelf.open, words) is Failure.BUNDLE_DAMAGED
    gc.collect()
    assert reader() is None


@pytest.mark.parametrize(
    ("answer", "failure"),
    [
        ((404, {}), Failure.BUNDLE_DAMAGED),
        (b"other bytes", Failure.BUNDLE_DAMAGED),
        ((403, {}), Failure.STORAGE),
        ((503, {}), Failure.STORAGE),
        ((200, {"Content-Length": 100}), Failure.STORAGE),
        ((307, {"Location": "/moved"}), Failure.STORAGE),
    ],
)
def test_a_bad_object_is_final_and_a_bad_store_is_not(shelves, words, answer, failure):
    shelves.objects = {"/words": answer, "/moved": shelves.objects["/words"]}
    assert failure_of(BundleCache().open, words) is failure


def test_a_dead_store_is_a_storage_failure(shelves, words):
    shelves.__exit__()
    assert failure_of(BundleCache().open, words) is Failure.STORAGE
    assert failure_of(upload, shelves.url("/rows"), b"x") is Failure.STORAGE


def test_what_is_held_in_memory_is_bounded(shelves, words, tmp_path, monkeypatch):
    size = len(shelves.objects["/words"])
    monkeypatch.setattr(transfer, "MAX_BYTES", int(size * 1.5))
    shelf = BundleCache()
    for bundle in (words, shelves.hold(jobs.bundle(tmp_path, "other")), words):
        shelf.open(bundle)
    assert len(shelf._open) == 1
    monkeypatch.setattr(transfer, "MAX_BYTES", size - 1)
    assert failure_of(BundleCache().open, words) is Failure.BUNDLE_DAMAGED


def test_an_upload_arrives_whole_and_follows_no_redirect(shelves):
    upload(shelves.url("/rows"), b"rows")
    shelves.objects["/away"] = (307, {"Location": "/rows"})
    assert failure_of(upload, shelves.url("/away"), b"other") is Failure.STORAGE
    assert shelves.objects["/rows"] == b"rows"


@pytest.mark.cluster
def test_a_real_stores_grants_work_until_they_expire(minio, shelves, words):
    from appliance.store.s3 import S3Objects

    objects = S3Objects(minio.url, minio.new_bucket(), minio.access_key, minio.secret_key)
    upload(objects.write_grant("words", 600), shelves.objects["/words"])

    def at(key, seconds):
        return words.model_copy(update={"location": objects.read_grant(key, seconds)})

    shelf = BundleCache()
    assert [len(shelf.open(at("words", 600)).rows(0, 99)) for _ in range(2)] == [60, 60]
    assert failure_of(shelf.open, at("words", 0)) is Failure.STORAGE
    assert failure_of(shelf.open, at("absent", 600)) is Failure.BUNDLE_DAMAGED
