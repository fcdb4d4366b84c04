import csv
from pathlib import Path

import pytest

from appliance.evalsets import catalog
from appliance.evalsets.bundle import BundleReader
from appliance.evalsets.item import normalise

ROOT = Path(__file__).parent.parent
SOURCES = {"demo_tickets": "tickets.csv", "demo_solved": "solved.csv"}


def source_rows(name):
    with (ROOT / "examples" / "demo" / SOURCES[name]).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("name", SOURCES)
def test_a_shipped_bundle_holds_exactly_the_rows_of_its_csv(name, store):
    manifest = catalog.adopt(store.bundles, ROOT / "evalsets" / name / "1")
    items = BundleReader(catalog.parquet(store.bundles, manifest), manifest).rows(0, manifest.rows)

    segmented = manifest.kind == "evalset"
    assert sorted((item.id, item.input, item.target, item.segment) for item in items) == sorted(
        (row["id"], row["text"], row["intent"], row["channel"] if segmented else "")
        for row in source_rows(name)
    )


@pytest.mark.parametrize("name", SOURCES)
def test_a_shipped_bundle_is_confidential_yet_always_ready_to_run(name):
    manifest = catalog.read_manifest(ROOT / "evalsets" / name / "1")

    assert manifest.data_classification == "confidential"
    assert not manifest.requires_approval
    assert manifest.expires_at is None


def test_no_key_is_shipped():
    shipped = {path.name for path in (ROOT / "evalsets").glob("*/**/*") if path.is_file()}
    assert shipped == {catalog.DATASET, catalog.MANIFEST}


def test_no_ticket_appears_twice_or_in_both_sets():
    texts = [normalise(row["text"]) for name in SOURCES for row in source_rows(name)]
    assert len(set(texts)) == len(texts) == 360
