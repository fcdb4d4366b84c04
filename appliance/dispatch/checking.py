"""A worker is not trusted: its result must be signed, and must fit the job."""

import base64
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from pydantic import ValidationError

from appliance.sandbox.scorer import FILE as SCORER
from appliance.schema.evidence import JobLine
from appliance.schema.failure import Failure
from appliance.schema.job import AnyJob, ImportJob, SignedResult
from appliance.schema.manifest import Manifest
from appliance.schema.signing import IN_TOTO, Envelope, Signature, key_id, opened
from appliance.schema.tally import Tally

MAX_RESULT_BYTES = 4 * 1024 * 1024
_MAX_COUNT = 10**12
_PACKAGE = Path(__file__).parent.parent


def authentic(message: bytes, key: str | None) -> SignedResult | None:
    """The result, if it is well formed, of bounded size, and signed with `key` or, given none, its own."""
    if len(message) > MAX_RESULT_BYTES:
        return None
    try:
        signed = SignedResult.model_validate_json(message)
    except ValidationError:
        return None
    if key not in (None, signed.key) or opened(_envelope(signed), IN_TOTO, [_key(signed)]) is None:
        return None
    return signed


def fits(signed: SignedResult, job: AnyJob) -> bool:
    """Whether an honest worker could have sent this result for this job."""
    result = signed.result
    served, allowed = (
        result.requests - result.unserved,
        _MAX_COUNT if job.allowance is None else job.allowance,
    )
    if result.requests > _MAX_COUNT or not 0 <= served <= allowed:
        return False
    # The place goes into the run's log, so it may not spell anything but a file of ours.
    source = (result.place or "").partition(":")[0]
    if source and not _is_ours(source) and (source, result.failure) != (SCORER, Failure.SCORER_FAILED):
        return False
    if result.failure:
        return not result.tallies and not result.files
    if isinstance(job, ImportJob):
        return not result.tallies and set(result.files) == {"outcome"}
    manifest = job.bundle.manifest
    return (
        set(result.files) <= set(job.uploads)
        and len(result.tallies) == len(job.blocks)
        and all(
            len(tally.rivals) == len(job.rivals)
            and not any(rival.rivals for rival in tally.rivals)
            and all(_possible(one, manifest, block) for one in (tally, *tally.rivals))
            for tally, block in zip(result.tallies, job.blocks, strict=True)
        )
    )


def attestation(signed: SignedResult) -> JobLine:
    """The worker's signed list of the job's files and tallies."""
    return JobLine(key=signed.key, envelope=_envelope(signed))


def _is_ours(source: str) -> bool:
    return not source.startswith("/") and (_PACKAGE / source).is_file()


def _key(signed: SignedResult) -> Ed25519PublicKey:
    return Ed25519PublicKey.from_public_bytes(base64.b64decode(signed.key))


def _envelope(signed: SignedResult) -> Envelope:
    # The payload is rebuilt from the typed result, so a worker has no free bytes to hide text in.
    return Envelope(
        payloadType=IN_TOTO,
        payload=base64.b64encode(signed.result.statement()).decode(),
        signatures=(Signature(keyid=key_id(_key(signed)), sig=signed.signature),),
    )


def _possible(tally: Tally, manifest: Manifest, block: int) -> bool:
    items = manifest.blocks.rows(block)

    def within(rows: Sequence[tuple[Any, ...]], vocabulary: Sequence[str]) -> bool:
        return len({row[0] for row in rows}) == len(rows) and all(
            0 <= index < len(vocabulary) and all(0 <= count <= items for count in counts)
            for index, *counts in rows
        )

    return (
        tally.items == items
        and 1 <= tally.distinct <= items
        and len(tally.sums) == len(manifest.metrics)
        and all(0 <= value <= items for value in tally.sums)
        and within(tally.classes, manifest.classes)
        and within(tally.segments, manifest.segments)
        and within(tally.fields, manifest.fields)
        and all(0 < count < _MAX_COUNT for _, count in (*tally.errors, *tally.incidents))
        and sum(count for _, count in tally.errors) <= items
        and all(0 <= count < _MAX_COUNT for count in (tally.tokens, tally.num_ctx, tally.max_tokens))
        and all(0 <= count < _MAX_COUNT for count in (tally.seconds, tally.written, tally.writing))
        and 0 <= tally.off_gpu <= tally.memory < 1000 * _MAX_COUNT
        and len(tally.retrieved) in (0, 2)
        and all(0 <= count <= items for count in (*tally.retrieved, tally.fixed, tally.broken))
        and len(tally.confusions) <= items
        and all(
            0 <= one < len(manifest.classes) and 0 < count <= items
            for pair, count in tally.confusions
            for one in pair
        )
    )
