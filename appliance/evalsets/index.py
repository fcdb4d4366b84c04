"""A bundle's index: keyed hashes by which the store's host knows items without reading them."""

from hashlib import blake2b
from typing import NamedTuple

import numpy as np

from appliance.evalsets import quotations
from appliance.evalsets.item import identity
from appliance.schema.manifest import Manifest

IDENTITY = np.dtype("<u8")


class Index(NamedTuple):
    identities: bytes
    """An `IDENTITY` per row, in stored order. An item has the same in every version and under every name."""
    marks: bytes
    """Entries of `quotations.MARK`."""


def build(parquet: bytes, manifest: Manifest, site_key: bytes) -> bytes:
    """Both parts of a bundle's index, one after the other."""
    from appliance.evalsets.bundle import BundleReader

    identities, marks = bytearray(), bytearray()
    with BundleReader(parquet, manifest) as reader:
        for row, item in enumerate(reader):
            identities += blake2b(identity(item).encode(), key=site_key, digest_size=8).digest()
            # A corpus of documents has no items, and a prompt may well repeat a sentence of a handbook.
            if not manifest.documents:
                marks += quotations.marks(row, item, site_key)
    return bytes(identities + marks)


def parsed(content: bytes, manifest: Manifest) -> Index | None:
    """None unless it could be this bundle's index."""
    end = manifest.rows * IDENTITY.itemsize
    if len(content) < end or (len(content) - end) % quotations.MARK.itemsize:
        return None
    index = Index(content[:end], content[end:])
    return None if (np.frombuffer(index.marks, quotations.MARK)["row"] >= manifest.rows).any() else index
