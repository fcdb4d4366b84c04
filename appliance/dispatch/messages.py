"""What crosses the broker beside results: signed orders to a worker, and its announcements."""

from collections.abc import Iterable
from typing import Annotated, Literal

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from pydantic import Field, StringConstraints, TypeAdapter, ValidationError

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


class Announcement(Frozen):
    """Whose it is, the broker says."""

    format: Literal[1] = 1
    key: Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9+/]{43}=$")]
    state: Literal["connecting", "ready", "stopping"]
    job_id: JobId | None = None
    answered: int = Field(default=0, ge=0, le=10**9)
    """Of that job's items."""


class _Nothing(Frozen):
    pass


# Celery's arguments, keywords and follow-up tasks. The last two lie outside the signature, so must be empty.
_BODY = TypeAdapter(tuple[tuple[Envelope], _Nothing, _Nothing])


def sealed(order: Order, key: Ed25519PrivateKey) -> bytes:
    """The body of a Celery message."""
    return canonical([[sign(order.model_dump_json().encode(), _TYPE, key)], {}, {}])


def unsealed(body: bytes | str, keys: Iterable[Ed25519PublicKey]) -> Order | Literal["forged", "unreadable"]:
    """The order, if one of the keys signed it. A signed one of another version is unreadable."""
    try:
        payload = (
            opened(_BODY.validate_json(body)[0][0], _TYPE, keys) if len(body) <= MAX_ORDER_BYTES else None
        )
    except ValidationError:
        payload = None
    if payload is None:
        return "forged"
    try:
        return Order.model_validate_json(payload)
    except ValidationError:
        return "unreadable"


def announcement(body: bytes) -> Announcement | None:
    try:
        return Announcement.model_validate_json(body) if len(body) <= MAX_ANNOUNCEMENT_BYTES else None
    except ValidationError:
        return None
