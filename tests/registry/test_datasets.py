import pytest

from appliance.evalsets import catalog
from appliance.evalsets.request import Layout, Request, Settings
from appliance.registry import datasets
from appliance.schema.errors import Refused
from appliance.schema.person import Person

STEWARD = Person(name="ada", roles=frozenset({"data_steward"}))
OPERATOR = Person(name="bo", roles=frozenset({"operator"}))


@pytest.fixture
def asking(tmp_path):
    (tmp_path / "a.csv").write_text("text,label\na,x\nb,x\n")

    def request(**settings):
        layout = Layout(input="text", target="label")
        return Request(
            path=tmp_path / "a.csv", layout=layout, settings=Settings(name="n", version="1", **settings)
        )

    return request


@pytest.mark.parametrize(
    "looser",
    [
        {"data_classification": "public"},
        {"requires_approval": False},
        {"purpose": "training"},
        {"retention_days": None},
        {"allowed_roles": ["viewer"]},
        {"block_size": 1},
    ],
)
def test_only_a_data_steward_loosens_the_defaults(store, asking, looser):
    with pytest.raises(Refused, match="data_steward"):
        datasets.import_bundle(store, OPERATOR, asking(**looser))
    assert datasets.import_bundle(store, STEWARD, asking(**looser)).created


def test_an_operator_may_import_with_the_defaults_or_stricter(store, asking):
    assert datasets.import_bundle(store, OPERATOR, asking(retention_days=30)).manifest.requires_approval


def test_a_buried_bundle_is_listed_and_is_no_damage(store, asking):
    manifest = datasets.import_bundle(store, STEWARD, asking()).manifest
    catalog.write_tombstone(store.bundles, manifest, "expired", "ada")
    assert [entry.status for entry in datasets.list_bundles(store, OPERATOR, "evalset")] == ["deleted"]
    assert [entry.problem for entry in datasets.verify_bundles(store, OPERATOR, "n")] == [None]
