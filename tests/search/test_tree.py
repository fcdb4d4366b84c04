from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from appliance.schema.candidate import Candidate, ModelRef, Options, Retrieval
from appliance.schema.errors import BadInput
from appliance.schema.exam import Exam
from appliance.schema.manifest import Blocks
from appliance.schema.spec import Limits, Scorer, Weights
from appliance.schema.tally import Cell, Fault
from appliance.schema.tree import Tree
from appliance.search.budget import default_requests, least_requests
from appliance.search.changes import differences, edited
from appliance.search.field import Proposal
from appliance.search.lab import OutOfTime, Rejected
from appliance.search.tree import search
from support.simulations import rivals
from support.simulations import verdicts as simulated
from support.worlds import (
    BASELINE,
    EXPANDERS,
    SimulatedLab,
    demo_accuracy,
    exam_of,
    landscape,
    open_problem,
    part,
)

EXAM = Exam(parts=(part(300),))
RIVALS = tuple(ModelRef(name=name) for name in ("poor", "good", "fair"))
CRAMPED = {BASELINE.model.uri: Options(max_tokens=256, num_ctx=4096)}
GATE = part(200, holdout=0, id="gate", weight=0, gated=True)


def by_model(candidate, benchmark):
    return {"base": 0.4, "poor": 0.2, "good": 0.85, "fair": 0.55}[candidate.model.name]


def run(accuracy=demo_accuracy, exam=EXAM, requests=900, lab=SimulatedLab, **fields):
    lab = lab(exam, accuracy)
    return search(open_problem(exam, requests, **fields), lab), lab


def asked(lab):
    return [
        (candidate, cell) for wanted in lab.rounds for candidate, cells in wanted.items() for cell in cells
    ]


def sealed_readers(lab):
    parts = {part.id: part for part in lab.exam.parts}
    return {candidate for candidate, cell in asked(lab) if cell.block in parts[cell.benchmark].sealed_blocks}


@st.composite
def problems(draw):
    parts = []
    for index in range(draw(st.integers(1, 3))):
        size, count, weight = (
            draw(st.sampled_from([1, 5])),
            draw(st.integers(1, 40)),
            draw(st.integers(index == 0, 2)),
        )
        uneven = draw(st.dictionaries(st.integers(0, count - 1), st.integers(size, 30), max_size=2))
        back = draw(st.integers(0, count - 1)) if weight else 0
        gated = not weight or draw(st.booleans())
        parts.append(
            part(
                size * count,
                size,
                id=f"set{index}",
                blocks=Blocks(size=size, count=count, uneven=uneven),
                front=count - back,
                back=back,
                weight=weight,
                gated=gated,
                min_quality=draw(st.sampled_from([None, 0.3])) if gated else None,
                task=draw(st.sampled_from(["label", "judge"])),
            )
        )
    every = Weights(quality=1, robustness=0.6, cost=-0.3, latency=-0.1, variance=-0.2)
    scorer = Scorer(
        weights=draw(st.sampled_from([Weights(quality=1), Weights(cost=-1), every])),
        limits=Limits(max_tokens_per_item=draw(st.sampled_from([None, 50, 300]))),
    )
    seeds, turns = draw(st.sampled_from([(0,), (3, 4)])), draw(st.sampled_from([1, 1, 4]))
    exam = Exam(parts=tuple(parts), seeds=seeds, scorer=scorer, most_turns=turns)
    expanders = tuple(draw(st.lists(st.sampled_from([*EXPANDERS, "strategy", "topology"]), unique=True)))
    problem = open_problem(
        exam, 0, expanders=expanders, rivals=RIVALS[: draw(st.integers(0, 3))], max_rewrites=2
    )
    assert least_requests(problem) <= default_requests(problem)
    return replace(problem, requests=least_requests(problem) + draw(st.sampled_from([0, 7, 60, 400, 2000])))


@given(problems(), st.integers(0, 99))
def test_any_search_keeps_to_its_budget_and_opens_the_seal_for_two_at_most(problem, seed):
    lab = SimulatedLab(problem.exam, landscape(seed), seed)
    found = search(problem, lab)
    assert sum(stage.requests for stage in found.tree.stages) == lab.requests <= problem.requests
    assert max(Counter(asked(lab)).values()) == 1
    assert sealed_readers(lab) == ({BASELINE, found.finalist} if found.comparison else set())
    assert (found.comparison is not None) == bool(found.finalist and any(p.back for p in problem.exam.parts))
    assert len({node.candidate for node in found.tree.nodes}) == len(found.tree.nodes)
    assert all(node.items for node in found.tree.nodes)
    assert Tree.model_validate_json(found.tree.model_dump_json()) == found.tree


