"""Use cases that read or write this machine's files. Through a server, only the outcome travels."""

import os
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from appliance.api.backend import call, opened, server_url

if TYPE_CHECKING:
    from appliance.governance.administration import PublicKeys
    from appliance.governance.evidence import Export
    from appliance.governance.keys import KeyInfo
    from appliance.registry.datasets import ImportResult
    from appliance.schema.manifest import Manifest


def import_file(kind: Literal["evalset", "corpus"], path: Path, options: dict[str, Any]) -> "ImportResult":
    """`options` are a layout's keys, a manifest's, and the further files. None stands for a default."""
    from appliance.evalsets.request import MAX_ATTACHMENT, Layout, Request, settings_from
    from appliance.registry.datasets import import_bundle, import_through
    from appliance.schema.documents import validate
    from appliance.system.texts import read_text

    flags = {key: value for key, value in options.items() if value is not None}
    tools = flags.get("tools")
    is_file = tools and (Path(tools).suffix == ".json" or os.path.isfile(tools))  # noqa: PTH113
    attached = [kind for kind in ("schema", "scorer", "rubric", *["tools"] * bool(is_file)) if kind in flags]
    if attached:
        flags["attachments"] = {kind: read_text(Path(flags.pop(kind)), MAX_ATTACHMENT) for kind in attached}
    if other := flags.pop("classes_of", None):
        flags |= {"task": flags.get("task") or "label", "classes": _classes_of(other)}
    layout = validate(
        Layout, {key: flags.pop(key) for key in Layout.model_fields if key in flags}, "The import"
    )
    join, manifest = flags.pop("join", None), flags.pop("manifest", None)
    settings = settings_from(flags, manifest and Path(manifest))
    request = Request(path=path, kind=kind, layout=layout, settings=settings, join=join)
    return import_through(call, request) if server_url() else import_bundle(*opened(), request)


def _classes_of(reference: str) -> tuple[str, ...]:
    """Of a set given as NAME or NAME/VERSION."""
    from appliance.registry.datasets import show_bundle
    from appliance.schema.errors import BadInput

    name, _, version = reference.partition("/")
    entry = call(show_bundle, name=name, version=version or None)
    if not (manifest := entry.manifest) or not manifest.classes:
        raise BadInput(f"{reference} has no classes. Give --classes-of a set whose task is label.")
    if manifest.sealed_names and not entry.names:
        raise BadInput(f"The class names of {manifest.ref} went with its key. Give --classes-of another set.")
    return manifest.classes


def pull(task: str, **options: Any) -> "Manifest":
    from appliance.registry import pull

    pulling = partial(pull.pull_through, call) if server_url() else partial(pull.pull, *opened())
    return pulling(task, **options)


def export_evidence(run_id: str, out: Path) -> "Export":
    from appliance.governance import administration, evidence
    from appliance.results.artifacts import export_through
    from appliance.store.store import Store

    if not server_url():
        return evidence.export(*opened(), run_id, out)
    return export_through(call, Store(), run_id, out, at_hand(call(administration.shown_key)).path)


def at_hand(key: "PublicKeys") -> "KeyInfo":
    """Its `path` is a file on this machine: through a server, a copy."""
    from appliance.governance.keys import KeyInfo
    from appliance.system.files import write_whole
    from appliance.web.credentials import folder_for

    path = key.path
    if url := server_url():
        path = folder_for(url) / "public.pem"
        write_whole(path, key.pem, mode=0o644)
    return KeyInfo(id=key.id, path=path, earlier=key.earlier)
