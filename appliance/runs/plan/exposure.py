"""What earlier runs read and showed of the same items, under whichever name and version they met them."""

from collections import defaultdict
from collections.abc import Collection
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from appliance.evalsets import catalog
from appliance.registry import indexes
from appliance.schema.errors import BadInput
from appliance.schema.manifest import Manifest
from appliance.store import read_rows
from appliance.store.store import Store

Mask = NDArray[np.bool_]


class Exposure(NamedTuple):
    """These are the fields of `DatasetUse` with the same names."""

    earlier_runs: int = 0
    exposed_items: int = 0
    exposed_blocks: int = 0
    most_reads: int = 0


def exposure(store: Store, run_id: str, manifest: Manifest, blocks: Collection[int]) -> Exposure:
    """How often other runs have read the items in these blocks."""
    if manifest.kind != "evalset":
        return Exposure()
    read = [mask for other, mask in _by_run(store, manifest, shown=False).items() if other != run_id]
    by_row = indexes.blocks_by_row(manifest)
    reads = sum(read, np.zeros(manifest.rows, int)) * np.isin(by_row, list(blocks))
    return Exposure(
        earlier_runs=len(read),
        exposed_items=int(np.count_nonzero(reads)),
        exposed_blocks=len(np.unique(by_row[reads > 0])),
        most_reads=int(reads.max()),
    )


def shown_blocks(store: Store, manifest: Manifest) -> dict[str, set[int]]:
    """By the run that was inspected, the bundle's blocks with an item that `runs inspect` went through."""
    by_row, shown = indexes.blocks_by_row(manifest), _by_run(store, manifest, shown=True)
    return {run_id: set(by_row[mask].tolist()) for run_id, mask in shown.items()}


def _by_run(store: Store, manifest: Manifest, shown: bool) -> dict[str, Mask]:
    masks: dict[str, Mask] = defaultdict(lambda: np.zeros(manifest.rows, bool))
    if refs := read_rows.bundles(store, shown):
        here = Whereabouts(store, indexes.identities(store, manifest))
        for ref in filter(here.overlaps, refs):
            for run_id, blocks in read_rows.by_run(store, ref, shown).items():
                masks[run_id] |= here.among(ref, blocks)
    return {run_id: mask for run_id, mask in masks.items() if mask.any()}


class Whereabouts:
    """Some items, and where bundles hold them."""

    def __init__(self, store: Store, identities: NDArray[np.uint64]) -> None:
        self._store, self._identities, self.count = store, identities, len(identities)
        self._blocks = cache(self._blocks_in)

    def overlaps(self, ref: str) -> bool:
        return bool((self._blocks(ref) >= 0).any())

    def among(self, ref: str, blocks: Collection[int]) -> Mask:
        return np.isin(self._blocks(ref), list(blocks))

    def _blocks_in(self, ref: str) -> NDArray[np.int64]:
        """Each item's block in that bundle, or -1."""
        try:
            manifest = catalog.describe(self._store.bundles, *ref.split("/"))
            theirs = indexes.identities(self._store, manifest)
        except BadInput:
            # Its items went before it had an index, or it is damaged. Neither should stop another set's run.
            return np.full(self.count, -1)
        order = np.argsort(theirs)
        rows = order[np.minimum(np.searchsorted(theirs[order], self._identities), len(theirs) - 1)]
        return np.where(theirs[rows] == self._identities, indexes.blocks_by_row(manifest)[rows], -1)
