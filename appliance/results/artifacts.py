"""Getting a run's files, or its evidence pack, to the person who asks."""

import hashlib
import io
from pathlib import Path, PurePosixPath

from appliance.governance import approvals, audit, evidence
from appliance.governance.destination import delivering, require_empty
from appliance.governance.evidence import Export, Packed
from appliance.governance.policy import require_role
from appliance.schema.base import Frozen
from appliance.schema.errors import ApplianceError, BadInput
from appliance.schema.person import Person
from appliance.store import run_files, run_rows
from appliance.store.calls import Call
from appliance.store.locations import CLIENT_GRANT_SECONDS, fetch
from appliance.store.objects import run_prefix
from appliance.store.store import Store


class OfferedPack(Frozen):
    packed: Packed
    location: str
    sha256: str


class Download(Frozen):
    run_id: str
    path: Path
    files: tuple[str, ...]


def file_locations(store: Store, person: Person, run_id: str) -> dict[str, str]:
    """A short-lived location for each of a run's files, by name. An unfinished run has its logs."""
    with audit.refusals(store, person):
        require_role(person, "viewer", "fetch a run's files")
    run = run_rows.find(store, run_id)
    prefix = run_prefix(run.id)
    with run_files.rows_lock(store):
        names = run_files.names(store, run.id)
        if not names:
            raise BadInput(f"{run.id} has no files yet. See `appliance runs show {run.id}`.")
        there = store.objects.listing(prefix) if run.status == "completed" else {}
        run_files.copy_out(store, run.id, (name for name in names if prefix + name not in there))
    names = [name for name in names if name != "patch.diff" or not approvals.hides_patch(person, run)]
    audit.record(store, person, "run.download", sets=run.plan.refs, run=run.id)
    return {name: store.objects.download_grant(prefix + name, CLIENT_GRANT_SECONDS) for name in names}


def offer_pack(store: Store, person: Person, run_id: str) -> OfferedPack:
    """Put a sealed run's evidence pack into the object store, and give a short-lived location for it."""
    file = io.BytesIO()
    packed = evidence.pack(store, person, run_id, file)
    key = f"packs/{packed.run_id}.zip"
    store.objects.put(key, file.getvalue())
    return OfferedPack(
        packed=packed,
        location=store.objects.download_grant(key, CLIENT_GRANT_SECONDS),
        sha256=hashlib.sha256(file.getbuffer()).hexdigest(),
    )


def download(call: Call, own: Store, run_id: str, out: Path) -> Download:
    """Write a run's files into a new or empty folder. `own` is the caller's store, which is kept safe."""
    require_empty(out, "--out")
    locations = call(file_locations, run_id=run_id)
    if any(PurePosixPath(name).is_absolute() or ".." in PurePosixPath(name).parts for name in locations):
        raise ApplianceError("The server names a file outside the run's folder. Check APPLIANCE_URL.")
    # All are fetched first, so that a failure leaves a folder that the next try accepts.
    for name, content in {name: fetch(location) for name, location in locations.items()}.items():
        with delivering(own, out / name) as file:
            file.write(content)
    return Download(run_id=run_id, path=out.absolute(), files=tuple(locations))


def export_through(call: Call, own: Store, run_id: str, out: Path, public_key: Path) -> Export:
    """As `evidence.export`, from a server. `public_key` is the caller's copy of the site's key."""
    with delivering(own, out) as file:
        offered = call(offer_pack, run_id=run_id)
        content = fetch(offered.location)
        if hashlib.sha256(content).hexdigest() != offered.sha256:
            raise ApplianceError(f"The pack of {run_id} was changed on its way here. Export it again.")
        file.write(content)
    return Export(**dict(offered.packed), path=out.absolute(), sha256=offered.sha256, public_key=public_key)
