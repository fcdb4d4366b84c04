"""Columns, prompts from files, languages and sources, from the import to the request."""

import json

from support.scripted import question
from support.terminal import tickets

NAMED = ("--name", "tickets", "--version", 1, "--no-approval")


def test_a_specs_template_names_columns_and_the_dry_run_shows_the_request(desk):
    columns = ("--input", "text", "--input", "team", "--target", "label")
    said = desk.appliance("evalset", "import", desk.csv("rows", tickets(20)), *NAMED, *columns).stderr
    assert "typical length in characters: text (29), team (1), label (7)" in said
    (desk.folder / "message.txt").write_bytes("Team {team} \u2192 {text}\r\n".encode("utf-16"))
    keys = {"prompt": {"template": {"file": "message.txt"}}}
    shown = desk.run("--dry-run", "--show-request", **keys)["request"]
    assert (desk.ollama.chats, desk.json("audit", "list")[-1]["action"]) == ([], "items.inspect")
    desk.run(**keys)
    assert shown in desk.ollama.chats
    assert question(shown)[:16] in ("Team a \u2192 ticket ", "Team b \u2192 ticket ")
    assert "names {tier}" in desk.run(prompt={"template": "{tier} {text}"}, code=2)
    desk.evalset("closed", allowed_roles=["eval_worker"])
    assert "does not let" in desk.run("--show-request", benchmarks=[{"id": "closed"}], code=2)


def test_a_language_without_phrases_is_constrained_by_default(desk):
    desk.evalset(language="fi")
    assert desk.run("--dry-run")["baseline"]["decoding"]["constrained"]
    assert not desk.run("--dry-run", decoding={"constrained": False})["baseline"]["decoding"]["constrained"]


def test_a_model_that_takes_no_tools_fails_the_run_and_is_not_scored(desk):
    (desk.folder / "tools.json").write_text(
        json.dumps([{"name": "billing"}, {"name": "delivery"}, {"name": "refund"}])
    )
    columns = ("--input", "text", "--target", "label", "--tools", "tools.json")
    desk.appliance("evalset", "import", desk.csv("rows", tickets(9)), *NAMED, *columns)
    desk.ollama.script = lambda request: (400, {"error": "library/small:latest does not support tools"})
    assert "takes no tools" in desk.run(code=1)["error"]


def test_a_search_chooses_the_embedder_that_finds_the_sources(desk):
    (folder := desk.folder / "docs").mkdir()
    for n in range(20):
        (folder / f"page{n}.md").write_text(
            f"The code of locker{n} is secret{n}, and nobody else may know it."
        )
    desk.appliance("corpus", "import", folder, "--name", "docs", "--version", 1, "--no-approval")
    # Half of the items name a file, and half a passage.
    sources = ("page{0}.md", "locker{0} is secret{0}, and nobody else may know it")
    rows = [
        {
            "text": f"Q{n}: locker{n % 20}?",
            "label": f"secret{n % 20}",
            "source": sources[n % 2].format(n % 20),
        }
        for n in range(200)
    ]
    columns = ("--input", "text", "--target", "label", "--task", "exact", "--source", "source")
    desk.appliance("evalset", "import", desk.csv("rows", rows), *NAMED, *columns)
    desk.ollama.models["blind-embedder"] = {"digest": "b" * 64, "blind": True}
    desk.ollama.script = lambda request: question(request).split(" is ")[1].split(",")[0]
    retrieval = {"corpus": "docs", "embedding_model": "blind-embedder", "top_k": 1}
    found = desk.run(
        mode="v2", retrieval=retrieval, search={"expanders": ["embedder"], "embedders": ["embedder"]}
    )
    assert (found["verdict"], found["changes"]) == ("switch", ["embedding model blind-embedder → embedder"])
    assert found["models"][1]["retrieval_recall"] == found["models"][1]["quality"] > 0.5
    (seen,) = desk.json("runs", "inspect", found["run_id"], "--baseline", "--limit", 1)
    assert seen["retrieved"][0]["id"].startswith("page")
