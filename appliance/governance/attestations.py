"""Which tallies a worker signed, and the site's word on whose they are and what they count."""

import base64
from collections.abc import Sequence

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from appliance.schema import signing
from appliance.schema.base import canonical
from appliance.schema.evidence import JobLine, Statement

_PAYLOAD_TYPE = "application/vnd.mas-appliance.job+json"


def countersigned(job: JobLine, series: str, blocks: Sequence[int], key: Ed25519PrivateKey) -> str:
    """A line of `jobs.jsonl`, for a result that has been checked."""
    job = job.model_copy(update={"series": series, "blocks": tuple(blocks)})
    (signature,) = signing.sign(_payload(job), _PAYLOAD_TYPE, key).signatures
    return job.model_copy(update={"countersignature": signature}).model_dump_json()


def signed_tallies(job: JobLine) -> dict[int, str]:
    """By block, the digest that the worker signed. Raises `ValueError` if its signature does not hold."""
    key = Ed25519PublicKey.from_public_bytes(base64.b64decode(job.key, validate=True))
    files = Statement.model_validate_json(signing.opened(job.envelope, signing.IN_TOTO, [key]) or b"").files
    return {block: files.get(f"tallies/{number}", "") for number, block in enumerate(job.blocks)}


def vouched(line: str, series: str, trusted: Sequence[Ed25519PublicKey]) -> dict[int, str]:
    """As `signed_tallies`, for a stored line. Empty unless this site countersigned it for this series."""
    try:
        job = JobLine.model_validate_json(line)
        envelope = signing.Envelope(
            payloadType=_PAYLOAD_TYPE,
            payload=base64.b64encode(_payload(job)).decode(),
            signatures=(job.countersignature,) if job.countersignature else (),
        )
        ours = job.series == series and signing.opened(envelope, _PAYLOAD_TYPE, trusted)
        return signed_tallies(job) if ours else {}
    except ValueError:
        return {}


def _payload(job: JobLine) -> bytes:
    return canonical([job.key, job.envelope, job.series, job.blocks])
