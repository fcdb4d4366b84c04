"""The folder of bundles: `<root>/<name>/<version>/{dataset.parquet, manifest.yaml}`. It parses no item."""

import fcntl
import hashlib
import os
import re
import secrets
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import BinaryIO

from pydantic import AwareDatetime

from appliance.evalsets import keys, names
from appliance.schema import documents
from appliance.schema.base import NAME_PATTERN, Format, Frozen, digest
from appliance.schema.errors import BadInput, Refused
from appliance.schema.manifest import BUNDLE_FORMAT, Manifest
from appliance.system.files import read_limited, write_whole

DATASET = "dataset.parquet"
MANIFEST = "manifest.yaml"
PRIVATE_BLOCK_SIZE = 5

_CHECKSUM = "dataset.sha256"
"""That of the encrypted file. A non-public bundle without one is in clear, as release 0.1.0 wrote it."""
_TOMBSTONE = "tombstone.yaml"
KEY_FILE, KEY_BYTES = ".key", 32
_DRAFT = ".manifest.draft"
_READ_ONLY = 0o400

Announce = Callable[[Manifest], None]
"""Told of a new bundle just before it exists, so that no kill leaves one that the audit log lacks."""


class Tombstone(Frozen):
    """Why a bundle's items are gone."""

    format: Format = 1
    reason: str
    by: str
    at: AwareDatetime


class Damaged(Refused):
    """A bundle is not as it was written."""

    def __init__(self, ref: str, cause: str) -> None:
        fix = "Restore it from a backup, or import the data under a new version."
        super().__init__("the integrity check", f"{ref} is damaged: {cause}. {fix}")
        self.cause = cause


def references(root: Path) -> list[tuple[str, str]]:
    """The name and version of every bundle, be it sound, damaged or buried."""
    found = ((path.parent.parent.name, path.parent.name) for path in root.glob(f"*/*/{MANIFEST}"))
    return sorted(pair for pair in found if all(map(_is_name, pair)))


def exists(root: Path, name: str, version: str | None = None) -> bool:
    """Whether the bundle was ever imported. A buried one exists."""
    return any(name == known and version in (None, held) for known, held in references(root))


def manifests(root: Path) -> list[Manifest]:
    """Every manifest whose seal holds, by name and then oldest first. Buried bundles are among them."""
    sound = []
    for name, version in references(root):
        with suppress(BadInput):
            sound.append(describe(root, name, version))
    return sorted(sound, key=lambda manifest: (manifest.name, manifest.created_at))


def versions(root: Path, name: str, version: str | None = None) -> list[str]:
    """The versions of `name`, or just `version`. An unknown one is bad input."""
    known = references(root)
    held = [each for owner, each in known if owner == name]
    if not held:
        hint = documents.near_miss(name, {owner for owner, _ in known})
        raise BadInput(
            f'There is no eval set or corpus "{name}".{hint} '
            "See `appliance evalset list`, or add it with `appliance evalset import`."
        )
    if version is not None and version not in held:
        raise BadInput(
            f'"{name}" has no version "{version}".{documents.near_miss(version, held)} '
            f"Its versions are {', '.join(held)}."
        )
    return held if version is None else [version]


def describe(root: Path, name: str, version: str | None = None) -> Manifest:
    """As `find`, but a buried bundle's manifest is returned too."""
    if version and _is_name(name) and _is_name(version) and (root / name / version / MANIFEST).is_file():
        return _stored(root, name, version)
    held = [_stored(root, name, each) for each in versions(root, name, version)]
    return max(held, key=lambda manifest: manifest.created_at)


def find(root: Path, name: str, version: str | None = None) -> Manifest:
    """The manifest of a usable bundle, with its seal checked. No version stands for the one imported last."""
    manifest = describe(root, name, version)
    _refuse_if_buried(root, manifest)
    return manifest


def read_manifest(folder: Path) -> Manifest:
    """The manifest in a bundle's folder, wherever that lies, with its seal checked."""
    ref = f"{folder.parent.name}/{folder.name}"
    raw = read_limited(folder / MANIFEST, documents.MAX_BYTES)
    try:
        fields = documents.parse_mapping(raw, MANIFEST)
    except BadInput:
        raise Damaged(ref, f"{MANIFEST} is no longer a YAML mapping") from None
    written = str(fields.get("format"))
    if re.fullmatch(r"[0-9]{1,9}", written) and int(written) > BUNDLE_FORMAT:
        raise BadInput(
            f"{ref} has bundle format {written}, and this release reads format {BUNDLE_FORMAT}. "
            "Upgrade the appliance."
        )
    if fields.pop("seal", None) != digest(fields):
        raise Damaged(ref, f"{MANIFEST} was changed after the import")
    return documents.validate(Manifest, fields | {"format": BUNDLE_FORMAT}, f"The manifest of {ref}")


