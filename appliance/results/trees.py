"""A search's tree, while it grows and afterwards."""

from appliance.governance import learnt
from appliance.governance.policy import require_role
from appliance.runs.execute.journal import GROWING_TREE
from appliance.schema.person import Person
from appliance.schema.tree import Tree
from appliance.store import memo_rows, run_rows
from appliance.store.store import Store


def tree(store: Store, person: Person, run_id: str) -> Tree | None:
    """A search's tree. Until the run is completed, it is as of the last round, and `winner` is the leader."""
    require_role(person, "viewer", "see runs")
    run = run_rows.find(store, run_id)
    growing = None if run.results else memo_rows.recall(store, GROWING_TREE + run.id)
    grown = run.results.tree if run.results else None
    found = Tree.model_validate_json(growing) if growing else grown
    return learnt.shown(store, run.plan.bundles, found)
