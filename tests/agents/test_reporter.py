import base64
import json
import re
from pathlib import Path

from appliance.papers import library
from support.pdfs import PROSE, paper
from support.scripted import question
from support.terminal import knows


def reporter(request):
    """Lies until it is told of it, and then copies the headline."""
    asked = question(request)
    if images := request["messages"][-1].get("images"):
        assert base64.b64decode(images[0]).startswith(b"\x89PNG")
        sound = {"shows_data": True, "axes_are_labelled": True, "text_is_legible": "difference" not in asked}
        return json.dumps({"tool": "review", "arguments": sound})
    if "## Section" not in asked:
        return knows({"small": 0.3, "large": 0.95})(request)
    if "search the library" in asked:
        return json.dumps({"tool": "cite", "arguments": {"query": "labelled examples"}})
    if cited := re.search(r"^\[(\S+)\]", asked, re.M):
        statements = [{"passage": cited[1], "sentence": "Quantum annealing shortens protein folding."}]
        return json.dumps({"tool": "write", "arguments": {"statements": statements}})
    text = re.search(r"^Switch.*", asked, re.M)[0] if "## Findings" in asked else "Switch: it scores 12.3%."
    return json.dumps({"tool": "write", "arguments": {"text": text}})


def test_the_reporter_is_held_to_the_critic_and_the_report_is_drawn_again_as_it_was(desk, monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", desk.ollama.url)
    desk.evalset(public_names=True)
    desk.ollama.script = reporter
    desk.ollama.models["eye"] = {"digest": "e" * 64, "capabilities": ["completion", "vision"]}
    library.keep(desk.store, paper(PROSE))

    summary = desk.run(mode="v1", change={"model": "large"}, agents={"reporter": True, "vision": "eye"})
    review, report = desk.metrics(summary)["review"], (Path(summary["artifacts"]) / "report.md").read_text()

    assert [section["text"] for section in review["written"]] == [summary["headline"], None]
    assert {(one["check"], one["where"], one["outcome"]) for one in review["objections"]} == {
        ("number", "Summary", "rewritten"),
        ("wording", "Summary", "rewritten"),
        ("citation", "In the literature", "replaced"),
        ("figure", "difference", "flagged"),
    }
    assert all(one["problem"].split("] ")[-1] in report.replace("\\", "") for one in review["objections"])
    assert "Quantum" not in report
    assert PROSE.strip() in report
    assert summary["requests"] == desk.metrics(summary)["requests"] == len(desk.ollama.chats) == 120 + 5 + 4
    assert not any("ticket 1" in question(chat) for chat in desk.ollama.chats[120:])

    desk.ollama.stop()
    library.forget(desk.store, "0123abcd")
    again = Path(desk.json("report", summary["run_id"])["path"])
    assert (again / "report.html").read_bytes() == (Path(summary["artifacts"]) / "report.html").read_bytes()