def dataset_path(root: Path, manifest: Manifest) -> Path:
    return _folder(root, manifest) / DATASET


def encrypted(root: Path, manifest: Manifest) -> bool:
    return not manifest.public and (_folder(root, manifest) / _CHECKSUM).exists()


def secret(root: Path, manifest: Manifest) -> bytes | None:
    """The key under which a bundle's files lie, or None if they are in clear. Raises if it is gone."""
    return keys.of(root, manifest) if encrypted(root, manifest) else None


def secret_for_import(root: Path, name: str, version: str) -> bytes | None:
    """The key for a non-public bundle that is being imported. One that is there never gets a second key."""
    if not exists(root, name, version):
        return keys.make(root, f"{name}/{version}")
    return secret(root, find(root, name, version))


def checksum(root: Path, manifest: Manifest) -> str:
    """The SHA-256 of the file as it is stored. The manifest's `file_digest` is that of the file in clear."""
    if not encrypted(root, manifest):
        return manifest.file_digest
    return (_folder(root, manifest) / _CHECKSUM).read_text(errors="replace").partition(" ")[0]


def note_checksum(root: Path, manifest: Manifest, sha256: str) -> None:
    """From now on the bundle counts as encrypted."""
    write_whole(_folder(root, manifest) / _CHECKSUM, f"{sha256}  {DATASET}\n", _READ_ONLY)


def verify_file(path: Path, manifest: Manifest, sha256: str) -> None:
    _compare(_read(path, manifest), sha256, manifest)


def decrypted(stored: bytes, manifest: Manifest, key: bytes | None) -> bytes:
    """A bundle's Parquet file, once its digest has matched the manifest's."""
    try:
        content = keys.decrypt(key, stored)
    except keys.Unreadable:
        raise Damaged(manifest.ref, f"{DATASET} does not match its key") from None
    _compare(content, manifest.file_digest, manifest)
    return content


def parquet(root: Path, manifest: Manifest) -> bytes:
    """`decrypted`, for a bundle whose file lies in the catalog."""
    return decrypted(_read(dataset_path(root, manifest), manifest), manifest, secret(root, manifest))


def _compare(content: bytes, sha256: str, manifest: Manifest) -> None:
    if hashlib.sha256(content).hexdigest() != sha256:
        raise Damaged(manifest.ref, f"{DATASET} does not match the digest in its manifest")


def tombstone(root: Path, manifest: Manifest) -> Tombstone | None:
    return tombstone_of(root, manifest.ref)


def tombstone_of(root: Path, ref: str) -> Tombstone | None:
    """A destroyed key counts as one, so a catalog from an older backup brings no bundle back."""
    if (path := root / ref / _TOMBSTONE).exists():
        return documents.parse(Tombstone, read_limited(path, documents.MAX_BYTES), str(path))
    if not keys.destroyed(root, ref):
        return None
    try:
        return Tombstone.model_validate_json(keys.why_destroyed(root, ref))
    except ValueError:
        at = datetime.fromtimestamp((keys.folder(root) / ref).stat().st_mtime, UTC)
        return Tombstone(reason="its key was destroyed", by="a data steward", at=at)


def revoke(root: Path, ref: str, reason: str, by: str) -> Tombstone:
    """Destroy a bundle's key. This needs no free space, no database and no sound manifest."""
    stone = tombstone_of(root, ref) or Tombstone(reason=reason, by=by, at=datetime.now(UTC))
    keys.destroy(root, ref, stone.model_dump_json().encode())
    return stone


def write_tombstone(root: Path, manifest: Manifest, reason: str, by: str) -> None:
    """Make the items unusable for good. The manifest stays, and so does the first tombstone."""
    stone = revoke(root, manifest.ref, reason, by)
    with writing(root):
        if not buried(root, manifest):
            write_whole(_folder(root, manifest) / _TOMBSTONE, documents.to_yaml(stone), _READ_ONLY)


