"""The verdict is about the user's models as they run, whatever our defaults and the server's faults."""

import json
import threading
from pathlib import Path

import httpx
import pytest

from appliance.ollama.room import CEILING
from support.scripted import chance, question, ruling
from support.scripted_releases import Lifelike, Said, words
from support.terminal import LABELS, knows, number_of, tickets, until

V1 = {"mode": "v1", "change": {"model": "large"}}
HOUSE_RULES = "You sort tickets for Acme. Write {input} in no reply."


@pytest.fixture
def scripted():
    with Lifelike(knows({"small": 0.5, "large": 0.95})) as server:
        yield server


def outcome(summary):
    return summary["verdict"], summary["baseline"]["quality"], summary["best"]["quality"]


def share(accuracy, items=60):
    return pytest.approx(sum(chance(number) < accuracy for number in range(items)) / items)


def sent(shown, role="baseline"):
    (settings,) = (one["settings"] for one in shown["settings"] if one["role"] == role)
    return {one["name"]: (one["value"], one["source"]) for one in settings}


def system_of(request):
    return request["messages"][0]["content"]


@pytest.mark.parametrize(
    ("manner", "most_extra"),
    [("{label}. {talk}", 0), ("{talk}. So the answer is {label}.", 4), ("<think>{talk}</think>{label}", 4)],
)
def test_a_talkative_baseline_gets_the_room_that_it_needs_for_few_requests(
    desk, scripted, manner, most_extra
):
    desk.evalset()
    label = knows({"small": 1, "large": 0.7})
    scripted.script = lambda request: (manner if request["model"] == "small" else "{label}").format(
        label=label(request), talk=words(700)
    )
    summary = desk.run(**V1)
    assert outcome(summary) == ("keep", 1, share(0.7))
    assert summary["requests"] == len(scripted.chats) <= 120 + most_extra


def test_a_reply_runs_to_its_end_where_its_cost_counts(desk, scripted):
    desk.evalset()
    scripted.script = lambda request: f"billing. {words(300)}"
    summary = desk.run(search={"scorer": {"weights": {"quality": 1, "cost": -0.1}}})
    assert desk.metrics(summary)["baseline"]["tokens_per_item"] > 300


@pytest.mark.parametrize("decoding", [{}, {"think": False}])
def test_a_baseline_that_thinks_whatever_it_is_told_is_graded_on_its_answer(desk, scripted, decoding):
    desk.evalset()
    scripted.deploy("small", thinks="always")
    label = knows({"small": 0.95, "large": 0.65})
    scripted.script = lambda request: Said(label(request), thinking=5000 if number_of(request) == 7 else 300)
    summary = desk.run(**V1, decoding=decoding)
    assert outcome(summary) == ("keep", share(0.95), share(0.65))
    assert summary["requests"] <= 124
    assert any("small thought in spite of" in notice for notice in summary["notices"]) == bool(decoding)


def test_a_modelfile_applies_is_shown_and_is_exported(desk, scripted):
    desk.evalset(rows=tickets(300))
    scripted.deploy("small", system=HOUSE_RULES, temperature=0.3, num_ctx=8192, presence_penalty=1.5)

    def accuracy(request):
        options = request["options"]
        own = (options["temperature"], options["num_ctx"], options.get("presence_penalty")) == (
            0.3,
            8192,
            1.5,
        )
        whole = own and system_of(request).startswith(f"{HOUSE_RULES}\n\nClassify the text.")
        return 0.74 if request["model"] == "large" else 0.79 if whole else 0.5

    scripted.script = knows(accuracy)
    planned, summary = desk.run("--dry-run", **V1), desk.run(**V1)
    assert outcome(summary) == ("keep", share(0.79, 300), share(0.74, 300))
    for shown in (planned, desk.metrics(summary)):
        own, rival = sent(shown), sent(shown, "change")
        assert [own[name] for name in ("system", "temperature", "num_ctx")] == [
            (value, "Modelfile") for value in (HOUSE_RULES, 0.3, 8192)
        ]
        assert (rival["temperature"], rival["num_ctx"]) == ((0, "appliance"), (4096, "appliance"))
    assert "temperature 0.3, from the Modelfile" in desk.appliance("run", desk.spec(**V1), "--dry-run").stdout
    assert "| `num_ctx` | `8192` | Modelfile |" in (Path(summary["artifacts"]) / "report.md").read_text()

    alone = desk.run()
    assert alone["requests"] == 0
    modelfile = desk.appliance("runs", "winner", alone["run_id"], "--modelfile").stdout
    assert f'SYSTEM """{system_of(scripted.chats[0])}"""' in modelfile
    assert "PARAMETER temperature 0.3\nPARAMETER presence_penalty 1.5\nPARAMETER num_ctx 8192\n" in modelfile
    assert "num_predict" not in modelfile


