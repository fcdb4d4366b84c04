"""Release 0.1.0 stored names in clear. This takes them out of the catalog and the database."""

import secrets
from functools import partial
from typing import Any

from appliance.evalsets import catalog, keys, names
from appliance.schema.manifest import Manifest
from appliance.store import memo_rows, run_rows
from appliance.store.objects import bundle_prefix
from appliance.store.store import Store

_SIMILAR = "similar-1-"
_KINDS = ("classes", "segments", "fields")


def hide(store: Store, manifest: Manifest) -> None:
    """Put one bundle's names under its key. After a kill, call it again. Sealed folders stay as they are."""
    with catalog.writing(store.bundles):
        clear = catalog.describe(store.bundles, manifest.name, manifest.version)
        if not clear.exposes_names:
            return
        for run_id in memo_rows.under(store, _SIMILAR):
            memo_rows.forget(store, _SIMILAR + run_id)
        # The names of a bundle that is gone go under a key that nobody keeps.
        gone = catalog.tombstone(store.bundles, clear) or keys.destroyed(store.bundles, clear.ref)
        key = secrets.token_bytes(32) if gone else keys.make(store.bundles, clear.ref)
        hidden = names.hidden(clear, key).model_copy(update={"first_digest": clear.identity})
        run_rows.rewrite(store, hidden.file_digest, partial(_in_run, hidden))
        copy = bundle_prefix(hidden) + catalog.MANIFEST
        if store.objects.folder != store.root and store.objects.get(copy):
            store.objects.put(copy, catalog.sealed(hidden))
        # Last, since a manifest that exposes its names is the sign that there is work left.
        catalog.enter(store.bundles, hidden)


def _in_run(manifest: Manifest, plan: Any, results: Any) -> None:
    for held in (plan["evalsets"], plan.get("corpora", {})):
        if (old := held.get(manifest.name)) and old["version"] == manifest.version:
            held[manifest.name] = manifest.model_dump(mode="json")
            cards = filter(None, (results["baseline"], results.get("best"))) if results else ()
            for score in (one for card in cards for one in card["benchmarks"] if one["id"] == manifest.name):
                for kind in _KINDS:
                    tokens = dict(zip(old[kind], getattr(manifest, kind), strict=True))
                    for row in score[kind]:
                        row["name"] = tokens[row["name"]]
