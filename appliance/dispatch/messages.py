"""What crosses the broker beside results: signed and encrypted orders to a worker, and its announcements."""

import base64
from collections.abc import Iterable
from typing import Annotated, Literal

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives import hpke
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from pydantic import AfterValidator, Field, StringConstraints, TypeAdapter, ValidationError

from appliance.schema.base import Frozen, canonical
from appliance.schema.job import AnyJob, JobId
from appliance.schema.signing import Envelope, opened, sign

TASK = "appliance.job"
RESULT, ANNOUNCEMENT = "result", "announcement"
"""The AMQP `type` of a worker's message."""

ANNOUNCE_SECONDS = 2.0
MAX_ANNOUNCEMENT_BYTES = 1024
MAX_ORDER_BYTES = 16 * 1024 * 1024

_TYPE = "application/vnd.mas-appliance.order+json"
_FORMAT = b"2"
"""Starts a signed payload. The order follows, under HPKE (RFC 9180), since a job holds its bundles' keys."""
_SUITE = hpke.Suite(hpke.KEM.X25519, hpke.KDF.HKDF_SHA256, hpke.AEAD.AES_256_GCM)


class Order(Frozen):
    """For one life of one worker: after a restart it has another key, and refuses this."""

    format: Literal[1] = 1
    worker: str
    key: str
    expires_at: float
    """The latest start, in seconds since 1970."""
    job_id: JobId
    job: AnyJob | None = None
    """None says to stop the job."""


def _usable(recipient: str) -> str:
    """Raises `ValueError` for the few points to which nothing can be encrypted."""
    X25519PrivateKey.generate().exchange(_public(recipient))
    return recipient


def _public(recipient: str) -> X25519PublicKey:
    return X25519PublicKey.from_public_bytes(base64.b64decode(recipient))


class Announcement(Frozen):
    """Whose it is, the broker says."""

    format: Literal[1] = 1
    key: Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9+/]{43}=$")]
    recipient: Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9+/]{43}=$"), AfterValidator(_usable)]
    """The X25519 key to which its orders are encrypted. The other half is in its memory alone."""
    state: Literal["connecting", "ready", "stopping"]
    job_id: JobId | None = None
    answered: int = Field(default=0, ge=0, le=10**9)
    """Of that job's items."""


class _Nothing(Frozen):
    pass


# Celery's arguments, keywords and follow-up tasks. The last two lie outside the signature, so must be empty.
_BODY = TypeAdapter(tuple[tuple[Envelope], _Nothing, _Nothing])


def sealed(order: Order, key: Ed25519PrivateKey, recipient: str) -> bytes:
    """The body of a Celery message."""
    hidden = _SUITE.encrypt(order.model_dump_json().encode(), _public(recipient))
    return canonical([[sign(_FORMAT + hidden, _TYPE, key)], {}, {}])


def unsealed(
    body: bytes | str, keys: Iterable[Ed25519PublicKey], own: X25519PrivateKey
) -> Order | Literal["forged", "unreadable", "misaddressed"]:
    """The order, if one of the keys signed it. A signed one of another version is unreadable."""
    try:
        payload = (
            opened(_BODY.validate_json(body)[0][0], _TYPE, keys) if len(body) <= MAX_ORDER_BYTES else None
        )
    except ValidationError:
        payload = None
    if payload is None:
        return "forged"
    if not payload.startswith(_FORMAT):
        return "unreadable"
    try:
        return Order.model_validate_json(_SUITE.decrypt(payload[len(_FORMAT) :], own))
    except InvalidTag:
        return "misaddressed"
    except ValidationError:
        return "unreadable"


def announcement(body: bytes) -> Announcement | None:
    try:
        return Announcement.model_validate_json(body) if len(body) <= MAX_ANNOUNCEMENT_BYTES else None
    except ValidationError:
        return None