def buried(root: Path, manifest: Manifest) -> bool:
    return (_folder(root, manifest) / _TOMBSTONE).exists()


@contextmanager
def using(root: Path, manifests: Iterable[Manifest]) -> Iterator[None]:
    """Hold this while sending these bundles' items, and stop once one is buried. Its deletion waits."""
    with ExitStack() as stack:
        for manifest in manifests:
            with suppress(FileNotFoundError):
                fcntl.flock(stack.enter_context(_handle(_folder(root, manifest))), fcntl.LOCK_SH)
        yield


def await_unused(root: Path, manifest: Manifest, seconds: float) -> bool:
    """Whether all who were `using` the bundle have stopped in that time."""
    deadline = time.monotonic() + seconds
    with _handle(_folder(root, manifest)) as handle:
        while time.monotonic() < deadline:
            with suppress(BlockingIOError):
                fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
                return True
            time.sleep(0.05)
    return False


def adopt(root: Path, bundle_folder: Path, announce: Announce | None = None) -> Manifest:
    """Copy a ready bundle, which is in clear, into the store. It keeps its order and its digests."""
    manifest = read_manifest(bundle_folder)
    dataset = decrypted(_read(bundle_folder / DATASET, manifest), manifest, None)
    with writing(root):
        # Its names are no secret, unless this store has made them one.
        held = exists(root, manifest.name, manifest.version) and describe(
            root, manifest.name, manifest.version
        )
        if manifest.exposes_names and (not held or held.public_names):
            manifest = manifest.model_copy(update={"public_names": True})
        return place(root, manifest, dataset, announce)


@contextmanager
def writing(root: Path) -> Iterator[None]:
    """Be the folder's only writer. What a killed writer left unfinished is removed first."""
    root.mkdir(parents=True, exist_ok=True, mode=0o700)
    with _handle(root) as handle:
        fcntl.flock(handle, fcntl.LOCK_EX)
        for draft in list(root.glob(f"*/*/{_DRAFT}")):
            _discard(draft.parent)
        yield


def twin(root: Path, manifest: Manifest) -> Manifest | None:
    """The stored bundle with this name, version, content and settings. Refuses if another is in its place."""
    if not exists(root, manifest.name, manifest.version):
        kinds = {other.kind for other in manifests(root) if other.name == manifest.name}
        if kinds - {manifest.kind}:
            holder = "an eval set" if manifest.kind == "corpus" else "a corpus"
            raise BadInput(f'The name "{manifest.name}" belongs to {holder}. Pass another --name.')
        return None
    held = describe(root, manifest.name, manifest.version)
    _refuse_if_buried(root, held)
    if held.content_digest != manifest.content_digest:
        difference = "other content"
    elif changed := [key for key, value in _settings(held).items() if value != _settings(manifest).get(key)]:
        difference = f"other settings ({', '.join(changed)})"
    else:
        return held
    raise Refused(
        "immutability",
        f"{held.ref} already exists with {difference}, and a bundle never changes. Pass a new --version.",
    )


def place(root: Path, manifest: Manifest, dataset: bytes, announce: Announce | None = None) -> Manifest:
    """Store a bundle, unless its twin is there. Call it inside `writing`.

    Only a public bundle reaches the disk in clear. It exists from the moment that its manifest is renamed
    into place.
    """
    folder = _folder(root, manifest)
    exposes = manifest.exposes_names or manifest.exposes_attachments
    if exposes and (key := secret_for_import(root, manifest.name, manifest.version)):
        manifest = names.hidden(manifest, key)
    if held := twin(root, manifest):
        try:
            verify_file(folder / DATASET, held, checksum(root, held))
        except Damaged:
            if held.file_digest != manifest.file_digest:
                raise
            _write_dataset(root, held, dataset)
        return held
    text = sealed(manifest)
    folder.mkdir(parents=True, exist_ok=True, mode=0o700)
    try:
        with _created(folder / _DRAFT) as draft:
            draft.write(text)
        _write_dataset(root, manifest, dataset)
        if announce:
            announce(manifest)
    except BaseException:
        _discard(folder)
        raise
    (folder / _DRAFT).replace(folder / MANIFEST)
    return manifest


def enter(root: Path, manifest: Manifest) -> None:
    """Add a bundle whose file the object store holds already. Call it inside `writing`, after `twin`."""
    write_whole(_folder(root, manifest) / MANIFEST, sealed(manifest), _READ_ONLY)


