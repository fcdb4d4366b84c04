"""What a run on this machine alone depends on."""

import shutil

from appliance.cluster.doctor.diagnosis import Diagnosis, judged
from appliance.governance.policy import site_policy
from appliance.ollama.library import held_models
from appliance.ollama.server import local_endpoint
from appliance.sandbox.box import require_sandbox
from appliance.schema.errors import ApplianceError
from appliance.store import run_rows
from appliance.store.settings import configured_store

_HERE = "this machine"
_LEAST_FREE = 2**30


def examine() -> list[Diagnosis]:
    return [_store(), _ollama(), _sandbox()]


def _store() -> Diagnosis:
    try:
        store = configured_store()
        site_policy(store)
        run_rows.latest(store, limit=1)
    except (ApplianceError, OSError) as error:
        return judged(_HERE, "store", str(error), "Mend that, or set APPLIANCE_HOME to another folder.")
    root = store.root
    fault = f"{root} has under 1 GiB free" if shutil.disk_usage(root).free < _LEAST_FREE else None
    if store.read_only:
        return judged(
            _HERE, "store", f"{root} is read-only", "To run anything, use a copy that you can write."
        )
    return judged(_HERE, "store", fault, "Free some space.", str(root))


def _ollama() -> Diagnosis:
    try:
        count = len(held_models(local_endpoint()))
    except ApplianceError:
        fix = "Start Ollama, or run `appliance models serve`, or set OLLAMA_HOST."
        return judged(_HERE, "ollama", f"nothing answers at {local_endpoint()}", fix)
    fix = "Run `ollama pull NAME`, or `appliance models import`."
    return judged(
        _HERE, "ollama", None if count else "it has no model", fix, f"{count} models at {local_endpoint()}"
    )


def _sandbox() -> Diagnosis:
    try:
        require_sandbox()
    except ApplianceError as error:
        # Only patches and the code task need it.
        return Diagnosis(host=_HERE, check="sandbox", result="skipped", detail=str(error))
    return Diagnosis(host=_HERE, check="sandbox", result="ok")
