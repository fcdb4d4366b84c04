"""Building a bundle on the caller's host, and sending it to the object store."""

import hashlib
from collections.abc import Callable
from pathlib import Path

from appliance.evalsets import catalog, keys
from appliance.registry import registering
from appliance.registry.registering import Registration
from appliance.schema.manifest import Manifest
from appliance.store.calls import Call
from appliance.store.locations import send
from appliance.system.scratch import scratch


def upload(
    call: Call,
    name: str,
    key: str,
    build: Callable[[Path], Manifest],
    pull: str | None = None,
    private_version: str | None = None,
) -> Registration:
    """`build` writes a bundle into the catalog that it is given, which is wiped before anything is sent.

    `private_version` is the version of a bundle that is not public.
    """
    from appliance.evalsets import index

    site_key, secret = bytes.fromhex(call(registering.site_key)), None
    with scratch() as folder:
        catalog.key(root := folder / "catalog", name, bytes.fromhex(key))
        if private_version:
            secret = keys.from_hex(call(registering.bundle_key, name=name, version=private_version))
            keys.make(root, f"{name}/{private_version}", secret)
        manifest = build(root)
        content = catalog.dataset_path(root, manifest).read_bytes()
        indexed = keys.encrypt(secret, index.build(catalog.parquet(root, manifest), manifest, site_key))
    sha256 = hashlib.sha256(content).hexdigest()
    slot = call(registering.upload_slot, manifest=manifest, sha256=sha256, size=len(content))
    if slot and (secret or manifest.public):
        send(slot, content)
        send(call(registering.index_slot, manifest=manifest, size=len(indexed)), indexed)
    return call(registering.register, manifest=manifest, sha256=sha256, pull=pull)
