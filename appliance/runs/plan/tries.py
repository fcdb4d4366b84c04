"""Counting the comparisons that were tried on the same items, under whichever name and version."""

import hashlib
from collections.abc import Collection, Iterable, Sequence
from itertools import groupby

import numpy as np

from appliance.registry import indexes
from appliance.runs.plan.exposure import Whereabouts
from appliance.schema.base import digest
from appliance.schema.candidate import Candidate, ModelRef
from appliance.schema.plan import Plan
from appliance.schema.tally import Cell
from appliance.store import try_rows
from appliance.store.store import Store

_LEAST_SHARED = 0.1
"""A comparison is an earlier try if it rested on this share of the items. Unrelated sets share few."""


def try_number(
    store: Store, run_id: str, plan: Plan, challengers: Sequence[Candidate], cells: Iterable[Cell]
) -> int:
    """Which try this comparison is on the cells' items. One that was made before keeps its number."""
    met, sealed = {(cell.benchmark, cell.block) for cell in cells}, any(one.back for one in plan.exam.parts)
    spans, used, settings = {}, [], []
    for part in (part for part in plan.exam.parts if part.weight):
        manifest, side = plan.evalsets[part.id], part.sealed_blocks if sealed else part.open_blocks
        blocks = [block for block in side if (part.id, block) in met]
        spans[manifest.ref] = _spans(blocks)
        items, by_row = indexes.identities(store, manifest), indexes.blocks_by_row(manifest)
        used.append(items[np.isin(by_row, blocks)])
        # Leaving out what was seen since does not make it another comparison.
        planned = items[np.isin(by_row, [*blocks, *(block for block in part.left_out if block in side)])]
        # The labels follow from the items, and their tokens hold the set's name.
        prompts: list[dict[str, object]] = [
            arm.merged().prompt.texts(manifest) | {"labels": []} for arm in (plan.baseline, *challengers)
        ]
        held = hashlib.sha256(np.unique(planned).tobytes()).hexdigest()
        settings.append(digest([held, part.weight, part.metric, prompts, manifest.max_tokens]))
    arms = [_setting(plan, arm) for arm in (plan.baseline, *challengers)]
    judge = plan.judge and _model(plan, plan.judge)
    comparison = digest([sorted(settings), arms, judge, sorted(plan.exam.seeds), plan.exam.scorer.weights])
    here = Whereabouts(store, np.unique(np.concatenate(used)))

    def counts(earlier: try_rows.Try) -> bool:
        shared = [
            here.among(ref, [block for span in own for block in range(*span)])
            for ref, own in earlier.spans.items()
        ]
        return bool(np.any(shared, axis=0).sum() >= _LEAST_SHARED * here.count)

    return try_rows.number(store, comparison, run_id, try_rows.Try(spans=spans), counts)


def _setting(plan: Plan, candidate: Candidate) -> object:
    """Without defaults, so that a release that adds a setting does not make it another one."""
    rest = candidate.merged().model_dump(mode="json", exclude={"model", "prompt"}, exclude_defaults=True)
    # The model's own SYSTEM is sent or not, with the same text of ours.
    return [plan.pins[candidate.model.uri].digest, candidate.merged().prompt.system is None, rest]


def _model(plan: Plan, model: ModelRef) -> object:
    return _setting(plan, Candidate(model=model)), model.system


def _spans(blocks: Collection[int]) -> list[tuple[int, int]]:
    runs = (list(run) for _, run in groupby(enumerate(sorted(blocks)), lambda pair: pair[1] - pair[0]))
    return [(run[0][1], run[-1][1] + 1) for run in runs]
