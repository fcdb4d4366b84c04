"""Writing the audit log: a hash chain of signed entries, with its latest checkpoint outside the database."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from filelock import FileLock
from pydantic_core import from_json, to_json

from appliance.governance import chain, keys
from appliance.governance.signed import Untrusted
from appliance.schema.audit import GENESIS, Entry
from appliance.schema.errors import BadInput, Refused
from appliance.schema.person import Person
from appliance.store import audit_rows
from appliance.store.audit_rows import Row
from appliance.store.store import Store
from appliance.system.files import write_whole
from appliance.system.home import read_only

CHECKPOINT_LOST = "audit.checkpoint_lost"

_LOOKING = ("refusal", "run.download", "run.export", "run.report")
"""What shows no item and changes nothing, and so may go unrecorded in a read-only copy."""


def record(store: Store, person: Person, action: str, /, *, sets: Sequence[str] = (), **detail: Any) -> None:
    """Durably add an entry. Call it outside any transaction, and keep item text out of `detail`."""
    if store.read_only:
        if action in _LOOKING and not person.remote:
            return
        raise read_only(store.root)
    path = latest_checkpoint(store)
    event = {"action": action, "sets": _plain(list(dict.fromkeys(sets))), "detail": _plain(detail)}

    def following(last: Row | None) -> list[Row]:
        seq, previous = (last.seq, last.hash) if last else (0, GENESIS)
        events = [event]
        if not last and not path.exists():
            write_whole(path, chain.checkpoint(seq, previous, key))
        try:
            promised = chain.read_checkpoint(path, trusted)
        except (BadInput, Untrusted):
            events.insert(0, {"action": CHECKPOINT_LOST})
        else:
            # Going on from the checkpoint turns a cut into a gap that no later entry can close.
            if promised.seq >= seq:
                seq, previous = promised.seq, promised.hash
        rows: list[Row] = []
        for number, fields in enumerate(events, start=seq + 1):
            stamp = {"seq": number, "at": datetime.now(UTC), "person": person.name, "previous": previous}
            rows.append(chain.row(Entry.model_validate(stamp | fields), key))
            previous = rows[-1].hash
        return rows

    with lock(store):
        key, trusted = keys.signing_key(store), keys.public_keys(store)
        added = audit_rows.append(store.engine, following)
        write_whole(path, chain.checkpoint(added.seq, added.hash, key))


@contextmanager
def refusals(store: Store, person: Person, sets: Sequence[str] = ()) -> Iterator[None]:
    """Record a `Refused` that leaves the block, once however such blocks nest, and raise it again."""
    try:
        yield
    except Refused as refusal:
        record_refusal(store, person, refusal, sets)
        raise


def record_refusal(store: Store, person: Person, refusal: Refused, sets: Sequence[str] = ()) -> None:
    """Does nothing if this refusal is in the log already."""
    if not vars(refusal).get("audited"):
        record(store, person, "refusal", sets=sets, rule=refusal.rule, message=str(refusal))
        vars(refusal)["audited"] = True


@contextmanager
def lock(store: Store) -> Iterator[None]:
    """While this is held, the log and its latest checkpoint agree."""
    with FileLock(store.lock_folder / "audit.lock").acquire(poll_interval=0.005):
        yield


def latest_checkpoint(store: Store) -> Path:
    return store.root / "audit-checkpoint.json"


def _plain(value: Any) -> Any:
    """A JSON value. A file name or an argument can hold bytes that are not text, and those are escaped."""
    if isinstance(value, str | Path):
        return str(value).encode(errors="backslashreplace").decode()
    if isinstance(value, dict):
        return {_plain(str(key)): _plain(part) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(part) for part in value]
    return from_json(to_json(value, inf_nan_mode="strings"))
