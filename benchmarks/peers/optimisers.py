"""Optuna and GEPA, which choose a candidate from the answers that the appliance's worker gives them."""

import random
import warnings
from collections.abc import Callable, Sequence
from statistics import fmean
from typing import Any, NamedTuple

from appliance.schema.candidate import Candidate
from appliance.search.changes import edited
from appliance.search.lab import Problem
from appliance.search.mutations import edits, mutated
from appliance.worker.answering import Answer

_KNOBS = ("rag_toggle", "top_k", "few_shot", "constrained_output", "prompt_tweak", "temperature", "penalty")
_TRIAL_ITEMS, _STEP = 30, 5
_VALIDATION_ITEMS, _MINIBATCH = 30, 3


class Bench(NamedTuple):
    problem: Problem
    system: str
    """The baseline's system text."""
    items: int
    answers: Callable[[Candidate, Sequence[int]], list[Answer]]
    reflect: Callable[[str], str]
    left: Callable[[], int]
    """The requests that may still be sent."""


def optuna(bench: Bench, seed: int) -> Candidate:
    """TPE over the edits that the appliance can make, on shared items, with a paired test for pruning."""
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)
    items = random.Random(seed).sample(range(bench.items), _TRIAL_ITEMS)
    candidates: dict[int, Candidate] = {}
    known: dict[tuple[Candidate, int], float] = {}

    def objective(trial: optuna.Trial) -> float:
        candidate = bench.problem.baseline
        for knob in _KNOBS:
            options = edits(bench.problem, candidate, knob)
            if options and (pick := trial.suggest_categorical(knob, range(len(options) + 1))):
                candidate = mutated(bench.problem, candidate, options[pick - 1])
        candidates[trial.number], scores = candidate, []
        for start in range(0, _TRIAL_ITEMS, _STEP):
            step = items[start : start + _STEP]
            if new := [item for item in step if (candidate, item) not in known]:
                if bench.left() < len(new):
                    trial.study.stop()
                    raise optuna.TrialPruned
                for item, answer in zip(new, bench.answers(candidate, new), strict=True):
                    known[candidate, item] = answer.grade.scores[0]
            for item in step:
                scores.append(known[candidate, item])
                trial.report(scores[-1], item)
            if trial.should_prune():
                # As Optuna's manual advises: TPE learns more from an estimate than from a pruned trial.
                return min(fmean(scores), trial.study.best_value - 1e-6)
        return fmean(scores)

    sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=5, multivariate=True, group=True)
    study = optuna.create_study(direction="maximize", sampler=sampler, pruner=optuna.pruners.WilcoxonPruner())
    study.optimize(objective, n_trials=500)
    return candidates[study.best_trial.number]


def gepa(bench: Bench, seed: int) -> Candidate:
    """It evolves the system text from the items, the replies and the right answers."""
    import gepa

    def candidate_of(texts: dict[str, str]) -> Candidate:
        return edited(bench.problem.baseline, "prompt.system", texts["system"])

    class Adapter:
        propose_new_texts = None

        def evaluate(self, batch: list[int], candidate: dict[str, str], capture_traces: bool = False) -> Any:
            answers = bench.answers(candidate_of(candidate), batch)
            scores = [answer.grade.scores[0] for answer in answers]
            return gepa.EvaluationBatch(answers, scores, answers if capture_traces else None)

        def make_reflective_dataset(self, candidate: object, batch: Any, components: object) -> object:
            return {"system": list(map(_feedback, batch.trajectories))}

    items = random.Random(seed).sample(range(bench.items), bench.items)
    result = gepa.optimize(
        {"system": bench.system},
        trainset=items[_VALIDATION_ITEMS:],
        valset=items[:_VALIDATION_ITEMS],
        adapter=Adapter(),
        reflection_lm=bench.reflect,
        reflection_minibatch_size=_MINIBATCH,
        # It stops between iterations, so its last one may overdraw.
        stop_callbacks=lambda state: bench.left() <= 0 or state.i > 1000,
        cache_evaluation=True,
        logger=_Silent(),
        seed=seed,
    )
    return candidate_of(result.best_candidate)


def _feedback(answer: Answer) -> dict[str, str]:
    verdict = "Correct" if answer.grade.scores[0] else "Wrong"
    return {
        "Inputs": answer.item.input,
        "Generated Outputs": answer.reply.text,
        "Feedback": f"{verdict}. The right label is {answer.item.target}.",
    }


class _Silent:
    def log(self, message: str) -> None:
        pass
