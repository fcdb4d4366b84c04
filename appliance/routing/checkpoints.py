"""Routers by name and version. A checkpoint is JSON under its set's key, and is never changed."""

from hashlib import sha256
from typing import Literal

from appliance.evalsets import catalog
from appliance.governance.policy import require_role
from appliance.routing import derived
from appliance.routing.schema.router import SavedRouter
from appliance.routing.schema.spec import RouteSpec
from appliance.routing.setup import Setup, set_up
from appliance.schema.base import Frozen
from appliance.schema.documents import near_miss
from appliance.schema.errors import BadInput
from appliance.schema.manifest import Manifest
from appliance.schema.person import Person
from appliance.store import bundle_files, memo_rows
from appliance.store.store import Store
from appliance.store.versioned import read

_INDEX = "routing/router/"


class Entry(Frozen):
    """It outlives a deleted checkpoint, so that no version is used twice."""

    format: Literal[1] = 1
    name: str
    version: int
    evalset: str
    key: str
    digest: str


class Listed(Frozen):
    name: str
    version: int
    evalset: str
    checkpoint: str | None
    """None once it has been deleted with its set."""


def listed(store: Store, person: Person) -> list[Listed]:
    require_role(person, "viewer", "list routers")
    return [
        Listed(
            **entry.model_dump(include={"name", "version", "evalset"}),
            checkpoint=store.objects.address(entry.key) if store.objects.get(entry.key, 1) else None,
        )
        for entry in _entries(store)
    ]


def next_version(store: Store, name: str) -> int:
    return 1 + max((entry.version for entry in _entries(store) if entry.name == name), default=0)


def save(store: Store, manifest: Manifest, checkpoint: SavedRouter) -> Entry:
    name, version = checkpoint.name, checkpoint.version
    key = derived.keep(store, manifest, f"routers/{name}/{version}.json", checkpoint)
    stored = _digest(store, manifest, key)
    entry = Entry(name=name, version=version, evalset=manifest.ref, key=key, digest=stored)
    memo_rows.remember(store, f"{_INDEX}{name}/{version}", entry.model_dump_json())
    return entry


def find(store: Store, wanted: str) -> SavedRouter:
    """`wanted` is NAME, for the latest, or NAME/VERSION."""
    name, _, version = wanted.partition("/")
    entries = _entries(store)
    own = [entry for entry in entries if entry.name == name and version in ("", str(entry.version))]
    if not own:
        hint = near_miss(name, {entry.name for entry in entries} - {name})
        raise BadInput(f'There is no router "{wanted}".{hint} `appliance route list` shows them all.')
    entry = own[-1]
    manifest = catalog.find(store.bundles, *entry.evalset.split("/"))
    checkpoint = derived.load(store, manifest, SavedRouter, entry.key)
    if checkpoint is None or _digest(store, manifest, entry.key) != entry.digest:
        raise BadInput(f"The checkpoint of {name}/{entry.version} is missing or was changed. Train it again.")
    return checkpoint


def reopened(store: Store, person: Person, checkpoint: SavedRouter, spec: RouteSpec | None = None) -> Setup:
    """The router's setup under today's policy, if its models are still those that it was trained for."""
    setup = set_up(store, person, spec or checkpoint.spec, checkpoint.spec_text, "evaluation")
    router = f"{checkpoint.name}/{checkpoint.version}"
    for name, now in model_digests(setup).items():
        if now != checkpoint.models.get(name):
            raise BadInput(f'"{name}" has changed since {router} was trained. Put it back, or train again.')
    for name, pin in setup.pins.items():
        if lost := set(checkpoint.menu.endpoints[name]) - set(pin.endpoints):
            raise BadInput(f'{router} expects "{name}" on {min(lost)}. Put it back there, or train again.')
    if checkpoint.menu.embeds_at not in setup.embedder.endpoints:
        raise BadInput(f"{router} embeds on {checkpoint.menu.embeds_at}. Put it back, or train again.")
    return setup


def model_digests(setup: Setup) -> dict[str, str]:
    return {pin.name: pin.digest for pin in (*setup.pins.values(), setup.embedder)}


def _entries(store: Store) -> list[Entry]:
    entries = (read(Entry, text, f"The router {key}") for key, text in memo_rows.under(store, _INDEX).items())
    return sorted(entries, key=lambda entry: (entry.name, entry.version))


def _digest(store: Store, manifest: Manifest, key: str) -> str:
    return sha256(bundle_files.get(store, manifest, key) or b"").hexdigest()