@pytest.mark.parametrize("system", ["Sort it.", ""])
def test_the_spec_wins_over_a_modelfile(desk, scripted, system):
    desk.evalset(rows=tickets(10))
    scripted.deploy("small", system=HOUSE_RULES, temperature=0.3)
    desk.run(prompt={"system": system}, decoding={"temperature": 0.9})
    assert {(system_of(chat), chat["options"]["temperature"]) for chat in scripted.chats} == {(system, 0.9)}
    assert len({chat["options"]["seed"] for chat in scripted.chats}) == 10


def test_a_change_that_the_modelfile_has_made_already_is_refused(desk, scripted):
    desk.evalset(rows=tickets(10))
    scripted.deploy("small", temperature=0.3)
    assert "what the baseline sends" in desk.run(mode="v1", change={"decoding": {"temperature": 0.3}}, code=2)


def test_a_rival_and_a_judge_have_settings_of_their_own(desk, scripted):
    desk.evalset(rows=tickets(10), task="judge")
    scripted.deploy("large", thinks="in levels")
    scripted.deploy("referee", system="Be strict.", thinks="if asked", temperature=0.2)
    scripted.script = lambda request: Said(
        json.dumps({"verdict": ruling(request, "fine")}) if "format" in request else "fine", thinking=3000
    )
    rival = {"name": "large", "decoding": {"think": "high", "temperature": 1}, "system": "Think hard."}
    keys = {
        "mode": "v1",
        "judge": {"name": "referee", "decoding": {"top_k": 5}},
        "decoding": {"temperature": 0.5},
    }
    assert outcome(desk.run(**keys, change={"model": rival}))[1:] == (1, 1)
    assert {
        (
            chat["model"],
            chat.get("think"),
            chat["options"]["temperature"],
            chat["options"].get("top_k"),
            system_of(chat)[:11],
        )
        for chat in scripted.chats
    } == {
        ("small", None, 0.5, None, "Answer accu"),
        ("large", "high", 1, None, "Think hard."),
        ("referee", None, 0.2, 5, "Be strict.\n"),
    }
    unknown = rival | {"decoding": {"think": "max"}}
    assert "one of low, medium, high" in desk.run(**keys, change={"model": unknown}, code=2)


def test_a_search_switches_thinking_and_its_rewrites_keep_the_models_system(desk, scripted):
    desk.evalset(rows=tickets(200))
    scripted.deploy("small", system=HOUSE_RULES, thinks="if asked")
    scripted.script = knows(lambda request: 0.5 if request["think"] else 0.95)
    summary = desk.run(
        mode="v2", search={"expanders": ["thinking", "prompt_tweak"]}, resources={"max_requests": 700}
    )
    assert summary["verdict"] == "switch"
    assert "thinking default → off" in summary["changes"]
    assert any("Take" in system_of(chat) for chat in scripted.chats)
    assert all(system_of(chat).startswith(HOUSE_RULES) for chat in scripted.chats)
    assert sent(desk.metrics(summary), "finalist")["think"] == (False, "search")


