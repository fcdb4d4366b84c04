"""The key that signs jobs and grants. It is not the evidence key, so rotating that disturbs no worker."""

import time
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from filelock import FileLock

from appliance.governance.keys import private_pem, public_pem, read_private_key
from appliance.schema.grant import issue
from appliance.store.store import Store
from appliance.system.files import write_whole

GRANT_SECONDS = 3600
"""How long a job's grants last. A job that outlives them fails, and is tried again with new ones."""


def job_key(store: Store) -> Ed25519PrivateKey:
    """Made on first use, with its public half in `keys/jobs.pem`."""
    return _job_key(store.root / "keys")


def grant(store: Store, models: Iterable[str] = ()) -> str:
    return issue(job_key(store), models, time.time() + GRANT_SECONDS)


@cache
def _job_key(folder: Path) -> Ed25519PrivateKey:
    folder.mkdir(mode=0o700, exist_ok=True)
    with FileLock(folder / ".lock"):
        if not (folder / "jobs-private.pem").exists():
            key = Ed25519PrivateKey.generate()
            write_whole(folder / "jobs.pem", public_pem(key.public_key()), mode=0o644)
            write_whole(folder / "jobs-private.pem", private_pem(key))
    return read_private_key(folder / "jobs-private.pem")
