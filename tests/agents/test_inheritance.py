from dataclasses import replace

from appliance.agents.inheritance import inherited
from appliance.schema.candidate import Candidate, Decoding, Examples, ModelRef, Prompt, Retrieval
from appliance.schema.exam import Exam
from appliance.schema.reasoning import Reasoning
from support.worlds import BASELINE, open_problem, part

EXAM = Exam(parts=(part(300),))


WINNER = Candidate(
    model=ModelRef(name="rival", endpoint="http://elsewhere.invalid"),
    prompt=Prompt(system="Theirs."),
    decoding=Decoding(temperature=0.3, top_p=0.8, constrained=True, max_tokens=10**6),
    retrieval=Retrieval(corpus="theirs", top_k=5, chunk_size=4096),
    examples=Examples(corpus="theirs", ids=("0" * 12,)),
    reasoning=Reasoning(topology="debate"),
    patch="ab" * 32,
)


def test_an_earlier_winner_brings_only_what_the_space_holds():
    problem = open_problem(EXAM, 900)
    assert inherited(problem, WINNER, wording=False) == Candidate(
        model=BASELINE.model,
        decoding=Decoding(temperature=0.3, top_p=0.8, constrained=True),
        retrieval=Retrieval(corpus="kb", top_k=5),
    )
    wider = inherited(replace(problem, rivals=(ModelRef(name="rival"),)), WINNER, wording=True)
    assert (wider.model, wider.prompt) == (ModelRef(name="rival"), WINNER.prompt)
    assert inherited(replace(problem, expanders=()), WINNER, wording=True) == BASELINE
