"""Checking an evidence pack with nothing but a public key: no store, no network."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from pydantic import ValidationError

from appliance.governance.attestations import signed_tallies
from appliance.governance.evidence import MAX_STATEMENT_BYTES, open_statement
from appliance.governance.keys import read_public_keys
from appliance.governance.pack import Broken, Pack, open_pack
from appliance.governance.signed import Untrusted
from appliance.schema import signing, tally_file
from appliance.schema.base import Frozen
from appliance.schema.errors import BadInput
from appliance.schema.evidence import STATEMENT, JobLine
from appliance.schema.results import Results
from appliance.schema.tally import Cell, Readings, tally_digest
from appliance.schema.tally_file import Arm
from appliance.schema.verdict import Interval, Verdict

MAX_METRICS_BYTES = 64 * 1024 * 1024
MAX_LINE_BYTES = 4 * 1024 * 1024

_METRICS, _TALLIES, _JOBS = "metrics.json", "tallies.jsonl", "jobs.jsonl"

_Signed = dict[tuple[int, str], set[str | None]]
"""By block and tally's digest, the series for which a worker signed it."""


class Fault(Frozen):
    file: str
    message: str


class PackCheck(Frozen):
    """With any fault, nothing else is given: no claim of such a pack is to be believed."""

    ok: bool
    faults: tuple[Fault, ...] = ()
    run_id: str | None = None
    key_id: str | None = None
    files: int | None = None
    jobs: int | None = None
    tallies_signed: bool | None = None
    """Whether each tally matched its worker's signature. False where release 0.1.0 made the pack."""
    verdict: Verdict | None = None
    delta: Interval | None = None


def verify_pack(path: Path, key_file: Path) -> PackCheck:
    """Check the signature, every file, the workers' tallies and the verdict. Only `key_file` is trusted."""
    trusted = read_public_keys(key_file)
    try:
        with open_pack(path) as pack:
            return _check(pack, trusted)
    except Broken as fault:
        return _failed([fault])


def _check(pack: Pack, trusted: Sequence[Ed25519PublicKey]) -> PackCheck:
    raw = pack.read(STATEMENT, MAX_STATEMENT_BYTES)
    try:
        sealed, digests = open_statement(raw, trusted)
    except Untrusted as fault:
        raise Broken(STATEMENT, str(fault)) from None
    if faults := [*pack.strays({STATEMENT, *digests}), *_changed(pack, digests)]:
        return _failed(faults)
    # From here on, only bytes that a trusted key signed are parsed.
    (jobs, signed), results = _check_jobs(pack), _results(pack)
    if results.run_id != sealed.run_id:
        raise Broken(_METRICS, f"belongs to run {results.run_id}, and the statement to {sealed.run_id}")
    _check_verdict(pack, results, signed)
    return PackCheck(
        ok=True,
        run_id=sealed.run_id,
        key_id=signing.Envelope.model_validate_json(raw).signatures[0].keyid,
        files=len(digests),
        jobs=jobs,
        tallies_signed=signed is not None,
        verdict=results.verdict,
        delta=results.comparison.delta if results.comparison else None,
    )


def _failed(faults: Sequence[Broken]) -> PackCheck:
    return PackCheck(ok=False, faults=tuple(Fault(file=fault.file, message=str(fault)) for fault in faults))


def _changed(pack: Pack, digests: Mapping[str, str]) -> Iterator[Broken]:
    for name, expected in digests.items():
        try:
            if pack.sha256(name) != expected:
                yield Broken(name, "was changed: its digest is not the signed one")
        except Broken as fault:
            yield fault


def _lines(file: IO[bytes], name: str) -> Iterator[bytes]:
    while line := file.readline(MAX_LINE_BYTES + 1):
        if len(line) > MAX_LINE_BYTES:
            raise Broken(name, f"has a line of more than {MAX_LINE_BYTES // 1024:,} KiB, the limit")
        yield line


def _check_jobs(pack: Pack) -> tuple[int, _Signed | None]:
    """How many there are, and what they signed. None for release 0.1.0's, which signed no single tally."""
    count, early = 0, 0
    signed: _Signed = defaultdict(set)
    with pack.open(_JOBS) as file:
        for count, line in enumerate(_lines(file, _JOBS), start=1):
            try:
                job = JobLine.model_validate_json(line)
                for tally in signed_tallies(job).items():
                    signed[tally].add(job.series)
            except ValueError:
                raise Broken(_JOBS, f"has no statement that its worker signed in line {count}") from None
            early += job.series is None
    return count, None if 0 < early == count else signed


def _check_signed(arms: Mapping[Arm, Readings], signed: _Signed) -> None:
    """Each tally is one that a worker signed for its block, and a candidate's come from one series."""
    common: dict[tuple[Arm, Cell], set[str | None]] = {}
    for arm, readings in arms.items():
        for cell, tally in readings.items():
            own, variant = signed[cell.block, tally_digest(tally)], (arm, cell._replace(block=0))
            common[variant] = own & common.get(variant, own)
            if not common[variant]:
                place = f"{arm}, {cell.benchmark}, block {cell.block}"
                raise Broken(_TALLIES, f"holds a tally that no worker signed ({place})")


def _results(pack: Pack) -> Results:
    try:
        return Results.model_validate_json(pack.read(_METRICS, MAX_METRICS_BYTES))
    except ValidationError as error:
        if any(fault["loc"] == ("format",) for fault in error.errors()):
            raise BadInput(f"{_METRICS} has a newer format than this release reads. Upgrade it.") from None
        raise Broken(_METRICS, "does not hold a run's results") from None


def _check_verdict(pack: Pack, results: Results, signed: _Signed | None) -> None:
    from appliance.governance.recompute import disagreements

    with pack.open(_TALLIES) as file:
        try:
            arms = tally_file.load(_lines(file, _TALLIES))
        except BadInput as error:
            raise Broken(_TALLIES, f"cannot be read: {str(error).rstrip('.')}") from None
    if signed is not None:
        _check_signed(arms, signed)
    try:
        phrases = disagreements(results, arms)
    except (ArithmeticError, LookupError, TypeError, ValueError):
        raise Broken(_TALLIES, f"does not fit the exam in {_METRICS}") from None
    if phrases:
        raise Broken(_METRICS, f"does not follow from {_TALLIES}: {'; '.join(phrases[:3])}")
