"""Sealing a finished run's folder, and exporting it as an evidence pack."""

import hashlib
import re
import stat
import zipfile
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path
from typing import BinaryIO

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from pydantic import ValidationError

from appliance.governance import audit, keys
from appliance.governance.approvals import hides_patch
from appliance.governance.destination import delivering
from appliance.governance.policy import require_role
from appliance.governance.signed import Untrusted, unwrap, wrap
from appliance.schema import signing
from appliance.schema.base import NAME_PATTERN, Frozen
from appliance.schema.documents import near_miss
from appliance.schema.errors import BadInput, Refused
from appliance.schema.evidence import PREDICATE_TYPE, STATEMENT, Sealed, Statement
from appliance.schema.person import Person
from appliance.schema.results import Results
from appliance.store import run_files, run_rows
from appliance.store.store import Store
from appliance.system.files import file_digest, read_limited, write_whole

MAX_STATEMENT_BYTES = 1024 * 1024

# Retention must be able to delete per-sample rows, and a pack that has left cannot be recalled.
_UNSEALED = (STATEMENT, run_files.PER_SAMPLE)
_CHUNK = 1024 * 1024


class Packed(Frozen):
    run_id: str
    files: tuple[str, ...]
    left_out: tuple[str, ...]
    """Files that were put into the run's folder after it was sealed."""


class Export(Packed):
    path: Path
    sha256: str
    public_key: Path


def seal(store: Store, run_id: str) -> None:
    """Sign the files that the run's folder holds now. Nothing may write to them afterwards."""
    folder = store.run_folder(run_id)
    results = Results.model_validate_json((folder / "metrics.json").read_bytes())
    sets = tuple(f"{use.name}/{use.version}" for use in results.datasets)
    payload = signing.statement(
        {name: file_digest(folder / name) for name in _sealable(store, run_id)},
        PREDICATE_TYPE,
        Sealed(run_id=run_id, sets=sets, sealed_at=datetime.now(UTC)),
    )
    write_whole(folder / STATEMENT, wrap(payload, signing.IN_TOTO, keys.signing_key(store)))


def sealed_results(store: Store, run_id: str) -> Results:
    """From a folder that is as it was sealed. Any other is refused."""
    folder = store.run_folder(run_id)
    for name, expected in _seal_of(store, run_id)[2].items():
        if not (folder / name).is_file() or file_digest(folder / name) != expected:
            raise _altered(run_id, f"{name} is missing or was changed")
    return Results.model_validate_json((folder / "metrics.json").read_bytes())


def open_statement(raw: bytes, trusted: Iterable[Ed25519PublicKey]) -> tuple[Sealed, dict[str, str]]:
    """A run's statement and its files' digests. Raises `Untrusted` unless one of the keys signed it."""
    payload = unwrap(raw, signing.IN_TOTO, trusted)
    try:
        statement = Statement.model_validate_json(payload)
        if statement.predicateType != PREDICATE_TYPE:
            raise Untrusted("is signed, but is not the statement of a run")
        return Sealed.model_validate(statement.predicate), statement.files
    except ValidationError:
        raise BadInput(
            f"{STATEMENT} has a newer format than this release reads. Upgrade the appliance."
        ) from None


def export(store: Store, person: Person, run_id: str, out: Path) -> Export:
    """Write a sealed run as one zip file."""
    with delivering(store, out) as file:
        packed = pack(store, person, run_id, file, out=out.absolute())
    key = keys.describe(store).path
    return Export(**dict(packed), path=out.absolute(), sha256=file_digest(out), public_key=key)


def pack(store: Store, person: Person, run_id: str, file: BinaryIO, **detail: Path) -> Packed:
    """Zip a sealed run, on the record. Equal runs give equal bytes, and a changed folder is refused."""
    with audit.refusals(store, person):
        require_role(person, "viewer", "export evidence")
        raw, sealed, digests = _seal_of(store, run_id)
        if "patch.diff" in digests and person.remote and hides_patch(person, run_rows.find(store, run_id)):
            raise Refused("roles", "the pack holds a patch with a secret. Ask an approver or its submitter.")
    folder = store.run_folder(run_id)
    with audit.refusals(store, person, sealed.sets), zipfile.ZipFile(file, "w") as archive:
        archive.writestr(_entry(STATEMENT), raw)
        for name, expected in digests.items():
            if not (folder / name).is_file():
                raise _altered(run_id, f"{name} is missing")
            if _copy(folder / name, archive, name) != expected:
                raise _altered(run_id, f"{name} was changed")
    statement = hashlib.sha256(raw).hexdigest()
    audit.record(store, person, "run.export", sets=sealed.sets, run=run_id, statement=statement, **detail)
    left_out = tuple(name for name in _sealable(store, run_id) if name not in digests)
    return Packed(run_id=run_id, files=(STATEMENT, *digests), left_out=left_out)


def _sealable(store: Store, run_id: str) -> list[str]:
    return [name for name in run_files.names(store, run_id) if name not in _UNSEALED]


def _seal_of(store: Store, run_id: str) -> tuple[bytes, Sealed, dict[str, str]]:
    path = store.run_folder(run_id) / STATEMENT
    if not re.fullmatch(NAME_PATTERN, run_id) or not path.is_file():
        known = [other.parent.name for other in path.parent.parent.glob(f"*/{STATEMENT}")]
        raise BadInput(
            f'There is no sealed run "{run_id}".{near_miss(run_id, known)} '
            "A run is sealed when it completes: see `appliance runs list`."
        )
    raw = read_limited(path, MAX_STATEMENT_BYTES)
    try:
        sealed, digests = open_statement(raw, keys.public_keys(store))
    except Untrusted as fault:
        raise _altered(run_id, f"{STATEMENT} {fault}") from None
    if sealed.run_id != run_id:
        raise _altered(run_id, f"{STATEMENT} is that of run {sealed.run_id}")
    return raw, sealed, digests


def _altered(run_id: str, cause: str) -> Refused:
    return Refused(
        "the seal",
        f"the folder of run {run_id} is not as it was sealed: {cause}. "
        "Restore it from a backup, or run the spec again.",
    )


def _entry(name: str) -> zipfile.ZipInfo:
    entry = zipfile.ZipInfo(name)
    entry.compress_type, entry.external_attr = zipfile.ZIP_DEFLATED, (stat.S_IFREG | 0o644) << 16
    return entry


def _copy(path: Path, archive: zipfile.ZipFile, name: str) -> str:
    """The digest of the very bytes that went into the pack."""
    hashed = hashlib.sha256()
    with path.open("rb") as source, archive.open(_entry(name), "w") as target:
        while chunk := source.read(_CHUNK):
            hashed.update(chunk)
            target.write(chunk)
    return hashed.hexdigest()
