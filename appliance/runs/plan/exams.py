"""From a spec's benchmarks to the exam: weights, metrics, and which blocks are open and which sealed."""

from collections.abc import Collection, Mapping

from appliance.schema.documents import near_miss
from appliance.schema.errors import BadInput
from appliance.schema.exam import RULES, Exam, Part
from appliance.schema.manifest import AGREEMENT, MACRO_F1, WIN_RATE, Blocks, Manifest
from appliance.schema.plan import Plan
from appliance.schema.spec import Benchmark, Spec
from appliance.schema.tally import Cell
from appliance.schema.verdict import SliceKind
from appliance.tasks import task_named


def exam_for(
    spec: Spec, evalsets: Mapping[str, Manifest], most_turns: int, notices: list[str], rivals: int = 1
) -> Exam:
    _check_labels(spec, evalsets)
    seeds, scorer = tuple(dict.fromkeys(spec.seeds)), spec.search.scorer
    if len(seeds) < len(spec.seeds):
        notices.append("A seed that is listed twice runs once.")
    if scorer.weights.variance and len(seeds) == 1:
        notices.append("The variance term is skipped: it needs two or more seeds.")
        scorer = scorer.model_copy(update={"weights": scorer.weights.model_copy(update={"variance": 0.0})})
    notices += [
        f"{one.id} gates nothing, since eval has no baseline to compare with. Give it a min_quality."
        for one in spec.benchmarks
        if spec.mode == "eval" and one.must_not_fail and one.min_quality is None
    ]
    classes = {name: set(one.classes) for name, one in evalsets.items() if one.classes}
    notices += [
        f"The prompt of {name} lists only {len(own)} of the {len(classes[other])} classes of {other}, which "
        f"makes it easier. Import it again with --classes-of {other}."
        for name, own in classes.items()
        if (other := next((other for other in classes if own < classes[other]), None))
    ]
    parts = tuple(_part(spec, benchmark, evalsets[benchmark.id]) for benchmark in spec.benchmarks)
    exam = Exam(parts=parts, rules=RULES, seeds=seeds, scorer=scorer, most_turns=most_turns, rivals=rivals)
    early = spec.stop_early and spec.mode in ("v1", "v2") and not exam.by_agreement
    return exam.model_copy(update={"stops_early": early})


def open_cells(exam: Exam) -> list[Cell]:
    """All that eval and v1 measure."""
    return exam.counted(
        Cell(part.id, block, seed, perturbed)
        for part in exam.parts
        for seed, perturbed in exam.variants_of(part)
        for block in part.open_blocks
    )


def without_blocks(plan: Plan, name: str, blocks: Collection[int], notice: str, fix: str) -> Plan:
    """The plan with these blocks of a benchmark left out, and a notice of why. Some must remain."""
    parts = {part.id: part for part in plan.exam.parts}
    part, left_out = parts[name], {*parts[name].left_out, *blocks}
    if any(side and left_out.issuperset(side) for side in (part.open_blocks, part.sealed_blocks)):
        raise BadInput(f"{notice} That leaves none to measure. {fix}")
    parts[name] = part.model_copy(update={"left_out": tuple(sorted(left_out))})
    exam = plan.exam.model_copy(update={"parts": tuple(parts.values())})
    return plan.model_copy(update={"exam": exam, "notices": tuple(dict.fromkeys((*plan.notices, notice)))})


def _check_labels(spec: Spec, evalsets: Mapping[str, Manifest]) -> None:
    if not (bare := [manifest.ref for manifest in evalsets.values() if not manifest.labelled]):
        return
    if spec.mode in ("eval", "v2"):
        raise BadInput(
            f"{bare[0]} has no labels, so a model can only be set beside another. Use `appliance compare`, "
            "or import it with --target, --rubric or --scorer."
        )
    if len(bare) < len(evalsets):
        raise BadInput(f"{bare[0]} has no labels, and another benchmark has. Compare on them in two runs.")


def _part(spec: Spec, benchmark: Benchmark, manifest: Manifest) -> Part:
    metrics = (*manifest.metrics, *([MACRO_F1] if manifest.classes else []))
    if not manifest.labelled:
        metrics = (WIN_RATE if spec.judge else AGREEMENT,)
    if benchmark.metric and benchmark.metric not in metrics:
        raise BadInput(
            f'{manifest.ref} has no metric "{benchmark.metric}".{near_miss(benchmark.metric, metrics)} '
            f"Its metrics are {', '.join(metrics)}."
        )
    weight = benchmark.weight
    if weight is None:
        others_count = any(
            other.weight or (other.weight is None and not other.must_not_fail) for other in spec.benchmarks
        )
        weight = 0.0 if benchmark.must_not_fail and others_count else 1.0
    holdout = spec.search.holdout if spec.mode == "v2" and weight else 0.0
    if holdout and manifest.blocks.count < 2:
        raise BadInput(f"{manifest.ref} has one block, too few to hold any out. Set search.holdout: 0.")
    front, back = _split(manifest.blocks, benchmark.limit, holdout)
    return Part(
        id=benchmark.id,
        task=manifest.task,
        judged=task_named(manifest.task).needs_judge or metrics == (WIN_RATE,),
        rulings=max(len(manifest.metrics) - 1, 1) if manifest.labelled else 2,
        weight=weight,
        metric=benchmark.metric or metrics[0],
        metrics=manifest.metrics,
        blocks=manifest.blocks,
        front=front,
        back=back,
        gated=benchmark.gated,
        min_quality=benchmark.min_quality,
        tolerance=benchmark.tolerance,
        slices={"class": len(manifest.classes) * manifest.labelled, "segment": len(manifest.segments)},
        accepted_losses=_accepted(benchmark.accept_losses, manifest),
    )


def _accepted(wanted: bool | tuple[str, ...], manifest: Manifest) -> dict[SliceKind, tuple[int, ...]]:
    known = (*manifest.classes, *manifest.segments)
    names = known if wanted is True else wanted or ()
    if unknown := [name for name in names if name not in known]:
        raise BadInput(
            f'accept_losses names "{unknown[0]}", which is no class or segment of {manifest.ref}.'
            f"{near_miss(unknown[0], known)} See them with `appliance evalset show {manifest.name}`."
        )
    kinds: dict[SliceKind, tuple[str, ...]] = {"class": manifest.classes, "segment": manifest.segments}
    return {
        kind: tuple(index for index, name in enumerate(own) if name in names)
        for kind, own in kinds.items()
        if names
    }


def _split(blocks: Blocks, limit: int | None, holdout: float) -> tuple[int, int]:
    """A limit shortens both ends of the order, and never moves a block from one side to the other."""
    back = min(max(round(blocks.count * holdout), 1), blocks.count - 1) if holdout else 0
    front = blocks.count - back
    if limit is None or limit >= sum(map(blocks.rows, range(blocks.count))):
        return front, back
    from_the_back = range(blocks.count - 1, front - 1, -1)
    back = _within(blocks, from_the_back, round(limit * holdout)) if back else 0
    return _within(blocks, range(front), limit - sum(map(blocks.rows, from_the_back[:back]))), back


def _within(blocks: Blocks, order: range, items: int) -> int:
    """How many whole blocks fit into so many items. Always one or more."""
    for taken, block in enumerate(order):
        items -= blocks.rows(block)
        if items < 0:
            return max(taken, 1)
    return len(order)
