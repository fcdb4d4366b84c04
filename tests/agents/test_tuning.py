"""`appliance tune`. One test trains for real. In the others, a scripted model stands for the tuned one."""

import json
import math
import os
import sys

import ollama
import pytest

from appliance.accounts.local_user import local_person
from appliance.agents import pairs, planners, tuning
from appliance.agents.adapters import base_weights
from appliance.agents.agent import prompt
from appliance.agents.briefing import planner_view
from appliance.agents.lessons import chance_of_lead, lessons, reply
from appliance.agents.training import require_extra
from appliance.api.backend import call
from appliance.governance import retention
from appliance.ollama.parameters import read_parameters
from appliance.schema.candidate import ModelRef
from appliance.schema.errors import ApplianceError, BadInput, Refused
from appliance.store import run_rows
from support.backends import command, serving, token_of
from support.scripted_agents import planned, retrieval_helps, searched
from support.terminal import tickets

# With these, each run that is held back has a pair that a wise model gets right.
SEARCH = {
    "retrieval": {"corpus": "solved", "embedding_model": "embedder"},
    "expanders": [
        "prompt_tweak",
        "temperature",
        "top_p",
        "rag_toggle",
        "top_k",
        "few_shot",
        "constrained_output",
        "ablation",
    ],
}
RUNS = 15


def stock(desk, purpose="training", runs=RUNS, name="tickets"):
    desk.evalset(name, tickets(200, first=1000 * len(name)), purpose=purpose)
    for seed in range(runs):
        keys = {"search": SEARCH | {"seed": seed, "priors": False}, "resources": {"max_requests": 500}}
        searched(desk, retrieval_helps, f"{name}-{seed}", benchmarks=[{"id": name}], **keys)


def choosing(wise):
    """Models in `wise` know what helps. The others choose the other change, unless the two are alike."""

    def script(request):
        sides = request["format"]["$defs"]["Choice"]["properties"]["change"]["enum"]
        sign = 1 if request["model"] in wise else -1
        harm = {side: ("temperature" in side or "off" in side) - ("retrieval on" in side) for side in sides}
        pick = {"change": min(sides, key=lambda side: sign * harm[side])}
        return json.dumps({"tool": "propose", "arguments": {"proposals": [pick]}})

    return script


@pytest.fixture
def stocked(desk):
    desk.corpus()
    stock(desk)
    return desk


def trained(desk, wise=True):
    """As `appliance tune`, less the training."""
    tuned = call(tuning.begin, model=ModelRef.model_validate(desk.ollama.uri())).tuned
    desk.ollama.models[tuned.name] = {"digest": f"{tuned.version:064x}"}
    desk.ollama.script = choosing([tuned.name] * wise)
    return tuned


def planner_of(desk, **agents):
    return planned(desk, planner="agent", agents=agents).agents["planner"].model.name


def test_a_leads_chance_counts_runs_and_not_pairs():
    assert chance_of_lead([100]) == 0.5
    assert chance_of_lead([1] * 5) == 1 / 32
    assert chance_of_lead([3, 1, -1]) == 3 / 8
    assert chance_of_lead([0] * 9) == chance_of_lead([]) == 1


def test_pairs_from_an_evaluation_only_set_never_train(desk):
    desk.corpus()
    stock(desk, "evaluation_only", 2, "exam")
    assert (
        "Another 2 ran on sets that may not be used for training"
        in desk.appliance("tune", "--dry-run", code=2).stderr
    )
    stock(desk)
    training_set = call(tuning.begin, model=ModelRef.model_validate(desk.ollama.uri()))
    tuned = training_set.tuned
    assert (tuned.bundles, training_set.barred_runs) == (("solved/1", "tickets/1"), 2)
    assert all(run.startswith("tickets") for run in tuned.trained_on + tuned.held_back)
    assert len(tuned.held_back) == 5
    assert not {*tuned.trained_on} & {*tuned.held_back}

    log = pairs.latest(desk.store)[0]
    lesson = lessons(log)[0]
    menu = [line[2:] for line in lesson.messages[1]["content"].partition("## Menu\n")[2].splitlines()]
    as_asked = [prompt("planner", planner_view(b.model_copy(update={"menu": menu}))) for b in log.briefings]
    assert list(lesson.messages) in as_asked
    assert {lesson.better, lesson.worse} <= {*menu}


