"""What routing derives from a set. It lies under the set's own prefix and key, and goes with its items."""

from typing import TypeVar

from pydantic import BaseModel

from appliance.evalsets import catalog, keys
from appliance.schema.errors import BadInput
from appliance.schema.manifest import Manifest
from appliance.store import bundle_files
from appliance.store.store import Store
from appliance.store.versioned import read

Model = TypeVar("Model", bound=BaseModel)


def prefix(manifest: Manifest) -> str:
    return f"routing/{manifest.ref}/"


def keep(store: Store, manifest: Manifest, name: str, content: BaseModel | bytes) -> str:
    """Store a record, or a sweep's file for people to open. Returns its key."""
    key = prefix(manifest) + name
    if isinstance(content, bytes):
        store.objects.put(key, content)
    else:
        bundle_files.put(store, manifest, key, content.model_dump_json().encode())
    # A withdrawal may have come and gone while this was being made.
    if catalog.tombstone(store.bundles, manifest):
        store.objects.delete(prefix(manifest))
        catalog.find(store.bundles, manifest.name, manifest.version)
    return key


def load(store: Store, manifest: Manifest, model: type[Model], key: str) -> Model | None:
    address, fix = store.objects.address(key), "Delete it, and it is made anew where it is needed."
    try:
        raw = bundle_files.get(store, manifest, key)
    except keys.Unreadable:
        raise BadInput(f"{address} is damaged. {fix}") from None
    return None if raw is None else read(model, raw, address, fix)
