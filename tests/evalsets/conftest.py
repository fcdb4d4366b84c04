import itertools
import json

import pytest

from appliance.evalsets import catalog, names
from appliance.evalsets.bundle import BundleReader, write_bundle
from appliance.evalsets.importer import import_file
from appliance.evalsets.request import Layout, Request, Settings


@pytest.fixture
def root(tmp_path):
    return tmp_path / "bundles"


@pytest.fixture
def write(root):
    """Writes items as a confidential bundle."""

    def run(items, **changes):
        fields = {
            "name": "tickets",
            "version": "1",
            "task": "exact",
            "data_classification": "confidential",
            "pii": "none",
            "purpose": "evaluation_only",
            "retention_days": 30,
            "allowed_roles": ["eval_worker"],
            "requires_approval": True,
        }
        return write_bundle(root, items, **fields | changes)

    return run


@pytest.fixture
def stored(root):
    """A bundle's items in stored order."""

    def run(manifest):
        with BundleReader(catalog.parquet(root, manifest), manifest) as reader:
            return list(reader)

    return run


@pytest.fixture
def load(tmp_path, root, stored):
    """Imports a path, bytes, text or records. Gives the manifest, the items by input, and the findings."""
    versions = itertools.count(1)

    def run(content, file="in.csv", kind="evalset", **options):
        if isinstance(content, list):
            content, file = "".join(json.dumps(record) + "\n" for record in content), "in.jsonl"
        if isinstance(content, str | bytes):
            (tmp_path / file).write_bytes(content.encode() if isinstance(content, str) else content)
            content = tmp_path / file
        columns = {key: options.pop(key) for key in Layout.model_fields if key in options}
        request = Request(
            path=content,
            kind=kind,
            join=options.pop("join", None),
            layout=Layout(**{"input": "text", "target": "label"} | columns),
            settings=Settings(**{"name": kind, "version": str(next(versions))} | options),
        )
        manifest, _, findings = import_file(root, request)
        items = sorted(stored(manifest), key=lambda item: item.input)
        return names.shown(root, [manifest], manifest), items, findings

    return run
