"""The one copy of the bundles' keys, on the admin host. No backup holds a key, so none outlasts a withdrawal.

Keys travel as the base64 of a tar archive of the orchestrator's folder of keys.
"""

import base64
import io
import json
import re
import tarfile
from pathlib import Path

from appliance.cluster.secrets.vault import Vault
from appliance.cluster.site import Site
from appliance.evalsets.keys import is_key, is_mark
from appliance.schema.base import NAME_PATTERN
from appliance.schema.errors import BadInput


def path(site: Site) -> Path:
    return site.folder / "bundle-keys.json"


def kept(site: Site) -> dict[str, bytes]:
    """By bundle, its key's file or the mark that has taken its place."""
    return {
        ref: bytes.fromhex(text) for ref, text in json.loads(Vault(path(site)).get("keys") or "{}").items()
    }


def merge(site: Site, archive: str, restoring: bool = False) -> bool:
    """Take in the orchestrator's keys, and say whether any was new. A destroyed key stays destroyed.

    One that the orchestrator lacks is kept: a blank host must not cost the backups their keys.
    """
    before = kept(site)
    merged = dict(before)
    for ref, theirs in _unpacked(archive).items():
        ours = merged.setdefault(ref, theirs)
        if is_key(ours) and is_mark(theirs):
            merged[ref] = theirs
        elif is_key(ours) and ours != theirs and not restoring:
            raise BadInput(
                f"{ref} was imported anew, and {path(site)} holds the key of the earlier one. Move that file "
                "aside, and keep it for as long as the earlier backups."
            )
    if merged != before:
        Vault(path(site)).put("keys", json.dumps({ref: content.hex() for ref, content in merged.items()}))
    return merged != before


def packed(site: Site) -> str:
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode="w:gz") as archive:
        for ref, content in kept(site).items():
            entry = tarfile.TarInfo(ref)
            entry.size, entry.mode = len(content), 0o600
            archive.addfile(entry, io.BytesIO(content))
    return base64.b64encode(file.getvalue()).decode()


def _unpacked(text: str) -> dict[str, bytes]:
    """Only sound files at a bundle's name and version, which leaves out the keys of uploads."""
    if not text:
        return {}
    found = {}
    with tarfile.open(fileobj=io.BytesIO(base64.b64decode(text))) as archive:
        for entry in archive:
            parts = entry.name.removeprefix("./").split("/")
            named = len(parts) == 2 and all(re.fullmatch(NAME_PATTERN, part) for part in parts)
            if named and entry.isfile() and (file := archive.extractfile(entry)):
                found["/".join(parts)] = file.read()
    return {ref: content for ref, content in found.items() if is_key(content) or is_mark(content)}
