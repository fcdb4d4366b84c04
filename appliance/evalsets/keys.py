"""Each non-public bundle's own key, and AES-256-GCM under it. Without the key, no copy of the bundle opens.

The keys lie beside the catalog, as `<root>.keys/<name>/<version>`, so that a copy of the catalog holds none.
"""

import fcntl
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from appliance.schema.errors import BadInput
from appliance.schema.manifest import Manifest
from appliance.system.files import write_whole

HEADER = b"MAS-AES-GCM-1\n"
"""It starts every encrypted file. The nonce follows, then the ciphertext and its tag."""

_NONCE_BYTES, _TAG_BYTES, _KEY_BYTES = 12, 16, 32
OVERHEAD = len(HEADER) + _NONCE_BYTES + _TAG_BYTES

_LIVE = b"MAS-KEY-1\n"
_DESTROYED = b"MAS-KEY-1 destroyed".ljust(len(_LIVE) + _KEY_BYTES)
"""As long as a key's file, so that it takes the key's place on a full disk too."""


class NoKey(BadInput):
    """A bundle's key is destroyed or lost."""


class Unreadable(BadInput):
    def __init__(self) -> None:
        super().__init__(
            "An encrypted file is damaged, or is not under its set's key. Restore it from a backup."
        )


def folder(root: Path) -> Path:
    return root.with_name(f"{root.name}.keys")


def make(root: Path, ref: str, first: bytes | None = None) -> bytes:
    """The key of `name/version`. One that has none gets `first`, or a random one. Raises if destroyed."""
    with _locked(root):
        if not (get(root, ref) or destroyed(root, ref)):
            write_whole(folder(root) / ref, _LIVE + (first or secrets.token_bytes(_KEY_BYTES)))
            _sync((folder(root) / ref).parent)
        return _required(root, ref)


def get(root: Path, ref: str) -> bytes | None:
    """None if there is none, or no more."""
    held = _held(root, ref)
    return held[len(_LIVE) :] if is_key(held) else None


def of(root: Path, manifest: Manifest) -> bytes | None:
    """The key to pass to `encrypt` and `decrypt`: None for a public bundle. Raises `NoKey` if it is gone."""
    return None if manifest.public else _required(root, manifest.ref)


def is_key(file: bytes) -> bool:
    return file.startswith(_LIVE) and len(file) == len(_DESTROYED)


def is_mark(file: bytes) -> bool:
    """Whether it is what `destroy` leaves."""
    return file.startswith(_DESTROYED)


def to_hex(key: bytes | None) -> str | None:
    return key.hex() if key else None


def from_hex(key: str | None) -> bytes | None:
    return bytes.fromhex(key) if key else None


def destroy(root: Path, ref: str, why: bytes = b"") -> None:
    """Overwrite the key where it lies. What stays is a mark, by which this version never gets another."""
    path = folder(root) / ref
    with _locked(root):
        if destroyed(root, ref):
            return
        path.parent.mkdir(exist_ok=True, mode=0o700)
        try:
            with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600), "wb", buffering=0) as file:
                file.write(_DESTROYED)
                with suppress(OSError):
                    file.write(why)
                os.fsync(file.fileno())
        except OSError:
            # A copy-on-write file system needs room even to overwrite.
            path.unlink(missing_ok=True)


def destroyed(root: Path, ref: str) -> bool:
    return is_mark(_held(root, ref))


def why_destroyed(root: Path, ref: str) -> bytes:
    """What `destroy` was told, as far as the disk had room for it."""
    return _held(root, ref)[len(_DESTROYED) :]


def forget(root: Path, ref: str) -> None:
    """Destroy a key that was made for one use, and leave no mark."""
    destroy(root, ref)
    (folder(root) / ref).unlink(missing_ok=True)


def encrypt(key: bytes | None, content: bytes) -> bytes:
    """With no key, the content as it is. No two calls give the same bytes."""
    if key is None:
        return content
    nonce = secrets.token_bytes(_NONCE_BYTES)
    return HEADER + nonce + AESGCM(key).encrypt(nonce, content, HEADER)


def decrypt(key: bytes | None, content: bytes) -> bytes:
    """What `encrypt` was given. Raises `Unreadable` if one bit differs."""
    if key is None:
        return content
    if len(content) < OVERHEAD or not content.startswith(HEADER):
        raise Unreadable
    body = memoryview(content)[len(HEADER) :]
    try:
        return AESGCM(key).decrypt(body[:_NONCE_BYTES], body[_NONCE_BYTES:], HEADER)
    except InvalidTag:
        raise Unreadable from None


def _required(root: Path, ref: str) -> bytes:
    if key := get(root, ref):
        return key
    if destroyed(root, ref):
        raise NoKey(f"{ref} was withdrawn or has expired, and its key is destroyed. Use another version.")
    raise NoKey(
        f"The key of {ref} is missing or damaged. Restore {folder(root) / ref} from its backup, "
        "or import the data under a new version."
    )


def _held(root: Path, ref: str) -> bytes:
    try:
        return (folder(root) / ref).read_bytes()
    except FileNotFoundError:
        return b""


@contextmanager
def _locked(root: Path) -> Iterator[None]:
    folder(root).mkdir(parents=True, exist_ok=True, mode=0o700)
    handle = os.open(folder(root), os.O_RDONLY)
    try:
        fcntl.flock(handle, fcntl.LOCK_EX)
        yield
    finally:
        os.close(handle)


def _sync(directory: Path) -> None:
    """A key must outlast a power cut before anything is stored under it."""
    for each in (directory, directory.parent):
        handle = os.open(each, os.O_RDONLY)
        try:
            os.fsync(handle)
        finally:
            os.close(handle)
