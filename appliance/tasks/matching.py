"""Pairing the members of two lists whose order says nothing."""

from collections.abc import Callable, Sequence
from typing import TypeVar

Wanted = TypeVar("Wanted")
Given = TypeVar("Given")


def best_pairs(
    wanted: Sequence[Wanted], given: Sequence[Given], score: Callable[[Wanted, Given], float]
) -> list[float]:
    """Each wanted member's score, under the pairing that gives the most in all. 0 where it has no partner."""
    if len(wanted) == len(given) and all(score(*pair) == 1 for pair in zip(wanted, given, strict=True)):
        return [1.0] * len(wanted)
    scores = [0.0] * len(wanted)
    if wanted and given:
        from scipy.optimize import linear_sum_assignment

        table = [[float(score(one, other)) for other in given] for one in wanted]
        for row, column in zip(*linear_sum_assignment(table, maximize=True), strict=True):
            scores[row] = table[row][column]
    return scores
