"""How many requests a plan needs, and how a cap is shared out."""

from collections.abc import Iterable, Sequence
from math import ceil

from appliance.runs.plan.exams import open_cells
from appliance.schema.candidate import Candidate, Retrieval
from appliance.schema.errors import BadInput
from appliance.schema.exam import Part
from appliance.schema.job import CHARACTERS_PER_TOKEN, CONTROLS, EMBED_BATCH
from appliance.schema.plan import MOST_RETRIEVALS, ROWS_PER_REWRITE, Plan
from appliance.schema.tally import Cell
from appliance.search.lab import Problem
from appliance.worker.request import samples

_MOST_REWRITES = 6
_MOST_RETRIES = 200
"""A search leaves 4% of its cap for retries, up to this many, so that a mishap does not end it."""


def budgeted(plan: Plan) -> Plan:
    """The plan with its request counts. Refuses one that cannot keep to `max_requests`."""
    if plan.original:
        return plan
    cap = plan.spec.resources.max_requests
    calls = sum(agent.calls for agent in plan.agents.values()) + MOST_RETRIEVALS * ("planner" in plan.agents)
    calls += sum(control_requests(plan, part) for part in plan.exam.parts)
    if plan.space is None:
        needed = one_pass(plan, open_cells(plan.exam)) + _embedding(plan, plan.retrievals) + calls
        _check(cap, needed, "Raise it, or give the benchmarks a limit.")
        return plan.model_copy(update={"requests": needed})

    from appliance.search.budget import default_requests, least_requests

    space, retrievals = plan.space, []
    if space.retrieval:
        sizes = space.chunk_sizes or (space.retrieval.chunk_size,)
        retrievals = [
            one.model_copy(update={"chunk_size": size}) for one in plan.retrievals for size in sizes
        ]
    rewrites = min(_MOST_REWRITES, 1 + (cap or 10**6) // 300) if space.rewriter else 0
    beside = _embedding(plan, retrievals) + rewrites + calls
    learning = rewrites * (reflection_requests(plan) - 1) if space.learn_from else 0
    if cap is None:
        requests = default_requests(problem(plan))
    else:
        least = least_requests(problem(plan))
        _check(cap, least + beside, "Raise it, or search with fewer seeds or benchmarks.")
        # Under a tight cap the rewriter goes by the counts alone.
        learning *= 2 * learning <= cap - least - beside
        requests = max(least, cap - beside - learning - min(cap // 25, _MOST_RETRIES))
    beside, source = beside + learning, space.learn_from if learning else None
    space = space.model_copy(update={"requests": requests, "max_rewrites": rewrites, "learn_from": source})
    return plan.model_copy(update={"space": space, "requests": requests + beside})


def per_item(plan: Plan, part: Part, candidate: Candidate) -> int:
    """The requests for one item of a job of this candidate's."""
    if not plan.together:
        return part.requests_per_item(candidate.turns)
    rivals = sum(part.requests_per_item(rival.turns) for rival in plan.challengers)
    if plan.labelled:
        return rivals + part.requests_per_item(candidate.turns)
    return rivals + candidate.turns * (1 + samples(candidate, plan.pins[candidate.model.uri]))


def reflection_requests(plan: Plan) -> int:
    """For one rewrite from failing rows: trying them, embedding them, and the rewrite itself."""
    part = max(plan.exam.parts, key=lambda part: part.weight)
    return ROWS_PER_REWRITE * part.requests_per_item(plan.exam.most_turns) + bool(plan.retrievals) + 1


def one_pass(plan: Plan, cells: Iterable[Cell]) -> int:
    """The requests for the baseline and each challenger to answer these cells."""
    arms = (plan.baseline,) if plan.together else (plan.baseline, *plan.challengers)
    parts = {part.id: (part, sum(per_item(plan, part, arm) for arm in arms)) for part in plan.exam.parts}
    return sum(
        part.blocks.rows(cell.block) * each for cell in cells for part, each in [parts[cell.benchmark]]
    )


def control_blocks(plan: Plan, part: Part) -> list[int]:
    """Those on which the judge is tried first."""
    count = min(ceil(CONTROLS / part.blocks.size), part.front)
    return list(range(count)) if part.judged and plan.labelled else []


def control_requests(plan: Plan, part: Part) -> int:
    return 3 * part.rulings * min(sum(map(part.blocks.rows, control_blocks(plan, part))), CONTROLS)


def problem(plan: Plan) -> Problem:
    assert plan.space
    systems = {manifest.prompt.system for manifest in plan.evalsets.values()}
    return Problem(
        exam=plan.exam,
        baseline=plan.baseline,
        system=min(systems) if len(systems) == 1 else "",
        seed=plan.spec.search.seed,
        surrogate=plan.spec.search.surrogate,
        **{name: value for name, value in plan.space if name != "learn_from"},
    )


def workers_for(plan: Plan) -> int:
    """A slot takes one job at a time, so more workers than the endpoints have slots would only wait."""
    slots = sum(plan.slots.get(endpoint, 1) for endpoint in plan.endpoints)
    return min(plan.spec.resources.max_parallel_workers, slots)


def _check(cap: int | None, needed: int, fix: str) -> None:
    if cap is not None and needed > cap:
        raise BadInput(f"This run needs {needed:,} requests, and resources.max_requests is {cap:,}. {fix}")


def _embedding(plan: Plan, retrievals: Sequence[Retrieval]) -> int:
    """A bound on the embedding requests, if each worker builds each index and embeds each item."""
    batches = 0
    for corpus, size, _ in {(r.corpus, r.chunk_size, r.embedding_model) for r in retrievals}:
        manifest = plan.corpora[corpus]
        chunks = 2 * manifest.characters / (size * CHARACTERS_PER_TOKEN) if manifest.documents else 0
        batches += ceil((manifest.rows + chunks) / EMBED_BATCH)
    for part in plan.exam.parts:
        per_page = max(1, EMBED_BATCH // part.blocks.size)
        pages = len({block // per_page for block in (*part.open_blocks, *part.sealed_blocks)})
        forms = 1 + sum(perturbed for _, perturbed in plan.exam.variants_of(part))
        batches += pages * forms * len({retrieval.embedding_model for retrieval in retrievals})
    return batches * workers_for(plan)
