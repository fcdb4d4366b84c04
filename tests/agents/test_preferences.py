from appliance.agents.pair_schema import Choice, Pair
from appliance.agents.preferences import preferences
from appliance.agents.priors import priors
from appliance.schema.candidate import ModelRef
from appliance.schema.exam import Exam
from appliance.search.tree import search
from support.scripted_agents import retrieval_helps
from support.worlds import BASELINE, SimulatedLab, open_problem, part

EXAM = Exam(parts=(part(300),))


def run(accuracy=retrieval_helps, lab=SimulatedLab, seed=0, **fields):
    return search(open_problem(EXAM, 900, seed=seed, **fields), lab(EXAM, accuracy, seed), history=True)


def pair(better, worse, parents=(0, 0)):
    sides = [
        name and Choice(parent=at, operator=name, label=name)
        for name, at in zip((better, worse), parents, strict=True)
    ]
    return Pair(briefing=0, better=sides[0], worse=sides[1], margin=0.5, items=20)


def test_pairs_name_the_better_side_and_logging_them_changes_no_tree():
    found = run()
    assert found.tree == search(open_problem(EXAM, 900), SimulatedLab(EXAM, retrieval_helps)).tree
    pairs = preferences(found.history).pairs
    assert "rag_toggle:more" in {one.better.operator for one in pairs if one.better}
    assert "rag_toggle:more" not in {one.worse.operator for one in pairs if one.worse}
    assert "temperature:more" not in {one.better.operator for one in pairs if one.better}
    for one in pairs:
        known = preferences(found.history).briefings[one.briefing]
        assert all(
            side.parent <= max(r.node for r in known.front + known.tried)
            for side in (one.better, one.worse)
            if side
        )


def test_equal_candidates_give_hardly_any_pair():
    assert sum(len(preferences(run(lambda *_: 0.6, seed=seed).history).pairs) for seed in range(5)) <= 10


def test_pairs_owe_nothing_to_the_sealed_blocks():
    class Contrary(SimulatedLab):
        def tally(self, candidate, cell):
            sealed = cell.block in EXAM.parts[0].sealed_blocks
            return super().tally(BASELINE if sealed else candidate, cell)

    usual, contrary = run(), run(lab=Contrary)
    assert usual.comparison != contrary.comparison
    assert preferences(usual.history) == preferences(contrary.history)


def test_a_plain_race_logs_its_pairs_too():
    rivals = (ModelRef(name="good"),)
    found = run(lambda candidate, _: 0.9 if candidate.model in rivals else 0.3, expanders=(), rivals=rivals)
    (only,) = preferences(found.history).pairs
    assert (only.better.label, only.worse) == ("model base to good (node 0)", None)


def test_priors_are_odds_that_one_run_cannot_swamp_and_other_parents_cannot_confound():
    assert priors([[pair("a", "b")]]) == {"a": 1.5, "b": 0.667}
    assert priors([[pair("a", None)] * 50]) == {"a": 2.0}
    assert priors([[pair(None, "a")]] * 50) == {"a": 0.2}
    assert priors([[pair("a", "b", parents=(1, 0)), pair("a", "a")]]) == {}


def test_an_operator_that_lost_in_earlier_runs_is_drawn_less():
    odds = priors(preferences(run(seed=seed).history).pairs for seed in range(4))
    assert odds["temperature:more"] < 0.5 < 2 < odds["rag_toggle:more"]

    def warm(**fields):
        nodes = (node for seed in range(10, 14) for node in run(seed=seed, **fields).tree.nodes)
        return sum(node.mutation == "temperature" for node in nodes)

    assert warm(priors=odds) < warm()
