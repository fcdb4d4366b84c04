"""A Bayesian linear model of the score, over the ways in which a candidate differs from the baseline."""

import math
from collections.abc import Hashable, Sequence
from itertools import combinations

import numpy as np

from appliance.schema.candidate import NO_PENALTIES, Candidate
from appliance.schema.tree import SurrogateLog
from appliance.search.measures import Floats
from appliance.search.scoring import Board

_OPTIMISM = 0.5
_PRIOR_PULL = 0.5
_MISFIT = 0.1
"""The share of the scores' variance that no sum of single effects is expected to explain."""
_PROBATION_PAIRS = 15
_USEFUL_ACCURACY = 0.5
"""After its probation it must order pairs better than a coin does, or it is ignored."""


class Surrogate:
    """Ranks proposals, and keeps its forecasts so that it can be held to them."""

    def __init__(self) -> None:
        self.rounds_used = 0
        self._forecasts: list[dict[int, float]] = []
        self._features: dict[Candidate, frozenset[Hashable]] = {}

    def promise(
        self, tried: Sequence[Candidate], board: Board, pool: Sequence[Candidate], odds: Sequence[float]
    ) -> Floats:
        """The score that each of the pool might reach, with a bonus for what has not been tried.

        `odds` are the priors of their operators, which count as far as this search knows no better.
        """
        mean, error = self._predict(tried, board, pool)
        return (mean + (_OPTIMISM + _PRIOR_PULL * np.log(odds)) * error).round(9)

    def forecast(self, candidates: Sequence[Candidate], board: Board) -> None:
        """Predict the candidates beyond the end of the board, before they run."""
        known = len(board.score)
        mean, _ = self._predict(candidates[:known], board, candidates[known:])
        self._forecasts.append(dict(enumerate(mean.round(9).tolist(), known)))

    def log(self, board: Board) -> SurrogateLog:
        """Pairs come from one batch, and count where the forecast and the outcome both tell them apart."""
        agreements = [
            (batch[a] - batch[b]) * round(board.score[a] - board.score[b], 9)
            for batch in self._forecasts
            for a, b in combinations([n for n in batch if n < len(board.score) and board.measured[n]], 2)
        ]
        right = [bool(agreement > 0) for agreement in agreements if agreement]
        accuracy = sum(right) / len(right) if right else None
        return SurrogateLog(accuracy=accuracy, pairs=len(right), rounds_used=self.rounds_used)

    def predicts(self, board: Board) -> bool:
        """False once enough pairs show it to be no better than chance."""
        log = self.log(board)
        return log.pairs < _PROBATION_PAIRS or (log.accuracy or 0) > _USEFUL_ACCURACY

    def _predict(
        self, tried: Sequence[Candidate], board: Board, pool: Sequence[Candidate]
    ) -> tuple[Floats, Floats]:
        for candidate in (*tried, *pool):
            if candidate not in self._features:
                self._features[candidate] = _features(candidate)
        base = self._features[tried[0]]
        seen = [self._features[tried[node]] ^ base for node in np.flatnonzero(board.measured).tolist()]
        new = [self._features[candidate] ^ base for candidate in pool]
        # An infeasible node's neighbours are likely to be infeasible too.
        scores = (board.score - np.abs(board.weights).sum() * board.violation.clip(0, 0.5))[board.measured]
        variance = max(float(scores.var()), 1e-4)
        noise = board.error[board.measured] ** 2 / variance + _MISFIT
        across = _kernel(new, seen)
        solved = np.linalg.solve(_kernel(seen, seen) + np.diag(noise), across.T)
        doubt = np.array([_kernel([row], [row])[0, 0] for row in new]) - (across * solved.T).sum(axis=1)
        return scores.mean() + (scores - scores.mean()) @ solved, np.sqrt(variance * doubt.clip(0))


def _kernel(rows: Sequence[frozenset[Hashable]], columns: Sequence[frozenset[Hashable]]) -> Floats:
    shared = np.array([[len(row & column) for column in columns] for row in rows], dtype=np.float64)
    return 1 + shared.reshape(len(rows), len(columns)) / 2


def _features(candidate: Candidate) -> frozenset[Hashable]:
    """Facts about a candidate. A number is a ladder of thresholds, so near values share most facts."""
    prompt, decoding = candidate.prompt, candidate.decoding
    facts: set[Hashable] = {
        candidate.model,
        ("system", prompt.system, prompt.task),
        ("template", prompt.template),
    }
    facts |= {("says", sentence.strip()) for sentence in prompt.instruction.split(".") if sentence.strip()}
    facts |= {("temperature", step) for step in (0, 0.5, 0.9) if (decoding.temperature or 0) > step}
    facts |= {("top_p", step) for step in (1, 0.9, 0.7) if (decoding.top_p or 1) < step}
    facts |= {(name, getattr(decoding, name)) for name in ("max_tokens", "num_ctx", "think", *NO_PENALTIES)}
    if decoding.constrained:
        facts |= {"constrained", "structured"}
    if retrieval := candidate.retrieval:
        facts |= {"retrieval", ("corpus", retrieval.corpus)}
        facts |= {("top_k", step) for step in (1, 2, 4, 6) if retrieval.top_k > step}
        facts |= {("chunk_size", step) for step in range(5, int(math.log2(retrieval.chunk_size)) + 1)}
    if examples := candidate.examples:
        facts |= {"examples", examples}
        facts |= {("shots", step) for step in (4, 8) if len(examples.ids) > step}
    if reasoning := candidate.reasoning:
        facts |= {"reasoning", reasoning.strategy, reasoning.topology}
    return frozenset(facts)
