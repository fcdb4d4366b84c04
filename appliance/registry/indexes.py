"""Keeping bundles' indexes. One that did not come with its bundle is made from it, on first use."""

from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from appliance.evalsets import catalog, index, keys
from appliance.evalsets.index import IDENTITY, Index
from appliance.evalsets.quotations import MARK, Marks
from appliance.schema.manifest import Manifest
from appliance.store import bundle_files
from appliance.store.objects import identities_key, marks_key
from appliance.store.store import Store


def identities(store: Store, manifest: Manifest) -> NDArray[np.uint64]:
    """One per row. They outlive the items, if they were made in time. Otherwise this raises `Damaged`."""
    held = store.objects.get(identities_key(manifest)) or b""
    if len(held) != manifest.rows * IDENTITY.itemsize:
        held = _made(store, manifest).identities
    return np.frombuffer(held, IDENTITY)


def marks(store: Store, manifest: Manifest) -> Marks:
    held = None
    with suppress(keys.Unreadable):
        held = bundle_files.get(store, manifest, marks_key(manifest))
    if held is None or not index.parsed(identities(store, manifest).tobytes() + held, manifest):
        held = _made(store, manifest).marks
    return np.frombuffer(held, MARK)


def blocks_by_row(manifest: Manifest) -> NDArray[np.int64]:
    every = range(manifest.blocks.count)
    return np.repeat(every, list(map(manifest.blocks.rows, every)))


def keep(store: Store, manifest: Manifest, made: Index) -> None:
    store.objects.put(identities_key(manifest), made.identities)
    bundle_files.put(store, manifest, marks_key(manifest), made.marks)
    # A withdrawal writes its tombstone first, so it is either seen here or finds the marks afterwards.
    if catalog.tombstone(store.bundles, manifest):
        store.objects.remove(marks_key(manifest))


def _made(store: Store, manifest: Manifest) -> Index:
    content = index.build(bundle_files.parquet(store, manifest), manifest, catalog.site_key(store.bundles))
    made = index.parsed(content, manifest)
    assert made
    keep(store, manifest, made)
    return made
