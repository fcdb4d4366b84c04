"""Building a bundle on the caller's host, and sending it to the object store."""

from collections.abc import Callable
from pathlib import Path

from appliance.evalsets import catalog
from appliance.runs import registering
from appliance.runs.calls import Call
from appliance.runs.registering import Registration
from appliance.schema.manifest import Manifest
from appliance.store.locations import send
from appliance.store.scratch import scratch


def upload(
    call: Call, name: str, key: str, build: Callable[[Path], Manifest], pull: str | None = None
) -> Registration:
    """`build` writes a bundle into the catalog that it is given, which is wiped before anything is sent."""
    from appliance.evalsets import index

    site_key = bytes.fromhex(call(registering.site_key))
    with scratch() as root:
        catalog.key(root, name, bytes.fromhex(key))
        manifest = build(root)
        path = catalog.dataset_path(root, manifest)
        content, indexed = path.read_bytes(), index.build(path, manifest, site_key)
    if slot := call(registering.upload_slot, manifest=manifest, size=len(content)):
        send(slot, content)
        send(call(registering.index_slot, manifest=manifest, size=len(indexed)), indexed)
    return call(registering.register, manifest=manifest, pull=pull)
