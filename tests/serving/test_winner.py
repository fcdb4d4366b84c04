"""`runs serve` sends what the run sent, to the stock clients, and keeps none of it."""

import json
import re
import runpy
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx
import ollama
import openai
import pytest

from support.leaks import PLANTED, holds, leaking
from support.scripted import question, reply
from support.terminal import LABELS, tickets

NAMED = ("--name", "tickets", "--version", 1, "--no-approval")


@contextmanager
def serving(desk, run_id):
    start = "import appliance.serving.listening as s, appliance.cli as c; s.RECHECK_SECONDS = 0.2; c.main()"
    command = [
        sys.executable,
        "-c",
        start,
        "runs",
        "serve",
        run_id,
        "--port",
        "0",
        "--name",
        "best",
        "--json",
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as server:
        try:
            said = json.loads(server.stdout.readline() or pytest.fail(server.stderr.read()))
            server.url, server.headers = said["url"], {"Authorization": f"Bearer {said['token']}"}
            server.ollama = ollama.Client(server.url, headers=server.headers, trust_env=False)
            direct = httpx.Client(trust_env=False)
            server.openai = openai.OpenAI(
                base_url=f"{server.url}/v1", api_key=said["token"], http_client=direct
            )
            yield server
        finally:
            server.terminate()


def asking(text):
    return [{"role": "user", "content": text}]


def streamed(*pieces, **last):
    lines = [*(reply(piece, done=False) for piece in pieces), reply("", **last)]
    return "\n".join(json.dumps(line, ensure_ascii=False) for line in lines).encode()


def test_retrieval_examples_schema_and_reasoning_are_served_as_measured_until_withdrawn(desk):
    desk.evalset(rows=(rows := tickets(20)))
    desk.corpus(rows=[row | {"text": f"{row['text']} {PLANTED}"} for row in tickets(30, first=9000)])
    desk.ollama.script = lambda request: json.dumps({"reasoning": PLANTED, "answer": LABELS[1]})
    keys = {
        "retrieval": {"corpus": "solved", "embedding_model": "embedder"},
        "examples": {"corpus": "solved", "count": 2},
        "decoding": {"constrained": True},
        "reasoning": {"strategy": "concise", "topology": "hierarchical_review"},
    }
    run_id, measured = desk.run(**keys)["run_id"], list(desk.ollama.chats)
    desk.ollama.chats.clear()
    with serving(desk, run_id) as server:
        old_prompt = [{"role": "system", "content": "The application's own."}]
        for row in rows[:10]:
            assert server.ollama.chat("best", old_prompt + asking(row["text"])).message.content == LABELS[1]
        own = {
            "model": "best",
            "temperature": 1,
            "tools": [{"type": "function", "function": {"name": "now"}}],
        }
        for row in rows[10:]:
            said = server.openai.chat.completions.create(messages=asking(row["text"]), **own)
            assert said.choices[0].message.content == LABELS[1]
        with pytest.raises(openai.BadRequestError, match="without tools"):
            server.openai.chat.completions.create(messages=asking("Now?"), tool_choice="required", **own)
        assert sorted(map(json.dumps, desk.ollama.chats)) == sorted(map(json.dumps, measured))
        server.ollama.chat("best", asking(PLANTED))
        assert leaking(desk.store.root) == []
        desk.appliance("evalset", "withdraw", "solved", "--reason", "asked for")
        assert server.wait(60) == 2
        assert not holds(server.stderr.read().encode())


def test_tools_columns_and_callers_at_once(desk):
    (desk.folder / "tools.json").write_text(json.dumps([{"name": name} for name in LABELS]))
    columns = ("--input", "text", "--input", "team", "--target", "label", "--template", "{team}: {text}")
    desk.appliance(
        "evalset", "import", desk.csv("rows", tickets(9)), *NAMED, *columns, "--tools", "tools.json"
    )
    call = {"function": {"name": "refund", "arguments": {"order": 7}}}
    calling = reply("") | {"message": {"role": "assistant", "content": "", "tool_calls": [call]}}
    desk.ollama.script = lambda request: calling
    run_id, message = desk.run()["run_id"], asking(json.dumps(tickets(1)[0]))
    with serving(desk, run_id) as server:
        assert server.ollama.chat("best", message).message.tool_calls[0].function.arguments == {"order": 7}
        assert desk.ollama.chats[-1] in desk.ollama.chats[:9]
        with server.openai.chat.completions.stream(model="best", messages=message) as stream:
            (choice,) = stream.get_final_completion().choices
        assert (choice.finish_reason, choice.message.tool_calls[0].function.arguments) == (
            "tool_calls",
            '{"order": 7}',
        )
        with pytest.raises(openai.BadRequestError, match="text, team"):
            server.openai.chat.completions.create(model="best", messages=asking("ticket 1"))

        together = threading.Barrier(50)
        desk.ollama.script = lambda request: (together.wait(60), question(request))[1]
        with ThreadPoolExecutor(50) as pool:
            said = pool.map(
                lambda n: server.ollama.chat("best", asking(json.dumps({"text": n, "team": "a"}))), range(50)
            )
            assert [one.message.content for one in said] == [f"a: {n}" for n in range(50)]


def test_a_column_that_is_nearly_always_empty_stays_out_of_the_input(desk):
    first, *rest = tickets(200)
    rows = desk.csv("rows", [first | {"team": "a"}, *(row | {"team": ""} for row in rest)])
    columns = ("--input", "text", "--target", "label", "--template", "{input} ({team})")
    desk.appliance("evalset", "import", rows, *NAMED, *columns)
    with serving(desk, desk.run()["run_id"]) as server:
        server.ollama.chat("best", asking(json.dumps({"text": first["text"], "team": "a"})))
    assert desk.ollama.chats[-1] in desk.ollama.chats[:200]


def test_a_stream_goes_on_past_our_cap_and_a_stranger_or_a_new_digest_gets_nothing(desk):
    desk.evalset(rows=tickets(5), task="text")
    run_id = desk.run()["run_id"]
    with serving(desk, run_id) as server:
        for headers in ({}, {"Authorization": "Bearer x"}):
            assert httpx.get(f"{server.url}/v1/models", headers=headers, trust_env=False).status_code == 401
        assert [one.id for one in server.openai.models.list()] == ["best"]
        assert [one.model for one in server.ollama.list().models] == ["best:latest"]

        replies = iter(
            [streamed("One\u2028", "tw", done_reason="length"), streamed("One", "\u2028two", " three")]
        )
        desk.ollama.script = lambda request: next(replies)
        parts = list(server.ollama.chat("best", asking("Count."), stream=True))
        assert ([one.message.content for one in parts], parts[-1].done_reason) == (
            ["One\u2028", "tw", "o", " three", ""],
            "stop",
        )

        replies = iter([streamed("One", done_reason="length"), streamed("Uno", " dos")])
        chunks = list(
            server.openai.chat.completions.create(model="best", messages=asking("Count."), stream=True)
        )
        assert [(one.choices[0].delta.content, one.choices[0].finish_reason) for one in chunks] == [
            ("One", None),
            (None, "length"),
        ]

        desk.ollama.models["small"]["digest"] = "0" * 64
        assert server.wait(60) == 1
    assert "has changed" in desk.appliance("runs", "serve", run_id, code=2).stderr
    assert (
        "whole network"
        in desk.appliance("runs", "serve", run_id, "--host", "0.0.0.0", "--no-token", code=2).stderr
    )


def test_a_corpus_needs_its_role_and_an_approval_of_its_own(desk):
    desk.evalset(rows=tickets(5))
    desk.corpus(requires_approval=True)
    desk.corpus("closed", allowed_roles=["eval_worker"])
    run_id = desk.run("--approve", "mine", examples={"corpus": "solved"})["run_id"]
    desk.appliance(
        "approvals", "approve", desk.json("runs", "serve", run_id, code=3)["approval_id"], "--reason", "ok"
    )
    with serving(desk, run_id) as server:
        assert server.ollama.chat("best", asking("ticket 3")).message.content in LABELS
    closed = desk.run(examples={"corpus": "closed"})["run_id"]
    assert "does not let" in desk.appliance("runs", "serve", closed, code=2).stderr


def test_the_exported_folders_example_asks_as_the_run_did(desk, monkeypatch):
    desk.evalset(rows=tickets(5))
    desk.corpus()
    retrieval = {"corpus": "solved", "embedding_model": "embedder", "top_k": 1}
    run_id = desk.run(
        retrieval=retrieval, decoding={"constrained": True}, prompt={"template": "Ticket: {input}"}
    )["run_id"]
    desk.appliance("runs", "winner", run_id, "--folder", "kit", "--newest")
    kit, measured = desk.folder / "kit", desk.ollama.chats[0]
    system, shown, answer, last = (turn["content"] for turn in measured["messages"])
    assert system in (kit / "Modelfile").read_text()
    assert json.loads((kit / "retrieval.json").read_text())["top_k"] == 1
    assert "dataset_version" not in (kit / "spec.yaml").read_text()
    desk.ollama.models["winner"], desk.ollama.script = {"digest": "1"}, lambda request: "billing"
    monkeypatch.setattr(ollama, "chat", ollama.Client(desk.ollama.url, trust_env=False).chat)
    text, example = (re.sub("^Ticket: ", "", one) for one in (last, shown))
    runpy.run_path(kit / "example.py")["ask"](text, examples=[(example, answer)])
    sent = desk.ollama.chats[-1]
    assert (sent["messages"], sent["format"]) == (measured["messages"][1:], measured["format"])
    assert "new or empty" in desk.appliance("runs", "winner", run_id, "--folder", "kit", code=2).stderr
