"""From answers, which hold text, to tallies, which hold none."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

from appliance.schema.manifest import Manifest
from appliance.schema.tally import Tally, total
from appliance.worker.answering import Answer
from appliance.worker.grading import Arm
from appliance.worker.recall import recall


def tallies(arms: Sequence[Arm], manifest: Manifest, judged: bool) -> dict[int, Tally]:
    """A tally per block, of the first arm and with the others as its rivals."""
    own, *rivals = (_by_block(arm, arms[0], manifest, judged) for arm in arms)
    return {block: replace(tally, rivals=tuple(one[block] for one in rivals)) for block, tally in own.items()}


def _by_block(arm: Arm, baseline: Arm, manifest: Manifest, judged: bool) -> dict[int, Tally]:
    segments = {name: index for index, name in enumerate(manifest.segments)}
    # With no labels, only a judge's preference says that an item got better or worse.
    metric = 0 if manifest.labelled else 1

    def one(answer: Answer, beside: Answer) -> Tally:
        gain = answer.grade.scores[metric] - beside.grade.scores[metric]
        score = answer.grade.scores[metric if judged else 0]
        return _one(answer, segments.get(answer.item.segment), score, gain, arm)

    pairs = zip(arm.answers, baseline.answers, strict=True)
    return {
        block: total(one(*pair) for pair in members)
        for block, members in groupby(pairs, lambda pair: pair[0].item.block)
    }


def _one(answer: Answer, segment: int | None, score: float, gain: float, arm: Arm) -> Tally:
    grade, reply = answer.grade, answer.reply
    true, given = set(grade.true), set(grade.given)
    missed, extra = true - given, given - true
    return Tally(
        items=1,
        distinct=int(not answer.item.duplicate),
        sums=grade.scores,
        classes=tuple(
            (one, int(one in true), int(one in given), int(one in true & given)) for one in true | given
        ),
        confusions=(((min(missed), min(extra)), 1),) if len(missed) == len(extra) == 1 else (),
        segments=() if segment is None else ((segment, 1, score),),
        fields=tuple((index, 1, right + 0) for index, right in grade.fields),
        retrieved=(1, recall(answer.item, answer.retrieved))
        if answer.item.sources and answer.retrieved
        else (),
        errors=((answer.fault, 1),) if answer.fault else (),
        incidents=tuple((incident, 1) for incident in answer.incidents),
        tokens=reply.tokens,
        seconds=reply.seconds,
        num_ctx=answer.limits[0],
        max_tokens=answer.limits[1],
        written=reply.written,
        writing=reply.writing,
        memory=arm.held.size,
        off_gpu=arm.held.off_gpu,
        fixed=int(gain > 0),
        broken=int(gain < 0),
    )
