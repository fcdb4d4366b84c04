"""From answers, which hold text, to tallies, which hold none."""

from collections.abc import Sequence
from itertools import groupby

from appliance.schema.manifest import Manifest
from appliance.schema.tally import Tally, total
from appliance.worker.answering import Answer


def tallies(answers: Sequence[Answer], manifest: Manifest) -> dict[int, Tally]:
    """A tally per block, from answers in stored order."""
    segments = {name: index for index, name in enumerate(manifest.segments)}
    return {
        block: total(_one(answer, segments.get(answer.item.segment)) for answer in members)
        for block, members in groupby(answers, lambda answer: answer.item.block)
    }


def _one(answer: Answer, segment: int | None) -> Tally:
    grade = answer.grade
    classes: list[tuple[int, int, int, int]] = []
    if grade.classes:
        truth, given = grade.classes
        classes.append((truth, 1, 0, int(truth == given)))
        if given is not None:
            classes.append((given, 0, 1, 0))
    return Tally(
        items=1,
        distinct=int(not answer.item.duplicate),
        sums=grade.scores,
        classes=tuple(classes),
        segments=() if segment is None else ((segment, 1, grade.scores[0]),),
        fields=tuple((index, 1, int(right)) for index, right in grade.fields),
        errors=((answer.fault, 1),) if answer.fault else (),
        incidents=tuple((incident, 1) for incident in answer.incidents),
        tokens=answer.reply.tokens,
        seconds=answer.reply.seconds,
        num_ctx=answer.limits[0],
        max_tokens=answer.limits[1],
    )