def test_a_small_budget_finds_the_structural_change_and_confirms_it():
    found, _ = run()
    assert {node.mutation for node in found.tree.nodes[1:4]} == {
        "rag_toggle",
        "constrained_output",
        "few_shot",
    }
    assert found.finalist.retrieval
    assert (found.comparison.verdict, found.comparison.items) == ("switch", 90)
    assert [stage.stage for stage in found.tree.stages] == [
        "baseline",
        "explore",
        "refine",
        "ablate",
        "confirm",
    ]
    worth = max(found.tree.contributions, key=lambda contribution: contribution.delta.estimate)
    assert worth.change.startswith("retrieval on")
    assert worth.delta.low > 0
    assert found.tree.winner in found.tree.front


def test_it_finds_the_chunk_size_and_top_k_that_matter():
    def accuracy(candidate, benchmark):
        return 0.2 + 0.3 * (candidate.retrieval.chunk_size == 64) + 0.3 * (candidate.retrieval.top_k == 1)

    baseline = edited(BASELINE, "retrieval", Retrieval(corpus="kb"))
    found, _ = run(accuracy, baseline=baseline, expanders=("chunk_size", "top_k", "temperature"))
    assert (found.finalist.retrieval.chunk_size, found.finalist.retrieval.top_k) == (64, 1)


def test_the_same_tallies_give_the_same_tree_and_another_seed_another():
    first, again, other = (run(landscape(1), seed=seed, max_rewrites=2)[0] for seed in (0, 0, 1))
    assert first == again != other


def test_every_node_reads_the_same_blocks_from_the_front():
    _, lab = run()
    blocks = {}
    for candidate, cell in asked(lab):
        if cell.block < EXAM.parts[0].front:
            blocks.setdefault(candidate, []).append(cell.block)
    assert all(read == list(range(len(read))) for read in blocks.values())
    assert len({len(read) for read in blocks.values()}) > 2


def test_a_candidate_that_answers_as_the_baseline_does_never_opens_the_seal():
    found, lab = run(lambda *_: 0.6, lab=lambda *given: SimulatedLab(*given, alike=1))
    assert (found.tree.winner, found.finalist, found.comparison) == (0, None, None)
    assert not sealed_readers(lab)


def test_twins_are_paid_for_only_until_they_are_known():
    found, lab = run(lambda *_: 0.6, requests=3000, lab=lambda *given: SimulatedLab(*given, alike=1))
    assert np.median([node.items for node in found.tree.nodes]) == 30
    assert {node.note for node in found.tree.nodes[1:]} == {"it scores just as an earlier node does"}
    assert lab.requests < 2000


def test_a_twin_that_is_cheaper_still_wins_on_cost():
    exam = Exam(parts=EXAM.parts, scorer=Scorer(weights=Weights(quality=1, cost=-1)))
    baseline = edited(BASELINE, "retrieval", Retrieval(corpus="kb"))
    found, _ = run(lambda *_: 0.6, exam, lab=lambda *given: SimulatedLab(*given, alike=1), baseline=baseline)
    assert (found.finalist.retrieval, found.comparison.verdict) == (None, "switch")


@pytest.mark.parametrize("redrawn", [0, 0.1])
def test_the_better_of_three_models_is_not_lost_among_idle_tweaks(redrawn):
    counts = rivals.outcomes(300, 0.1, redrawn, 15)
    assert counts["finalist"] >= 13
    assert counts["keep"] == 0


def test_a_baseline_that_leads_still_meets_its_best_challenger():
    found, _ = run(by_model, expanders=(), baseline=Candidate(model=RIVALS[1]), rivals=RIVALS)
    assert (found.finalist.model.name, found.runner_up, found.comparison.verdict) == ("fair", True, "keep")
    assert (found.tree.winner, found.tree.finalist, found.open_rivals) == (0, 2, ())


def test_a_model_that_was_not_ruled_out_is_named():
    def accuracy(candidate, benchmark):
        return 0.1 if candidate.model.name == "poor" else 0.6

    found, _ = run(accuracy, exam_of(part(300)), 500, expanders=(), rivals=RIVALS)
    (rival,) = found.open_rivals
    assert {rival.model, found.finalist.model.name} == {"good", "fair"}
    assert rival.delta.high > 0.02