def test_a_tuned_planner_plans_only_after_it_has_won_and_been_approved(stocked):
    def refused(name, why):
        with pytest.raises(Refused, match=why):
            planner_of(stocked, thinking=name)

    loser = trained(stocked, wise=False)
    refused(loser.name, "not been tested")
    assert call(tuning.trial, version=1).status == "lost"
    for again in (
        lambda: call(planners.approve, version=1, reason="x"),
        lambda: call(tuning.trial, version=1),
    ):
        with pytest.raises(BadInput, match=r"lost|did not beat"):
            again()

    winner = trained(stocked)
    stocked.ollama.script, sound = lambda request: (401, {"error": "no"}), stocked.ollama.script
    with pytest.raises(ApplianceError, match="appliance tune test 2"):
        call(tuning.trial, version=2)
    stocked.ollama.script = sound
    trial = stocked.json("tune", "test", 2, code=3)["trial"]
    assert (trial["against"], trial["runs"], trial["p_value"], trial["earlier_trials"]) == (
        "small",
        5,
        1 / 32,
        1,
    )
    stocked.ollama.models["copy"] = stocked.ollama.models[winner.name]
    refused("copy", "not been approved")
    assert planner_of(stocked) == "small"

    rival = trained(stocked)
    assert call(tuning.trial, version=rival.version).status == "pending"
    stocked.appliance("tune", "approve", 2, "--reason", "It won")
    assert (planner_of(stocked), planner_of(stocked, tuned=False)) == (winner.name, "small")
    assert stocked.ollama.uri(winner.name) in planned(stocked, planner="agent").subject()["models"]
    entry = stocked.json("audit", "list")[-1]
    assert (entry["action"], entry["detail"]["digest"]) == ("planner.approve", f"{2:064x}")
    with pytest.raises(BadInput, match="current planner has changed"):
        call(planners.approve, version=rival.version, reason="It beat the old one")

    stocked.ollama.models[winner.name] = {"digest": "e" * 64}
    assert planner_of(stocked) == "small"
    refused(winner.name, "changed since its approval")
    stocked.ollama.models[winner.name] = stocked.ollama.models["copy"]

    stocked.evalset("other")
    retention.withdraw(stocked.store, local_person(stocked.store), "tickets", None, "a test")
    plan = planned(stocked, planner="agent", benchmarks=[{"id": "other"}])
    assert plan.agents["planner"].model.name == "small"
    assert "withdrawn" in stocked.appliance("tune", "list").stdout


def test_on_a_server_another_person_approves_and_can_take_it_back(stocked, monkeypatch):
    with serving(stocked.store) as url:
        monkeypatch.setenv("APPLIANCE_URL", url)
        monkeypatch.setenv("APPLIANCE_TOKEN", token_of(stocked.store, "operator", "approver"))
        tuned, second = trained(stocked), token_of(stocked.store, "approver")
        assert call(tuning.trial, version=1, losses=(0.7, 0.3)).losses == (0.7, 0.3)
        with pytest.raises(Refused, match="two-person rule"):
            call(planners.approve, version=1, reason="My own")
        monkeypatch.setenv("APPLIANCE_TOKEN", second)
        command("tune", "approve", "1", "--reason", "It won", "--json")
        assert planner_of(stocked) == tuned.name
        command("tune", "reject", "1", "--reason", "On second thoughts", "--json")
        assert planner_of(stocked) == "small"


def test_what_tuning_lacks_is_named(desk, monkeypatch, tmp_path):
    assert "There are 0 pairs, from 0 runs" in desk.appliance("tune", "--dry-run", code=2).stderr
    monkeypatch.setitem(sys.modules, "trl", None)
    with pytest.raises(BadInput, match=r"\[tune\]"):
        require_extra()

    def lacks(words, source=None):
        with pytest.raises(BadInput, match=words):
            base_weights(desk.ollama.url, "small", source)

    desk.ollama.models["small"]["model_info"] = info = {"general.architecture": "gemma3"}
    lacks("architecture gemma3")
    info |= {"general.architecture": "llama", "llama.block_count": 30}
    lacks("Pass --weights")
    (folder := tmp_path / "weights").mkdir()
    lacks("no folder with config.json", str(folder))
    for name in ("config.json", "tokenizer.json", "model.safetensors"):
        (folder / name).write_text('{"num_hidden_layers": 32}')
    lacks("num_hidden_layers is 32", str(folder))
    info["llama.block_count"] = 32
    lacks("cannot write .* as GGUF", str(folder))


@pytest.mark.tune
@pytest.mark.skipif(not os.environ.get("APPLIANCE_TEST_TUNE"), reason="trains an adapter: make test-tune")
def test_real_tuning_lowers_the_loss_and_changes_what_ollama_says(desk, real_ollama, modest_model):
    desk.corpus()
    stock(desk, runs=11)
    client = ollama.Client(real_ollama, trust_env=False)
    model = ("--model", f"{modest_model}@{real_ollama}", "--weights", "HuggingFaceTB/SmolLM2-135M-Instruct")
    process = desk.start("tune", *model, "--epochs", 1, "--learning-rate", 1e-3)
    out, err = process.communicate(timeout=1800)
    print(err, out)
    assert process.returncode in (0, 3)
    tuned = json.loads(out)
    try:
        assert tuned["losses"][0] == pytest.approx(math.log(2), abs=0.05)
        assert tuned["losses"][-1] < 0.85 * tuned["losses"][0]
        ours, theirs = client.show(tuned["name"]), client.show(modest_model)
        assert ours.template == theirs.template
        assert read_parameters(ours.parameters) == read_parameters(theirs.parameters) != {}
        assert tuned["trial"]["right"] > tuned["trial"]["right_before"]

        run = run_rows.find(desk.store, tuned["held_back"][0])
        lesson = lessons(next(log for log in pairs.latest(desk.store) if log.run_id == run.id))[0]
        opening = {"role": "assistant", "content": reply("\0").partition("\\u0000")[0]}
        said = [
            client.chat(
                name, [*lesson.messages, opening], logprobs=True, options={"temperature": 0, "num_predict": 8}
            )
            for name in (modest_model, tuned["name"])
        ]
        before, after = ([(one.token, round(one.logprob, 1)) for one in answer.logprobs] for answer in said)
        print(before, after, sep="\n")
        assert before != after
    finally:
        client.delete(tuned["name"])
