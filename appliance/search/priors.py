"""How often each mutation operator is drawn, from how it fared in earlier searches."""

from collections import Counter
from collections.abc import Iterable, Sequence

from appliance.schema.candidate import Candidate
from appliance.schema.preference import Pair
from appliance.search.changes import changes, setting
from appliance.search.expanders.base import Edit

_IMAGINED = 2.0
"""Every operator starts with this many wins, and as many losses."""
_MOST_PER_RUN = 2.0
"""A run's pairs share their nodes, so together they count for no more than this, per operator."""
_BOUND = 5.0
"""What failed on other data may work here, so no operator is ever shut out."""


def operator(mutation: str, parent: Candidate, edit: Edit) -> str:
    """The expander with its direction: that retrieval off has lost is no evidence against retrieval on."""
    before, after = setting(parent, edit[0]), edit[1]
    less = after < before if isinstance(before, int | float) and isinstance(after, int | float) else not after
    return f"{mutation}:{'less' if less else 'more'}"


def operator_between(mutation: str, parent: Candidate, child: Candidate) -> str:
    """`child` must differ from `parent`."""
    change = next(changes(parent, child))
    return operator(mutation, parent, (change.path, change.after))


def priors(runs: Iterable[Sequence[Pair]]) -> dict[str, float]:
    """By operator, its odds of being on the better side. An operator that is missing has the odds 1.

    Only pairs with a common parent count: in the others, the parents may be what differed.
    """
    wins: dict[str, float] = {}
    losses: dict[str, float] = {}
    for pairs in runs:
        won: Counter[str] = Counter()
        lost: Counter[str] = Counter()
        for pair in pairs:
            better, worse = pair.better, pair.worse
            if better and worse and (better.parent != worse.parent or better.operator == worse.operator):
                continue
            won.update([better.operator] if better else [])
            lost.update([worse.operator] if worse else [])
        for name, count in (won + lost).items():
            share = min(1.0, _MOST_PER_RUN / count)
            wins[name] = wins.get(name, _IMAGINED) + share * won[name]
            losses[name] = losses.get(name, _IMAGINED) + share * lost[name]
    return {name: round(min(max(wins[name] / losses[name], 1 / _BOUND), _BOUND), 3) for name in sorted(wins)}
