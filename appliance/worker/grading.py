"""From a job to each candidate's graded answers. Two models' replies meet here alone, in memory."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from appliance.evalsets.item import normalise
from appliance.ollama.pinning import Loaded, loaded
from appliance.schema.failure import Failed, Failure
from appliance.schema.job import Job
from appliance.schema.tally import Incident
from appliance.tasks import judging, task_for
from appliance.tasks.base import AskJudge, Grade, Task
from appliance.tasks.judge import JudgeTask
from appliance.worker.answering import Answer, Bench, answers, graded
from appliance.worker.judging import is_sound, judge_of

_TIE = 0.5


class Arm(NamedTuple):
    answers: list[Answer]
    held: Loaded


def arms(job: Job, bench: Bench) -> list[Arm]:
    """The job's own candidate's, then its rivals'. Each model answers every item before the next loads."""
    manifest, ask = job.bundle.manifest, judge_of(job, bench.client_for, bench.rooms)
    with closing(task_for(manifest, ask)) as task:

        def arm(own: Job) -> Arm:
            done = answers(own, task, bench, grading=manifest.labelled and not task.needs_judge)
            return Arm(done, loaded(bench.client_for(own.model), own.model))

        first, again = arm(job), arm(job.model_copy(update={"draw": 1})) if job.again else None
        # With the baseline's random numbers, a rival would agree with it more than it does with itself.
        others = [arm(job.model_copy(update=dict(rival) | {"draw": 2 * job.again})) for rival in job.rivals]
        if not manifest.labelled:
            itself = _beside(job, bench, task, None, again or first, first)
            return [itself, *(_beside(job, bench, task, ask, first, other) for other in others)]
        if not task.needs_judge:
            return [first, *others]
        grade, judge = partial(graded, task=task), job.judge or job.model
        return [one._replace(answers=bench.paced(job, judge, grade, one.answers)) for one in (first, *others)]


def try_judge(job: Job, bench: Bench) -> None:
    task = task_for(job.bundle.manifest, judge_of(job, bench.client_for, bench.rooms))
    assert isinstance(task, JudgeTask)
    if not is_sound(task, bench.bundles.open(job.bundle).blocks(job.blocks)):
        raise Failed(Failure.JUDGE_UNSOUND)


def _beside(job: Job, bench: Bench, task: Task, ask: AskJudge | None, baseline: Arm, rival: Arm) -> Arm:
    pairs: Sequence[tuple[Answer, Answer]] = list(zip(baseline.answers, rival.answers, strict=True))
    if not (ask and job.judge):
        return rival._replace(answers=[_against(task, None, *pair) for pair in pairs])
    return rival._replace(answers=bench.paced(job, job.judge, lambda pair: _against(task, ask, *pair), pairs))


def _against(task: Task, ask: AskJudge | None, baseline: Answer, rival: Answer) -> Answer:
    """The rival's answer, graded by its agreement with the baseline's and by the judge's preference."""
    theirs, ours = (task.answer(one.item, one.read) if one.read else None for one in (baseline, rival))
    before, after = (judging.response(one.read.said) if one.read else "" for one in (baseline, rival))
    if theirs is None or ours is None or theirs == ours:
        agreement = float(theirs == ours and (ours is not None or normalise(before) == normalise(after)))
    else:
        assert rival.read
        agreement = task.grade(replace(rival.item, target=theirs), rival.read).scores[0]
    if ask is None or before == after:
        wins = _TIE
    elif not (before and after):
        wins = float(bool(after))
    else:
        picks = [judging.prefers_first(ask, rival.item, after, before)]
        picks.append(not judging.prefers_first(ask, rival.item, before, after))
        if (wins := sum(picks) / 2) == _TIE:
            rival.incidents.add(Incident.SPLIT)
    return rival.graded(Grade(scores=(agreement, wins), answered=ours is not None))
