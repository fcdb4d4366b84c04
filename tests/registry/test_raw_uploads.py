import pytest

from appliance.dispatch.dispatcher import Dispatcher
from appliance.dispatch.shift import _Guarded
from appliance.evalsets import catalog, keys
from appliance.evalsets.request import Layout, Settings
from appliance.registry import indexes, raw_uploads
from appliance.registry.raw_uploads import Upload, import_upload, open_upload
from appliance.runs.standalone import local_dispatcher
from appliance.schema.errors import ApplianceError, BadInput, Refused
from appliance.schema.failure import Failure
from appliance.schema.job import ImportJob
from appliance.schema.person import Person
from appliance.store.locations import send
from appliance.store.objects import marks_key
from support.terminal import tickets

ANN, SAM = (
    Person(name=name, roles=frozenset({role}))
    for name, role in (("ann", "operator"), ("sam", "data_steward"))
)


class Nobody:
    alike, open, close, names, known = False, lambda *_: None, lambda _: None, tuple, dict


@pytest.fixture(scope="module")
def dispatcher():
    with local_dispatcher() as shared:
        yield shared


def asked(**settings):
    stated = Settings(name="tickets", version="1", **settings)
    return Upload(file_name="tickets.csv", layout=Layout(input="text", target="label"), settings=stated)


def sent(desk, person, upload):
    content = desk.csv("tickets", tickets(30)).read_bytes()
    opened = open_upload(desk.store, person, upload, len(content))
    send(opened.slot, keys.encrypt(bytes.fromhex(opened.key), content))
    return opened.upload_id


def test_a_worker_makes_the_bundle_that_the_command_line_would(desk, dispatcher):
    desk.evalset("typed", [{"text": row["text"], "label": row["label"]} for row in tickets(30)])
    first, second = (
        import_upload(desk.store, ANN, dispatcher, sent(desk, ANN, asked()), asked()) for _ in "12"
    )
    assert (first.created, second.created, first.manifest.retention_days) == (True, False, 365)
    assert first.manifest.content_digest == catalog.find(desk.store.bundles, "typed", "1").content_digest
    assert catalog.parquet(desk.store.bundles, first.manifest)
    # The server would otherwise have to read the items, to index them.
    typed = indexes.identities(desk.store, catalog.find(desk.store.bundles, "typed", "1"))
    assert desk.store.objects.get(marks_key(first.manifest))
    assert set(indexes.identities(desk.store, first.manifest)) == set(typed)
    assert not list((keys.folder(desk.store.bundles) / "-uploads").iterdir())
    assert desk.store.objects.listing("uploads/") == {}


def test_an_upload_is_its_senders_alone_and_on_their_terms(desk, dispatcher):
    public = asked(data_classification="public")
    with pytest.raises(Refused, match="data_steward"):
        open_upload(desk.store, ANN, public, 1)
    for size, fault in ((0, "is empty"), (2**28 + 1, "larger than 256 MiB")):
        with pytest.raises(BadInput, match=fault):
            open_upload(desk.store, ANN, asked(), size)
    upload_id = sent(desk, ANN, asked())
    with pytest.raises(BadInput, match="has not arrived"):
        import_upload(desk.store, SAM, dispatcher, upload_id, public)
    with pytest.raises(Refused):
        import_upload(desk.store, ANN, dispatcher, upload_id, public)
    assert desk.store.objects.listing("uploads/") == {}


def test_a_worker_cannot_loosen_the_terms(desk, dispatcher, monkeypatch):
    honest = raw_uploads._built
    monkeypatch.setattr(
        raw_uploads, "_built", lambda *given: honest(*given[:-1], asked(requires_approval=False))
    )
    with pytest.raises(ApplianceError, match="does not fit its job"):
        import_upload(desk.store, SAM, dispatcher, sent(desk, SAM, asked()), asked())
    assert not catalog.exists(desk.store.bundles, "tickets", "1")


def test_with_no_worker_the_upload_is_refused_and_deleted(desk, monkeypatch):
    monkeypatch.setattr("appliance.dispatch.lane._QUIET_SECONDS", 0)
    with Dispatcher(Nobody()) as empty, pytest.raises(ApplianceError, match="No worker takes jobs"):
        import_upload(desk.store, ANN, empty, sent(desk, ANN, asked()), asked())
    assert desk.store.objects.listing("uploads/") == {}


def test_a_clusters_worker_imports_from_no_path(tmp_path):
    job = ImportJob(
        index_key="00" * 32,
        id="0" * 24,
        endpoint="import",
        source=str(tmp_path),
        key="",
        upload_key="",
        request="",
        uploads={},
    )
    assert _Guarded().run(job).result.failure is Failure.PATH_REFUSED
