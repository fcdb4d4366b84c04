"""How audit entries and checkpoints are signed, stored and read back.

A row's body is the entry as readable JSON, with the signature beside it. Its hash is the body's SHA-256.
"""

import base64
import hashlib
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from pydantic import ValidationError

from appliance.governance.signed import Untrusted, unwrap, wrap
from appliance.schema.audit import CHECKPOINT_TYPE, ENTRY_TYPE, Checkpoint, Entry
from appliance.schema.base import Frozen, canonical
from appliance.schema.errors import BadInput
from appliance.schema.signing import Envelope, Signature, sign
from appliance.store.audit_rows import Row
from appliance.system.files import read_limited

MAX_CHECKPOINT_BYTES = 16 * 1024


class _Body(Frozen):
    entry: Entry
    signature: Signature


def row(entry: Entry, key: Ed25519PrivateKey) -> Row:
    (signature,) = sign(canonical(entry), ENTRY_TYPE, key).signatures
    body = canonical(_Body(entry=entry, signature=signature))
    return Row(entry.seq, body.decode(), hashlib.sha256(body).hexdigest())


def entry_of(stored: Row) -> Entry:
    """What a row says, whether or not it is true. Raises `Untrusted` if it cannot be read at all."""
    return _body(stored).entry


def proven_entry(stored: Row, keys: Iterable[Ed25519PublicKey]) -> Entry:
    """The entry, if the row is exactly as one of the keys signed it. Otherwise `Untrusted`."""
    body, raw = _body(stored), stored.body.encode()
    if raw != canonical(body) or hashlib.sha256(raw).hexdigest() != stored.hash:
        raise Untrusted("was changed: its hash does not match")
    payload = base64.b64encode(canonical(body.entry)).decode()
    envelope = Envelope(payloadType=ENTRY_TYPE, payload=payload, signatures=(body.signature,))
    unwrap(canonical(envelope), ENTRY_TYPE, keys)
    if body.entry.seq != stored.seq:
        raise Untrusted(f"was moved: it was written as entry {body.entry.seq}")
    return body.entry


def checkpoint(seq: int, hashed: str, key: Ed25519PrivateKey) -> bytes:
    return (
        wrap(canonical(Checkpoint(seq=seq, hash=hashed, at=datetime.now(UTC))), CHECKPOINT_TYPE, key) + b"\n"
    )


def read_checkpoint(path: Path, keys: Iterable[Ed25519PublicKey]) -> Checkpoint:
    """The checkpoint in a file. Raises `Untrusted` unless one of the keys signed it."""
    return parse_checkpoint(read_limited(path, MAX_CHECKPOINT_BYTES), str(path), keys)


def parse_checkpoint(raw: bytes, source: str, keys: Iterable[Ed25519PublicKey]) -> Checkpoint:
    payload = unwrap(raw.strip(), CHECKPOINT_TYPE, keys)
    try:
        return Checkpoint.model_validate_json(payload)
    except ValidationError:
        raise BadInput(f"The checkpoint {source} has a newer format. Upgrade the appliance.") from None


def _body(stored: Row) -> _Body:
    try:
        return _Body.model_validate_json(stored.body)
    except ValidationError as error:
        newer = any(fault["loc"] == ("entry", "format") for fault in error.errors())
    raise Untrusted("has a newer format. Upgrade the appliance" if newer else "was changed: it is no entry")