@pytest.mark.parametrize(
    ("version", "modelfile", "lifted"),
    [
        ("0.24.0", {}, {"repeat_penalty": 1}),
        ("0.32.15", {"presence_penalty": 1.5}, {"presence_penalty": 0}),
        ("0.32.15", {}, {}),
    ],
)
def test_a_default_search_lifts_a_penalty_only_where_one_is_in_effect(
    desk, scripted, version, modelfile, lifted
):
    def accuracy(request):
        options = request["options"]
        return 0.5 if options["repeat_penalty"] > 1 or options.get("presence_penalty") else 0.95

    desk.evalset(rows=tickets(200))
    scripted.version, scripted.script = version, knows(accuracy)
    scripted.deploy("small", **modelfile)
    summary = desk.run(mode="v2", resources={"max_requests": 700})
    assert (summary["verdict"] == "switch") == bool(lifted)
    penalties = {one for chat in scripted.chats for one in chat["options"].items() if "penalty" in one[0]}
    assert penalties - modelfile.items() == lifted.items()


@pytest.mark.parametrize("long", ["one input", "every input", "the classes"])
def test_the_context_is_sized_before_the_first_request(desk, scripted, long):
    rows = tickets(60)
    for row in rows[: {"one input": 1, "every input": 60, "the classes": 0}[long]]:
        row["text"] = f"{words(4800)} {row['text']}"
    others = [f"some other class {number}" for number in range(997)] if long == "the classes" else []
    desk.evalset(rows=rows, classes=(*LABELS, *others))
    assert outcome(desk.run(**V1)) == ("switch", share(0.5), share(0.95))
    assert (len(scripted.chats), scripted.loads) == (120, 2)


def test_a_prompt_that_is_denser_than_estimated_gets_more_context(desk, scripted):
    desk.evalset()
    refusal, label = (400, {"error": "the input length exceeds the context length"}), scripted.script
    scripted.script = lambda request: label(request) if request["options"]["num_ctx"] > 8000 else refusal
    assert desk.run()["baseline"]["errors"] == {}
    assert len(scripted.chats) <= 62


@pytest.mark.parametrize("version", ["0.24.0", "0.32.15"])
def test_a_reply_that_outgrows_our_context_is_asked_again(desk, scripted, version):
    desk.evalset(rows=tickets(10))
    scripted.version = version

    def script(request):
        remembers = request["options"]["num_ctx"] > 6100
        return f"{words(6000)}. The answer is {LABELS[(number_of(request) + (not remembers)) % 3]}."

    scripted.script = script
    assert desk.run()["baseline"]["quality"] == 1


@pytest.mark.parametrize("where", ["spec", "Modelfile"])
def test_the_users_own_cap_stays_the_candidates_failure(desk, scripted, where):
    desk.evalset(rows=tickets(10))
    scripted.deploy("small", **{"num_predict": 30} if where == "Modelfile" else {})
    scripted.script = lambda request: f"billing. {words(100)}"
    summary = desk.run(decoding={"max_tokens": 30} if where == "spec" else {})
    assert (summary["baseline"]["errors"], len(scripted.chats)) == ({"token_cap": 10}, 10)


def test_a_runaway_stops_at_the_ceiling_and_a_loop_before_it(desk, scripted):
    desk.evalset(rows=tickets(10))
    scripted.script = lambda request: "round and round we go, " * 9000
    assert desk.run()["baseline"]["errors"] == {"repetition": 10}
    assert max(chat["options"]["num_predict"] for chat in scripted.chats) < CEILING
    scripted.script = lambda request: words(20_000)
    assert desk.run("--fresh")["baseline"]["errors"] == {"token_cap": 10}
    assert max(chat["options"]["num_predict"] for chat in scripted.chats) == CEILING


