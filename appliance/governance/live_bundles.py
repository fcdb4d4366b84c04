"""Which bundles may still be used."""

from datetime import datetime

from appliance.evalsets import catalog
from appliance.governance.policy import site_policy
from appliance.schema.errors import BadInput
from appliance.schema.manifest import Manifest
from appliance.store.store import Store


class LiveBundles:
    """The bundles that are neither withdrawn nor past their retention. Each is looked up once."""

    def __init__(self, store: Store, now: datetime) -> None:
        self._store, self._now, self._policy = store, now, site_policy(store)
        self._found: dict[str, Manifest | None] = {}

    def get(self, ref: str) -> Manifest | None:
        if ref not in self._found:
            try:
                manifest = catalog.find(self._store.bundles, *ref.split("/"))
                end = self._policy.expiry(manifest)
                self._found[ref] = None if end and self._now >= end else manifest
            except BadInput:
                self._found[ref] = None
        return self._found[ref]

    def holds(self, *refs: str) -> bool:
        return all(map(self.get, refs))
