"""A bundle's file and the objects derived from it, which lie under the bundle's key."""

import hashlib

from appliance.evalsets import catalog, keys
from appliance.schema.manifest import Manifest
from appliance.store.objects import UPLOADS, dataset_key, item_prefixes
from appliance.store.store import Store

SWEEPS = "sweeps/"
"""Under a bundle's `routing/`, the plots and tables that people open. They are numbers, and stay in clear."""


def put(store: Store, manifest: Manifest, key: str, content: bytes) -> None:
    store.objects.put(key, keys.encrypt(catalog.secret(store.bundles, manifest), content))


def get(store: Store, manifest: Manifest, key: str, limit: int | None = None) -> bytes | None:
    """None if it is not there. Raises `keys.Unreadable` if it is damaged, or has more than `limit` bytes."""
    stored = store.objects.get(key, limit)
    return None if stored is None else keys.decrypt(catalog.secret(store.bundles, manifest), stored)


def verify(store: Store, manifest: Manifest) -> None:
    """Raise `BadInput` unless the bundle's key is there, and its file with its checksum. Reads no item."""
    catalog.secret(store.bundles, manifest)
    store.objects.verify_dataset(manifest, catalog.checksum(store.bundles, manifest))


def parquet(store: Store, manifest: Manifest) -> bytes:
    if (stored := store.objects.get(dataset_key(manifest))) is None:
        raise catalog.Damaged(manifest.ref, f"{catalog.DATASET} is missing")
    return catalog.decrypted(stored, manifest, catalog.secret(store.bundles, manifest))


def encrypt_in_place(store: Store, manifest: Manifest) -> None:
    """Put a bundle from release 0.1.0 under a key. Its manifest and digests stay, so old evidence holds.

    The key comes first and the checksum last, and each object is replaced whole. After a kill, call it again.
    """
    root, objects = store.bundles, store.objects
    with catalog.writing(root):
        if catalog.encrypted(root, manifest):
            return
        secret = keys.make(root, manifest.ref)

        def replaced(key: str) -> bytes:
            stored = objects.get(key)
            if stored is not None and not stored.startswith(keys.HEADER):
                objects.put(key, stored := keys.encrypt(secret, stored))
            return stored or b""

        in_clear = (UPLOADS, f"routing/{manifest.ref}/{SWEEPS}")
        for prefix in item_prefixes(manifest):
            for key in (key for key in objects.listing(prefix) if not key.startswith(in_clear)):
                replaced(key)
        stored = replaced(dataset_key(manifest))
        try:
            catalog.decrypted(stored, manifest, secret)
        except catalog.Damaged:
            # No file has this checksum, so the bundle stays damaged until the same import restores it.
            stored = b""
        catalog.note_checksum(root, manifest, hashlib.sha256(stored).hexdigest())