def test_a_runaway_that_outgrows_the_gpu_does_not_end_the_run(desk, scripted):
    desk.evalset(rows=tickets(10))

    def script(request):
        if request["options"]["num_ctx"] > 8192:
            return 500, {"error": "cudaMalloc failed: out of memory"}
        return words(20_000) if number_of(request) == 3 else "billing"

    scripted.script = script
    assert desk.run(resources={"requests_in_flight": 1})["baseline"]["errors"] == {"token_cap": 1}


def test_a_cap_on_requests_with_none_to_spare_still_gives_replies_their_room(desk, scripted):
    desk.evalset()
    scripted.script = lambda request: f"{words(700)}. The answer is {LABELS[number_of(request) % 3]}."
    assert desk.run(resources={"max_requests": 60})["baseline"]["quality"] == 1
    assert len(scripted.chats) == 60


@pytest.mark.parametrize(
    "sick", [{"message": {"content": ""}, "done": False}, (500, {"error": "runner died"})]
)
def test_a_sick_server_costs_neither_a_score_nor_the_cap_on_requests(desk, scripted, sick):
    desk.evalset()
    well, ailing = scripted.script, threading.Event()
    ailing.set()
    scripted.script = lambda request: sick if ailing.is_set() and len(scripted.chats) > 67 else well(request)
    keys = V1 | {"resources": {"max_requests": 120, "patience_seconds": 0}}
    running = desk.start("run", desk.spec(**keys))
    until(lambda: len(scripted.chats) >= 67 + 9)
    ailing.clear()
    summary = json.loads(running.communicate()[0])
    assert outcome(summary) == outcome(desk.run(**keys)) == ("switch", share(0.5), share(0.95))
    assert summary["requests"] == len(scripted.chats)


def test_fresh_asks_again_and_its_tallies_replace_the_old(desk, scripted):
    desk.evalset(rows=tickets(10))
    scripted.script = knows({"small": 0})
    desk.run()
    scripted.script = knows({"small": 1})
    runs = (desk.run(), desk.run("--fresh"), desk.run())
    assert [(run["baseline"]["quality"], run["requests"]) for run in runs] == [(0, 0), (1, 10), (1, 0)]


def test_the_newest_ollama_takes_our_requests_and_its_aborted_loop_costs_one_item(desk, scripted):
    desk.evalset()
    scripted.version, label = "0.34.1", scripted.script
    scripted.script = lambda request: "no " * 40 if number_of(request) == 7 else label(request)
    summary = desk.run(**V1)
    assert (summary["verdict"], summary["best"]["errors"]) == ("switch", {"repetition": 1})


@pytest.mark.parametrize(("version", "applies"), [("0.30.0", False), ("0.32.15", True)])
def test_a_constraint_is_reported_only_where_it_applied(desk, scripted, version, applies):
    desk.evalset(rows=tickets(100))
    scripted.version = version
    scripted.deploy("small", thinks="if asked")
    keys = {"decoding": {"think": False}, "search": {"expanders": ["constrained_output"]}}
    summary = desk.run(mode="v1", **keys)
    assert (summary["changes"] == ["constrained output on"]) == applies
    assert any("did not apply" in notice for notice in summary["notices"]) != applies
    assert sent(desk.metrics(summary), "change")["constrained"][0] == applies
    assert ("constrained: true" in (Path(summary["artifacts"]) / "winner.yaml").read_text()) == applies
    assert (desk.metrics(desk.run(mode="v2", **keys))["tree"]["nodes"][1]["status"] != "closed") == applies


def test_an_embedder_gets_its_prefixes_unless_the_spec_gives_others(desk, scripted):
    desk.evalset(rows=tickets(10))
    desk.corpus()
    scripted.models["nomic-embed-text"] = {"digest": "1"}
    retrieval = {"corpus": "solved", "embedding_model": "nomic-embed-text"}
    desk.run(retrieval=retrieval)
    desk.run(retrieval=retrieval | {"query_prefix": "", "document_prefix": "row: "})
    starts = [{text.partition("ticket")[0] for text in request["input"]} for request in scripted.embeds]
    assert starts == [{"search_document: "}, {"search_query: "}, {"row: "}, {""}]


