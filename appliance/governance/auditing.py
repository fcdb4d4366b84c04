"""What an auditor does with the log: read it, check it, and take a checkpoint away."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from pydantic import AwareDatetime, Field

from appliance.governance import audit, chain, keys
from appliance.governance.policy import require_role
from appliance.governance.signed import Untrusted
from appliance.schema.audit import GENESIS, Checkpoint, Entry
from appliance.schema.base import Frozen
from appliance.schema.errors import ApplianceError, BadInput
from appliance.schema.person import Person
from appliance.store import audit_rows
from appliance.store.audit_rows import Row
from appliance.store.store import Store
from appliance.system.files import read_limited


class Fault(Frozen):
    entry: int | None
    """The first entry concerned. None where the fault lies in a checkpoint."""
    message: str


class LogCheck(Frozen):
    ok: bool
    entries: int
    checkpoints: tuple[int, ...]
    """The entries up to which the checkpoints vouch for the log."""
    faults: tuple[Fault, ...]


class Listing(Frozen):
    entries: tuple[Entry, ...]
    unreadable: tuple[int, ...]
    """The numbers of rows that are no entry any more."""


class Kept(Frozen):
    """A file that an auditor has kept elsewhere."""

    name: str = Field(max_length=4096, description="What messages call it.")
    text: str = Field(max_length=keys.MAX_KEY_FILE_BYTES)


class Taken(Frozen):
    checkpoint: Checkpoint
    signed: str
    """The text of the file to keep."""
    check: LogCheck


def kept_checkpoint(path: Path) -> Kept:
    raw = read_limited(path, chain.MAX_CHECKPOINT_BYTES)
    return Kept(name=str(path), text=raw.decode(errors="replace"))


def kept_keys(path: Path) -> Kept:
    """Only the public keys, so that a private key named by mistake goes nowhere."""
    return Kept(name=str(path), text=b"".join(map(keys.public_pem, keys.read_public_keys(path))).decode())


def entries(
    store: Store,
    person: Person,
    *,
    of_set: str | None = None,
    since: AwareDatetime | None = None,
    until: AwareDatetime | None = None,
    action: str | None = None,
) -> Listing:
    """The matching entries, oldest first, with both dates inclusive. Signatures are not checked.

    `of_set` is a name or `name/version`. `action` is a whole action or the part before its dot.
    """
    with audit.refusals(store, person):
        require_role(person, "viewer", "read the audit log")
    found, unreadable = [], []
    for row in audit_rows.rows(store.engine):
        try:
            entry = chain.entry_of(row)
        except Untrusted:
            unreadable.append(row.seq)
            continue
        if (
            (of_set is None or any(of_set in (ref, ref.partition("/")[0]) for ref in entry.sets))
            and (since is None or entry.at >= since)
            and (until is None or entry.at <= until)
            and action in (None, entry.action, entry.action.partition(".")[0])
        ):
            found.append(entry)
    return Listing(entries=tuple(found), unreadable=tuple(unreadable))


def verify(store: Store, kept: tuple[Kept, ...] = (), key: Kept | None = None) -> LogCheck:
    """Check every entry, and the log against its latest checkpoint and the `kept` ones. Adds no entry.

    With `key`, only the public keys in that PEM text are trusted.
    """
    faults: list[Fault] = []
    with audit.lock(store):
        trusted = keys.parse_public_keys(key.text.encode(), key.name) if key else keys.published(store)
        last, latest, promises = audit_rows.last(store.engine), audit.latest_checkpoint(store), []
        for file in (*kept, None) if last or latest.exists() else kept:
            try:
                given = file or kept_checkpoint(latest)
                promises.append(chain.parse_checkpoint(given.text.encode(), given.name, trusted))
            except Untrusted as fault:
                faults.append(Fault(entry=None, message=f"The checkpoint {given.name} {fault}."))
            except BadInput:
                if file:
                    raise
                faults.append(Fault(entry=None, message=f"The latest checkpoint, {latest}, cannot be read."))
    count, before = 0, Row(0, "", GENESIS)
    for row in audit_rows.rows(store.engine):
        if last is None or row.seq > last.seq:
            break
        faults += _faults_of(row, before, trusted, promises, bool(faults) and faults[-1].entry == before.seq)
        count, before = count + 1, row
    promised = max((promise.seq for promise in promises), default=0)
    if promised > before.seq:
        missing = _missing(before.seq + 1, promised)
        faults.append(Fault(entry=before.seq + 1, message=f"{missing}: the log was cut before a checkpoint."))
    vouched = tuple(sorted({promise.seq for promise in promises}))
    return LogCheck(ok=not faults, entries=count, checkpoints=vouched, faults=tuple(faults))


def take_checkpoint(store: Store, person: Person, earlier: Kept | None = None) -> Taken:
    """Check the log, and sign a checkpoint of it.

    The `earlier` one that it is to replace is checked too, and must stay if the log has a fault: it may be
    the only proof.
    """
    with audit.refusals(store, person):
        require_role(person, "viewer", "take a checkpoint of the audit log")
    check = verify(store, (earlier,) if earlier else ())
    if earlier and not check.ok:
        raise ApplianceError(
            f"{check.faults[0].message} {earlier.name} was left as it is. Give --out a new file."
        )
    audit.record(store, person, "audit.checkpoint", faults=len(check.faults))
    new = kept_checkpoint(audit.latest_checkpoint(store))
    taken = chain.parse_checkpoint(new.text.encode(), new.name, keys.public_keys(store))
    return Taken(checkpoint=taken, signed=new.text, check=check)


def _missing(first: int, last: int) -> str:
    return f"Entry {first} is missing" if first == last else f"Entries {first} to {last} are missing"


def _faults_of(
    row: Row,
    before: Row,
    trusted: Sequence[Ed25519PublicKey],
    promises: Sequence[Checkpoint],
    after_a_fault: bool,
) -> Iterator[Fault]:
    def fault(predicate: str) -> Fault:
        return Fault(entry=row.seq, message=f"Entry {row.seq} {predicate}.")

    follows = row.seq == before.seq + 1
    if row.seq > before.seq + 1:
        yield Fault(entry=before.seq + 1, message=f"{_missing(before.seq + 1, row.seq - 1)}.")
    try:
        entry = chain.proven_entry(row, trusted)
    except Untrusted as cause:
        yield fault(str(cause))
        return
    if follows and not after_a_fault and entry.previous != before.hash:
        yield fault(f"does not follow entry {before.seq}: one of the two comes from another log")
    if any(promise.seq == row.seq and promise.hash != row.hash for promise in promises):
        yield fault("is not the one that a checkpoint vouches for: the log was rewritten up to there")
    if entry.action == audit.CHECKPOINT_LOST:
        yield fault("records that the latest checkpoint was missing or forged, so entries may have been cut")