def test_a_tweak_that_helps_one_model_is_given_to_those_that_it_had_hidden():
    def accuracy(candidate, benchmark):
        return by_model(candidate, benchmark) if candidate.retrieval else 0.0

    found, _ = run(accuracy, requests=1500, rivals=RIVALS)
    assert (found.finalist.model.name, found.comparison.verdict) == ("good", "switch")


def test_a_node_shows_its_own_share_of_the_items_that_it_met():
    found, lab = run(rivals=RIVALS)
    for node in found.tree.nodes:
        right = sum(lab.tally(node.candidate, Cell("set", block)).sums[0] for block in range(node.items // 5))
        assert node.quality.estimate == pytest.approx(right / node.items)
        assert node.quality.low < node.quality.high


def test_changes_that_add_nothing_are_shed():
    found, _ = run(
        lambda candidate, _: 0.9 if candidate.retrieval else 0.1,
        lab=lambda *given: SimulatedLab(*given, alike=1),
    )
    assert len(differences(BASELINE, found.finalist)) == 1


def test_a_plain_race_tries_the_rivals_alone_and_drops_losers_early():
    problem = open_problem(EXAM, 0, expanders=(), rivals=(*RIVALS, BASELINE.model, RIVALS[0]))
    found = search(replace(problem, requests=default_requests(problem)), SimulatedLab(EXAM, by_model))
    assert [node.candidate.model.name for node in found.tree.nodes] == ["base", "poor", "good", "fair"]
    assert (found.finalist.model.name, found.comparison.verdict, found.comparison.items) == (
        "good",
        "switch",
        90,
    )
    assert found.tree.nodes[1].items < 100


def test_without_a_holdout_the_result_is_a_ranking_on_equal_items():
    found, _ = run(by_model, Exam(parts=(part(300, holdout=0),)), expanders=(), rivals=RIVALS)
    assert (found.finalist.model.name, found.comparison) == ("good", None)
    assert found.baseline_readings.keys() == found.finalist_readings.keys()


def test_a_small_budget_confirms_on_the_very_last_blocks():
    found, _ = run(exam=Exam(parts=(part(10_000),)), requests=600)
    assert sorted(cell.block for cell in found.finalist_readings) == list(range(1970, 2000))


def test_a_budget_below_the_least_is_refused_with_the_number():
    with pytest.raises(BadInput, match="at least 70"):
        run(requests=69)


def test_the_default_budget_is_a_tenth_of_the_grid_on_a_large_set():
    assert default_requests(open_problem(Exam(parts=(part(10_000),)), 0)) == 40 * 10_000 // 10


def test_a_node_that_regresses_on_a_gate_loses_to_a_weaker_one():
    def accuracy(candidate, benchmark):
        if benchmark == "gate":
            return 0.5 if candidate.model.name == "good" else 1.0
        return by_model(candidate, benchmark) + 0.15 * (candidate.model.name == "fair")

    found, _ = run(accuracy, Exam(parts=(part(300), GATE)), 2000, expanders=(), rivals=RIVALS)
    assert not found.tree.nodes[2].feasible
    assert (found.finalist.model.name, found.comparison.verdict) == ("fair", "switch")
    assert [(gate.status, gate.items) for gate in found.comparison.gates] == [("passed", 200)]


def test_a_node_over_a_limit_cannot_be_the_finalist():
    exam = Exam(parts=EXAM.parts, scorer=Scorer(limits=Limits(max_tokens_per_item=250)))
    found, lab = run(exam=exam)
    assert not found.tree.nodes[1].feasible
    assert lab.tokens(found.finalist) <= 250
    assert found.finalist.retrieval, "a nearly feasible node should have been mutated into a feasible one"


def test_a_node_just_over_a_limit_does_not_end_the_race_for_the_others():
    def accuracy(candidate, benchmark):
        return 1.0 if candidate.model.name == "good" else 0.1

    exam = Exam(parts=EXAM.parts, scorer=Scorer(limits=Limits(max_tokens_per_item=100)))
    lab = SimulatedLab(exam, accuracy, tokens=lambda candidate: 110 if candidate.model.name == "good" else 90)
    nodes = search(open_problem(exam, 900, expanders=(), rivals=RIVALS), lab).tree.nodes
    assert not nodes[2].feasible
    assert sorted(node.items for node in nodes if node.feasible)[-2] > 100


def test_the_score_is_the_weighted_terms_anchored_to_the_baseline():
    weights = Weights(quality=1, robustness=0.6, cost=-0.3, latency=-0.1, variance=-0.2)
    found, lab = run(
        landscape(0), Exam(parts=(part(30),), seeds=(0, 1), scorer=Scorer(weights=weights)), 3000
    )
    assert max(node.items for node in found.tree.nodes) == 20
    for node in found.tree.nodes:
        tokens = lab.tokens(node.candidate)
        assert node.terms.cost == pytest.approx(tokens / (tokens + 100))
        if node.items == 20:
            terms = sum(weight * getattr(node.terms, name) for name, weight in weights)
            assert node.score == pytest.approx(terms, abs=0.02)
        assert node.terms.variance == 0 or node.candidate.decoding.temperature
    assert any(node.terms.variance for node in found.tree.nodes)


def test_nothing_is_spent_on_a_change_that_cannot_alter_an_answer():
    exam = Exam(parts=(part(300, task="harness"),))
    patched = edited(BASELINE, "patch", "ab" * 32)
    found, _ = run(landscape(2), exam, 3000, baseline=patched, retrieval=None)
    assert len(found.tree.nodes) > 20
    for node in found.tree.nodes:
        decoding = node.candidate.decoding
        assert (node.candidate.patch, decoding.constrained) == (patched.patch, False)
        assert decoding.temperature or decoding.top_p is None
    found, lab = run(expanders=("top_p", "top_k", "chunk_size"))
    assert (len(found.tree.nodes), found.tree.stages[1].ended) == (1, "no untried candidate was left")
    assert lab.requests <= 60


def failing(fault, when):
    class Failing(SimulatedLab):
        def tally(self, candidate, cell):
            tally = super().tally(candidate, cell)
            return replace(tally, sums=(0.0,), errors=((fault, tally.items),)) if when(candidate) else tally

    return Failing


@pytest.mark.parametrize(
    ("fault", "when"),
    [
        (Fault.CONTEXT_OVERFLOW, lambda c: c.retrieval and (c.decoding.num_ctx or 4096) <= 4096),
        (Fault.CONTEXT_OVERFLOW, lambda c: c.retrieval and c.retrieval.top_k > 1),
        (Fault.TOKEN_CAP, lambda c: c.retrieval and (c.decoding.max_tokens or 256) < 2000),
    ],
)
def test_a_failing_node_is_closed_and_its_repair_can_win(fault, when):
    found, _ = run(lab=failing(fault, when), expanders=("rag_toggle", "temperature"), deployed=CRAMPED)
    assert (found.tree.nodes[1].status, found.tree.nodes[1].note) == (
        "closed",
        f"most items ended in {fault}",
    )
    assert found.finalist.retrieval
    assert found.comparison.verdict == "switch"


def test_repairs_that_do_not_help_stop():
    found, _ = run(
        lab=failing(Fault.TOKEN_CAP, lambda c: not c.retrieval and not c.decoding.constrained),
        deployed=CRAMPED,
    )
    assert sum(node.mutation == "repair" for node in found.tree.nodes) == 2
    assert found.finalist.retrieval


def test_a_refused_node_is_closed_and_the_tree_goes_on():
    class Refusing(SimulatedLab):
        def measure(self, wanted, **options):
            results = super().measure(wanted, **options)
            return {c: Rejected("no grammar") if c.decoding.constrained else results[c] for c in results}

    found, lab = run(lab=Refusing)
    refused = [node for node in found.tree.nodes if node.candidate.decoding.constrained]
    assert {(node.status, node.note, node.score) for node in refused} == {("closed", "no grammar", None)}
    assert len(refused) == 1
    assert sum(refused[0].candidate in wanted for wanted in lab.rounds) == 1
    assert found.comparison.verdict == "switch"


def test_rewrites_are_bounded_and_a_good_one_wins():
    calls = []

    class Rewriting(SimulatedLab):
        def rewrite(self, candidate, attempt):
            calls.append(attempt)
            return super().rewrite(candidate, attempt) if attempt else None

    def accuracy(candidate, benchmark):
        return 0.9 if candidate.prompt.system == "Rewrite 1." else 0.3

    found, _ = run(accuracy, lab=Rewriting, expanders=("prompt_tweak",), max_rewrites=3)
    assert calls == [0, 1, 2]
    assert found.finalist.prompt.system == "Rewrite 1."


def test_another_source_can_propose_but_not_bring_a_patch():
    def source(situation, room):
        yield Proposal(0, Candidate(model=RIVALS[1], patch="cd" * 32), "agent")

    found = search(open_problem(EXAM, 900, expanders=()), SimulatedLab(EXAM, by_model), [source])
    assert (found.tree.nodes[1].mutation, found.finalist) == ("agent", Candidate(model=RIVALS[1]))


@dataclass
class Timed(SimulatedLab):
    """A request takes a second, and one on a sealed block `sealed_pace`."""

    seconds: float = 0
    sealed_pace: float = 1

    def seconds_left(self):
        return self.seconds

    def measure(self, wanted, *, spare_seconds=0):
        cells = [cell for cells in wanted.values() for cell in cells]
        need = 5 * sum(
            self.sealed_pace if cell.block in self.exam.parts[0].sealed_blocks else 1 for cell in cells
        )
        if self.seconds - need <= spare_seconds:
            self.seconds = min(self.seconds, spare_seconds)
            raise OutOfTime
        self.seconds -= need
        return super().measure(wanted)


def timed(seconds, sealed_pace=1):
    return lambda *given: Timed(*given, seconds=seconds, sealed_pace=sealed_pace)


def test_a_time_budget_that_does_not_bind_changes_nothing():
    (free, _), (clocked, _) = run(), run(lab=timed(1100))
    assert (clocked.tree.nodes, clocked.comparison) == (free.tree.nodes, free.comparison)


@pytest.mark.parametrize("requests", [900, 1_000_000])
def test_when_time_binds_the_confirmation_still_has_its_share(requests):
    found, _ = run(lab=timed(600), requests=requests)
    assert (found.comparison.verdict, found.comparison.items) == ("switch", 90)


def test_a_confirmation_cut_short_uses_whole_chunks_from_the_very_back():
    found, _ = run(lab=timed(600, sealed_pace=2.5))
    assert 0 < found.comparison.blocks < 18
    assert sorted(cell.block for cell in found.finalist_readings) == list(
        range(60 - found.comparison.blocks, 60)
    )
    found, _ = run(lab=timed(600, sealed_pace=100))
    assert found.finalist
    assert (found.comparison, found.tree.stages[-1].ended) == (None, "time ran out")


@given(st.integers(1, 700), st.sampled_from([(), EXPANDERS]))
def test_time_may_run_out_at_any_point(seconds, expanders):
    lab = Timed(EXAM, landscape(seconds), seconds=seconds)
    try:
        found = search(open_problem(EXAM, 900, expanders=expanders, rivals=RIVALS), lab)
    except OutOfTime:
        assert not lab.rounds
    else:
        assert found.baseline_readings
        assert sealed_readers(lab) <= {BASELINE, found.finalist}


def test_a_stage_that_stalls_leaves_its_share_unspent():
    found, lab = run(lambda *_: 1.0, Exam(parts=(part(3000),)), 20_000)
    assert [stage.ended for stage in found.tree.stages[1:3]] == ["the hypervolume stalled"] * 2
    assert found.tree.stages[1].requests < 0.25 * 20_000
    assert lab.requests < 0.8 * 20_000


@pytest.mark.parametrize("case", simulated.NULL_CASES)
def test_noise_among_equal_candidates_is_not_called_a_win(case):
    found = [simulated.null_search(case, seed).comparison for seed in range(20)]
    verdicts = [comparison.verdict for comparison in found if comparison]
    assert len(verdicts) >= 10
    assert verdicts.count("switch") <= 1


def test_the_surrogate_finds_better_candidates_for_the_same_budget():
    found = [[simulated.found_accuracy(seed, 2000, on) for seed in range(20)] for on in (True, False)]
    assert np.mean(found[0]) > np.mean(found[1])


def test_the_surrogate_reports_its_accuracy_and_is_set_aside_where_it_cannot_predict():
    def patternless(candidate, benchmark):
        return np.random.default_rng(list(candidate.model_dump_json().encode())).uniform(0.2, 0.8)

    exam = Exam(parts=(part(1000),))
    logs = {
        name: [run(accuracy, exam, 5000, seed=seed)[0].tree.surrogate for seed in range(4)]
        for name, accuracy in (("smooth", landscape(1)), ("rough", patternless))
    }
    assert min(log.accuracy for log in logs["smooth"]) > 0.6
    assert sum(log.rounds_used for log in logs["rough"]) < sum(log.rounds_used for log in logs["smooth"])
    assert run(surrogate=False)[0].tree.surrogate is None