def test_a_model_in_use_is_reloaded_only_where_it_must_be_and_the_user_is_told(desk, scripted):
    desk.evalset(rows=tickets(10))
    scripted.version = "0.32.15"
    others = {
        "model": "small",
        "messages": [{"role": "user", "content": "1"}],
        "options": {"num_ctx": 32_768},
    }
    scripted.answer("/api/chat", others)
    assert (desk.run()["notices"], scripted.loads) == ([], 1)
    for flags in (["--dry-run"], []):
        (notice,) = desk.run(*flags, decoding={"num_ctx": 2048})["notices"]
        assert "context of 32,768 tokens, and this run needs 2,048. Ollama will reload it" in notice


def test_the_reports_warnings_and_a_much_slower_winner_reach_the_terminal(desk, scripted):
    desk.evalset()
    scripted.deploy("large", pace=5)
    label = scripted.script
    scripted.script = lambda r: "Pass." if r["model"] == "small" and number_of(r) % 3 == 0 else label(r)
    done = desk.appliance("run", desk.spec(**V1))
    (summary,) = desk.json("runs", "list")
    report = (Path(summary["artifacts"]) / "report.md").read_text()
    for warning in ("The baseline gave no gradable answer on 20 of 60 items.", "The change is much slower"):
        assert warning in done.stderr
        assert warning in " ".join(summary["notices"])
        assert warning in report
    assert "critic objects" not in report


def test_progress_moves_within_a_job(desk, scripted):
    desk.evalset(rows=tickets(10))
    go_on = threading.Event()
    scripted.script = lambda request: "billing" if len(scripted.chats) <= 3 or go_on.wait(120) else ""
    running = desk.start("run", desk.spec(resources={"requests_in_flight": 1}))
    try:
        until(lambda: len(scripted.chats) == 4)
        until(lambda: desk.json("runs", "list")[0]["progress"]["done"] == 3)
    finally:
        go_on.set()
    assert json.loads(running.communicate()[0])["progress"]["done"] == 10


class Relay(Lifelike):
    """Passes everything on to a real Ollama, and keeps the chats."""

    def answer(self, path, request):
        if path == "/api/chat":
            self.chats.append(request)
        method = "POST" if request else "GET"
        answer = httpx.request(method, self.script + path, json=request or None, timeout=600, trust_env=False)
        return answer.status_code, answer.content


def test_real_ollama_runs_a_modelfile_for_us_as_for_a_plain_client(desk, real_ollama, modest_model):
    import ollama

    client, name = ollama.Client(real_ollama, trust_env=False), "house-rules"
    client.create(
        name, from_=modest_model, system=HOUSE_RULES, parameters={"temperature": 0.4, "num_ctx": 8192}
    )
    desk.evalset(rows=tickets(5), prompt={"system": ""})
    try:
        with Relay(real_ollama) as relay:
            summary = desk.run(model=relay.uri(name), decoding={"max_tokens": 12})
        assert [model.context_length for model in client.ps().models if name in model.model] == [8192]
        for chat in relay.chats:
            limits = {key: chat["options"].pop(key) for key in ("seed", "num_predict")}
            assert (system_of(chat), chat["options"]) == (HOUSE_RULES, {"temperature": 0.4, "num_ctx": 8192})
        # Sampled under one seed, any other difference in the settings would show in the reply.
        ours = httpx.post(
            f"{real_ollama}/api/chat",
            json=chat | {"options": chat["options"] | limits},
            timeout=600,
            trust_env=False,
        ).json()
        plain = client.chat(name, [{"role": "user", "content": question(chat)}], options=limits)
        assert (ours["message"]["content"], ours["prompt_eval_count"]) == (
            plain.message.content,
            plain.prompt_eval_count,
        )
        assert (
            f'SYSTEM """{HOUSE_RULES}"""'
            in desk.appliance("runs", "winner", summary["run_id"], "--modelfile").stdout
        )
    finally:
        client.delete(name)
