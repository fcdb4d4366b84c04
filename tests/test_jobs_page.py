"""The manual's five recipes, run as they are written."""

import json
import re
import shlex

import pytest

from support.scripted import question, reply
from tests.test_python_api import page

NUMBERS = range(100, 140)


def number(request):
    return int(re.findall(r"\d{3}", question(request))[-1])


def lines(path, rows):
    path.write_text("".join(f"{json.dumps(row)}\n" for row in rows))


def triage(desk):
    tags = (["billing", "urgent"], ["delivery"], [])
    desk.csv(
        "tickets",
        [{"subject": "Help", "body": f"Order {n}", "tags": "; ".join(tags[n % 3])} for n in NUMBERS],
    )

    def script(request):
        assert question(request).startswith("Subject: Help. Message: Order")
        return json.dumps(tags[number(request) % 3] if request["model"] == "gemma3:4b" else ["urgent"])

    return script


def extraction(desk):
    lines(
        desk.folder / "invoices.jsonl",
        [{"text": f"Invoice {n}", "fields": {"lines": [n, 1]}} for n in NUMBERS],
    )
    schema = {"type": "object", "properties": {"lines": {"type": "array", "items": {"type": "integer"}}}}
    (desk.folder / "invoice.json").write_text(json.dumps(schema))
    return lambda request: json.dumps(
        {"lines": [1, number(request)] if request.get("format") == schema else [1]}
    )


def chat(desk):
    def turns(n):
        said = [
            ("user", "Hello"),
            ("assistant", "Hello"),
            ("user", f"Order {n}?"),
            ("assistant", "Gladly: it left."),
        ]
        return [{"role": role, "content": content} for role, content in said]

    lines(desk.folder / "chats.jsonl", [{"session": n, "messages": turns(n)} for n in NUMBERS])
    (desk.folder / "rubric.yaml").write_text("polite: The reply is polite.")

    def script(request):
        if request["model"] == "qwen3:14b":
            return json.dumps(
                {"verdict": "yes" if "Gladly" in json.loads(question(request))["response"] else "no"}
            )
        assert [turn["role"] for turn in request["messages"]] == ["user", "assistant", "user"]
        return "Gladly: tomorrow." if request["model"] == "gemma3:4b" else "Wait."

    return script


def tools(desk):
    def call(n):
        return {"name": "track", "arguments": {"order": n}}

    lines(desk.folder / "calls.jsonl", [{"request": f"Where is {n}?", "calls": [call(n)]} for n in NUMBERS])
    tool = {"name": "track", "parameters": {"type": "object", "properties": {"order": {"type": "integer"}}}}
    (desk.folder / "tools.json").write_text(json.dumps([{"type": "function", "function": tool}]))

    def script(request):
        assert request["tools"][0]["function"]["name"] == "track"
        said = reply("")
        said["message"]["tool_calls"] = [
            {"function": call(number(request) * (request["model"] == "llama3.2:3b"))}
        ]
        return said

    return script


def rag(desk):
    (folder := desk.folder / "handbook").mkdir()
    for n in NUMBERS:
        (folder / f"{n}.html").write_text(
            f"<html><body><p>The code of locker{n} is secret{n}.</p></body></html>"
        )
    desk.csv(
        "questions",
        [{"question": f"locker{n}?", "answer": f"secret{n}", "file": f"{n}.html"} for n in NUMBERS],
    )
    for name in (name for name in desk.ollama.models if "minilm" in name):
        desk.ollama.models[name]["blind"] = True
    return lambda request: (re.findall(f"secret{number(request)}", question(request)) or ["unknown"])[0]


@pytest.mark.parametrize("job", [triage, extraction, chat, tools, rag])
def test_a_recipe_finds_the_better_side(job, desk, monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", desk.ollama.url)
    for n, name in enumerate(
        ("qwen3:4b", "gemma3:4b", "llama3.2:3b", "qwen3:14b", "all-minilm", "nomic-embed-text")
    ):
        desk.ollama.models[name] = {
            "digest": f"{n}" * 64,
            "capabilities": ["completion", "tools"] if n < 4 else ["embedding"],
        }
    desk.ollama.script = job(desk)
    (section,) = (text for text in page("jobs.md").split("\n## ") if text.lower().startswith(job.__name__))
    blocks = dict(re.findall(r"```(\w+)\n(.*?)```", section, re.S))
    (desk.folder / "spec.yaml").write_text(blocks.get("yaml", ""))
    *_, found = (desk.json(*shlex.split(line)[1:]) for line in blocks["sh"].replace("\\\n", "").splitlines())
    assert found["verdict"] == "switch"
    assert found["models"][1]["quality"] > 0.9 > 0.6 > found["models"][0]["quality"]
