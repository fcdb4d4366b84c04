"""An operator is an expander with a direction. Priors set how often each is drawn."""

from appliance.schema.candidate import Candidate
from appliance.search.changes import changes, setting
from appliance.search.expanders.base import Edit


def operator(mutation: str, parent: Candidate, edit: Edit) -> str:
    """The expander with its direction: that retrieval off has lost is no evidence against retrieval on."""
    before, after = setting(parent, edit[0]), edit[1]
    less = after < before if isinstance(before, int | float) and isinstance(after, int | float) else not after
    return f"{mutation}:{'less' if less else 'more'}"


def operator_between(mutation: str, parent: Candidate, child: Candidate) -> str:
    """`child` must differ from `parent`."""
    change = next(changes(parent, child))
    return operator(mutation, parent, (change.path, change.after))
