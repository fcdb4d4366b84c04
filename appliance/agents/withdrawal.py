"""The hook on withdrawal: a bundle's pairs go, and so do the tuned planners that learnt from them."""

import time

from appliance.agents import pairs, tuned_rows
from appliance.agents.tuned import Tuned
from appliance.governance.grants import GRANT_SECONDS, job_key
from appliance.governance.policy import site_policy
from appliance.ollama.library import held_models, remove_model
from appliance.schema.errors import ApplianceError
from appliance.schema.grant import full_name, issue
from appliance.store import memo_rows
from appliance.store.store import Store

_UNWANTED = "unwanted-planner/"


def holds(store: Store, ref: str) -> bool:
    return bool(pairs.runs_on(store, ref))


def delete(store: Store, ref: str) -> None:
    pairs.delete_from(store, ref)
    for tuned in tuned_rows.latest(store):
        if ref in tuned.bundles:
            unwant(store, tuned)


def unwant(store: Store, tuned: Tuned) -> None:
    """The note stays until Ollama has been reached."""
    memo_rows.remember(store, f"{_UNWANTED}{tuned.version}", "")


def delete_copies(store: Store) -> None:
    noted, faults = memo_rows.under(store, _UNWANTED), []
    for tuned in (one for one in tuned_rows.latest(store) if str(one.version) in noted):
        endpoint, failed = tuned.base.endpoint or "", []
        for member in site_policy(store).pools.get(endpoint, (endpoint,)):
            try:
                _remove(store, tuned, member)
            except ApplianceError as error:
                failed.append(f"{tuned.name}: {error}")
        if not failed:
            memo_rows.forget(store, f"{_UNWANTED}{tuned.version}")
        faults += failed
    if faults:
        raise ApplianceError(f"A tuned planner is still in Ollama. {' '.join(faults)}")


def _remove(store: Store, tuned: Tuned, endpoint: str) -> None:
    """Copies under other names go too."""
    key, until = job_key(store), time.time() + GRANT_SECONDS
    for model in held_models(endpoint, issue(key, (), until)):
        if (
            full_name(model.name) == full_name(tuned.name)
            or model.digest == tuned.digest != tuned.base_digest
        ):
            remove_model(endpoint, model.name, issue(key, (), until, removes=model.name))
