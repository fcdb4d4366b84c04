"""The site's Ed25519 key, which signs evidence and the audit log, and the public keys that check them."""

import re
from pathlib import Path

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from filelock import FileLock

from appliance.schema.base import Frozen
from appliance.schema.errors import ApplianceError, BadInput
from appliance.schema.signing import key_id
from appliance.store.store import Store
from appliance.system.files import read_limited, write_whole

MAX_KEY_FILE_BYTES = 128 * 1024

_PUBLIC_BLOCK = re.compile(rb"-----BEGIN PUBLIC KEY-----[^-]+-----END PUBLIC KEY-----")


class KeyInfo(Frozen):
    id: str
    path: Path
    """A PEM file of the current public key, followed by the earlier ones."""
    earlier: tuple[str, ...]


def signing_key(store: Store) -> Ed25519PrivateKey:
    """The current private key, made on first use."""
    path = _private_path(store)
    if not path.exists():
        with _lock(store):
            if not path.exists():
                _install(store, Ed25519PrivateKey.generate())
    return read_private_key(path)


def read_private_key(path: Path) -> Ed25519PrivateKey:
    try:
        key = serialization.load_pem_private_key(path.read_bytes(), password=None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, Ed25519PrivateKey):
        raise ApplianceError(
            f"{path} is not an Ed25519 private key. Restore it from a backup, or delete it to get a new key."
        )
    return key


def public_keys(store: Store) -> tuple[Ed25519PublicKey, ...]:
    """Every key that this site has signed with, the current one first."""
    # An auditor's copy should come without the private key.
    if store.read_only and (listed := published(store)):
        return listed
    current = signing_key(store).public_key()
    if current not in published(store):
        with _lock(store):
            _publish(store, current)
    return (current, *(key for key in published(store) if key != current))


def published(store: Store) -> tuple[Ed25519PublicKey, ...]:
    """The keys in the store's public file. This needs no private key, and makes none."""
    path = _public_path(store)
    try:
        return read_public_keys(path) if path.exists() else ()
    except BadInput:
        raise ApplianceError(
            f"{path} is damaged. Restore it from a copy. Deleting it lists the current key alone again."
        ) from None


def describe(store: Store) -> KeyInfo:
    current, *earlier = map(key_id, public_keys(store))
    return KeyInfo(id=current, path=_public_path(store), earlier=tuple(earlier))


def replace_key(store: Store, key: Ed25519PrivateKey) -> None:
    """Sign with `key` from now on. The old private key is deleted, and its public key stays listed."""
    public_keys(store)
    with _lock(store):
        _install(store, key)


def read_public_keys(path: Path) -> tuple[Ed25519PublicKey, ...]:
    """The keys in a PEM file of one or more Ed25519 public keys."""
    return parse_public_keys(read_limited(path, MAX_KEY_FILE_BYTES), str(path))


def parse_public_keys(raw: bytes, source: str) -> tuple[Ed25519PublicKey, ...]:
    try:
        found = [serialization.load_pem_public_key(block) for block in _PUBLIC_BLOCK.findall(raw)]
    except (ValueError, UnsupportedAlgorithm):
        found = []
    if keys := tuple(key for key in found if isinstance(key, Ed25519PublicKey)):
        return keys
    cause = "is a private key" if b"PRIVATE KEY" in raw else "holds no Ed25519 public key in PEM form"
    raise BadInput(f"{source} {cause}. Use a copy of the file that `appliance key show` names.")


def public_pem(key: Ed25519PublicKey) -> bytes:
    return key.public_bytes(serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo)


def private_pem(key: Ed25519PrivateKey) -> bytes:
    return key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )


def _private_path(store: Store) -> Path:
    return store.root / "keys" / "private.pem"


def _public_path(store: Store) -> Path:
    return store.root / "keys" / "public.pem"


def _lock(store: Store) -> FileLock:
    (store.root / "keys").mkdir(mode=0o700, exist_ok=True)
    return FileLock(store.root / "keys" / ".lock")


def _publish(store: Store, current: Ed25519PublicKey) -> None:
    keys = (current, *(key for key in published(store) if key != current))
    write_whole(_public_path(store), b"".join(map(public_pem, keys)), mode=0o644)


def _install(store: Store, key: Ed25519PrivateKey) -> None:
    # The public half goes first, so that a kill never leaves a key whose signatures nobody can check.
    _publish(store, key.public_key())
    write_whole(_private_path(store), private_pem(key), mode=0o600)
