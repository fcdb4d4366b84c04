"""A confidential set's class, segment and field names lie under its key, and tokens stand for them.

Plans, results, reports and evidence are made from manifests, so they hold tokens without knowing it.
"""

import base64
import hmac
import json
import re
import zlib
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, TypeVar, cast

from pydantic import BaseModel

from appliance.evalsets import keys
from appliance.schema.candidate import Candidate
from appliance.schema.manifest import Attachment, Manifest

TOKEN = re.compile(r"(?<![A-Za-z0-9._-])[A-Za-z0-9._-]++#\d+")

Value = TypeVar("Value")


def hidden(manifest: Manifest, key: bytes) -> Manifest:
    """The manifest as it may be stored. A schema, tools, a scorer or a rubric lie under the key too."""
    if manifest.exposes_attachments:
        digests = {
            kind: hmac.digest(key, text.encode(), "sha256").hex()
            for kind, text in manifest.attachments.items()
        }
        sealed = _sealed(key, manifest.attachments)
        manifest = manifest.model_copy(update={"attachments": digests, "sealed_attachments": sealed})
    if not manifest.exposes_names:
        return manifest
    tokens = [f"{manifest.name}#{number}" for number, _ in enumerate(manifest.names, start=1)]
    return _listing(manifest, tokens, _sealed(key, manifest.names))


def opened(manifest: Manifest, key: bytes | None) -> Manifest:
    """The manifest with its texts, for a prompt or a grader. Raises `keys.Unreadable` under another key."""
    if manifest.sealed_attachments:
        texts = _unsealed(key, manifest.sealed_attachments)
        manifest = manifest.model_copy(update={"attachments": texts, "sealed_attachments": None})
    return (
        _listing(manifest, _unsealed(key, manifest.sealed_names), None) if manifest.sealed_names else manifest
    )


def attachments(root: Path, manifest: Manifest) -> dict[Attachment, str]:
    """Their texts, or nothing once the bundle's key is gone."""
    key = keys.get(root, manifest.ref)
    return opened(manifest, key).attachments if key or not manifest.sealed_attachments else {}


def _sealed(key: bytes, value: object) -> str:
    return base64.b64encode(keys.encrypt(key, zlib.compress(json.dumps(value).encode()))).decode()


def _unsealed(key: bytes | None, sealed: str) -> Any:
    assert key
    return json.loads(zlib.decompress(keys.decrypt(key, base64.b64decode(sealed))))


def legend(root: Path, manifests: Iterable[Manifest]) -> dict[str, str]:
    """Each token's name, for those of the bundles that still have their keys."""
    found: dict[str, str] = {}
    for manifest in manifests:
        if manifest.sealed_names and (key := keys.get(root, manifest.ref)):
            try:
                found |= zip(manifest.names, opened(manifest, key).names, strict=True)
            except keys.Unreadable:
                continue
    return found


def shown(root: Path, manifests: Iterable[Manifest], value: Value) -> Value:
    """A model or text with names in place of these bundles' tokens. It is for a person: never store it."""
    known = legend(root, manifests)
    return replaced(value, lambda token: known.get(token[0], token[0])) if known else value


def replaced(value: Value, by: Callable[[re.Match[str]], str]) -> Value:
    return cast(Value, _replaced(value, by))


def _listing(manifest: Manifest, names: Sequence[str], sealed: str | None) -> Manifest:
    each = iter(names)
    lists = {
        kind: tuple(next(each) for _ in getattr(manifest, kind)) for kind in ("classes", "segments", "fields")
    }
    return manifest.model_copy(update=lists | {"sealed_names": sealed})


def _replaced(value: Any, by: Callable[[re.Match[str]], str]) -> Any:
    if isinstance(value, str):
        return TOKEN.sub(by, value) if "#" in value else value
    # A prompt is run again as it stands.
    if isinstance(value, BaseModel) and not isinstance(value, Candidate):
        changed = {name: new for name, old in value if (new := _replaced(old, by)) != old}
        return value.model_copy(update=changed)
    if isinstance(value, dict):
        return {_replaced(key, by): _replaced(part, by) for key, part in value.items()}
    return type(value)(_replaced(part, by) for part in value) if type(value) in (list, tuple) else value
