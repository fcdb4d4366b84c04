"""Loading a model costs seconds of a GPU's time, so a search has an allowance of loads."""

from collections.abc import Iterable, Sequence

from appliance.schema.candidate import Candidate
from appliance.search.budget import ample
from appliance.search.expanders.model import rivals
from appliance.search.lab import Problem

_PER_MODEL, _BESIDE, _FOR_TWEAKS = 1.6, 4, 3
_MANY = 10
_KEPT_BACK = 3
"""For the confirmation's two models, and for going back to the leader's."""


class Loads:
    """Counts as on one endpoint that holds one model at a time, so that a search is the same anywhere."""

    def __init__(self, problem: Problem) -> None:
        self._uris = {model.uri for model in (problem.baseline.model, *rivals(problem))}
        self.models, self._tweaks = len(self._uris), bool(problem.expanders)
        self.left = int(_PER_MODEL * self.models) + _BESIDE + _FOR_TWEAKS * self._tweaks - _KEPT_BACK
        self.rationed = self._tweaks or self.models < _MANY or problem.requests >= ample(problem)
        """Under a tight cap a race of many models is not. In few rounds it would drop the best too often."""
        self.rounds = 4 if self.models < _MANY else 3
        """Those of a plain race, after its first look."""
        self._loaded = ""

    def note(self, models: Iterable[str]) -> None:
        """A round starts with the model that is loaded, and takes the others by their URIs."""
        if others := sorted(self._uris.intersection(models) - {self._loaded}):
            self.left, self._loaded = self.left - len(others), others[-1]

    def affordable(self, models: Sequence[str]) -> set[str]:
        """The one that is loaded, and the first of the others that a round can load.

        With its allowance spent, a search that tweaks may still go back to the first model, once.
        """
        others = [model for model in dict.fromkeys(models) if model != self._loaded]
        back = self._tweaks and self.left == 0 and self._loaded not in models[:1]
        return {self._loaded, *others[: max(self.left, back) if self.rationed else None]}

    def beside(self, first: Candidate, others: Sequence[Candidate]) -> list[Candidate]:
        """Those of the others whose models a round can load, once it has the first one's."""
        allowed = self.affordable([one.model.uri for one in (first, *others)])
        return [one for one in others if one.model.uri in allowed]