def site_key(root: Path) -> bytes:
    """The key under which an item has one identity in every set."""
    return _kept_key(root, root / KEY_FILE, "The catalog", secrets.token_bytes(KEY_BYTES))


def key(root: Path, name: str, first: bytes | None = None) -> bytes:
    """The key that orders all versions of a name. One that has none yet gets `first`, or else the site's.

    So an item keeps its place among the others under a new name too.
    """
    if not _is_name(name):
        raise BadInput(f'"{name}" cannot name a set. Use letters, digits, dots, dashes and underscores.')
    return _kept_key(root, root / name / KEY_FILE, name, first or site_key(root))


def sealed(manifest: Manifest) -> bytes:
    """The manifest as its file has it."""
    text = documents.to_yaml(manifest).encode()
    if (
        len(text) > documents.MAX_BYTES - 100
        or 2 * len(manifest.blocks.uneven) > documents.MAX_VALUES - 20_000
    ):
        raise BadInput(
            f"The manifest of {manifest.ref} would pass its limit of {documents.MAX_BYTES // 1024} KiB. "
            "Remove duplicate rows, shorten the prompt or pass a larger --block-size."
        )
    # The seal covers the fields as they are read back, so it outlives additions to the model.
    return text + f"seal: '{digest(documents.parse_mapping(text, MANIFEST))}'\n".encode()


def _kept_key(root: Path, path: Path, owner: str, first: bytes) -> bytes:
    if not path.exists():
        with writing(root):
            if not path.exists():
                write_whole(path, first, _READ_ONLY)
    if len(found := path.read_bytes()) != KEY_BYTES:
        raise Damaged(owner, f"its key, {path}, is not {KEY_BYTES} bytes long")
    return found


def _is_name(text: str) -> bool:
    return re.fullmatch(NAME_PATTERN, text) is not None


def _folder(root: Path, manifest: Manifest) -> Path:
    return root / manifest.name / manifest.version


def _stored(root: Path, name: str, version: str) -> Manifest:
    manifest = read_manifest(root / name / version)
    if (manifest.name, manifest.version) != (name, version):
        raise Damaged(f"{name}/{version}", f"its manifest is that of {manifest.ref}")
    return manifest


def _refuse_if_buried(root: Path, manifest: Manifest) -> None:
    if stone := tombstone(root, manifest):
        raise Refused(
            "a tombstone",
            f"the items of {manifest.ref} were deleted on {stone.at:%Y-%m-%d} by {stone.by}: "
            f"{stone.reason.rstrip('.')}. Use another version, or import a new one.",
        )


def _settings(manifest: Manifest) -> dict[str, object]:
    stated = manifest.model_dump(
        exclude={
            "created_at",
            "file_digest",
            "blocks",
            "columns",
            "template_columns",
            "holds_chats",
            "sealed_names",
            "sealed_attachments",
            "first_digest",
        }
    )
    optional = ("public_names", "groups", "labelled", "ordered_lists", "offers_tools", "attachments")
    return stated | {key: getattr(manifest, key) for key in optional} | {"block_size": manifest.blocks.size}


@contextmanager
def _created(path: Path) -> Iterator[BinaryIO]:
    path.unlink(missing_ok=True)
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, _READ_ONLY), "wb") as file:
        yield file
        file.flush()
        os.fsync(file.fileno())


@contextmanager
def _handle(folder: Path) -> Iterator[int]:
    handle = os.open(folder, os.O_RDONLY)
    try:
        yield handle
    finally:
        os.close(handle)


def _read(path: Path, manifest: Manifest) -> bytes:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        raise Damaged(manifest.ref, f"{DATASET} is missing") from None


def _write_dataset(root: Path, manifest: Manifest, dataset: bytes) -> None:
    key = None if manifest.public else secret_for_import(root, manifest.name, manifest.version)
    stored = keys.encrypt(key, dataset)
    with _created(dataset_path(root, manifest)) as file:
        file.write(stored)
    if key:
        note_checksum(root, manifest, hashlib.sha256(stored).hexdigest())


def _discard(folder: Path) -> None:
    if not (folder / MANIFEST).exists():
        for name in (DATASET, _CHECKSUM):
            (folder / name).unlink(missing_ok=True)
    (folder / _DRAFT).unlink(missing_ok=True)
    with suppress(OSError):
        folder.rmdir()
