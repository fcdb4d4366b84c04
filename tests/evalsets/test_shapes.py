"""Files as people have them. Those in `files/` are model-written and model-labelled."""

import json
import zipfile
from pathlib import Path

import pytest

from appliance.evalsets import catalog, keys, names
from appliance.ollama.reply import Reply
from appliance.schema.candidate import Prompt
from appliance.schema.errors import BadInput
from appliance.tasks import task_for
from appliance.worker.prompting import asked
from support.leaks import PLANTED, leaking

FILES = Path(__file__).with_name("files")
WEATHER = {"name": "weather", "parameters": {"type": "object", "properties": {"unit": {"default": "C"}}}}


@pytest.fixture
def opened(root):
    def run(manifest):
        stored = catalog.find(root, manifest.name, manifest.version)
        return task_for(names.opened(stored, keys.get(root, manifest.ref)))

    return run


@pytest.fixture
def sent(opened):
    def run(manifest, item, examples=(), **prompt):
        messages = asked(Prompt(**prompt), opened(manifest), item, False, examples, ()).messages()
        return [(message["role"], message["content"]) for message in messages]

    return run


def parcel(items):
    return next(item for item in items if "has not come" in "".join(item.parts))


def test_a_chat_is_sent_as_turns_with_its_own_system_message(load, sent):
    manifest, items, _ = load(FILES / "chat_with_ideal.jsonl", input="input", target="ideal")
    assert (manifest.task, parcel(items).target) == ("label", "delivery")
    own = ("system", "Name the team: delivery or billing.")
    assert sent(manifest, parcel(items)) == [own, ("user", "My parcel has not come.")]
    assert sent(manifest, parcel(items), instruction="Be brief.")[0] == ("system", f"{own[1]}\n\nBe brief.")
    assert sent(manifest, parcel(items), system="Other.")[0] == ("system", "Other.")


@pytest.mark.parametrize(
    ("file", "column", "before"),
    [
        ("chat_log.jsonl", "messages", [("user", "Hello."), ("assistant", "How can I help?")]),
        ("sharegpt.json", "conversations", []),
    ],
)
def test_a_chats_last_turn_is_its_target(load, sent, file, column, before):
    manifest, items, _ = load(FILES / file, input=column, target=None)
    assert (manifest.classes, parcel(items).target, manifest.groups) == (
        ("billing", "delivery"),
        "delivery",
        None,
    )
    assert sent(manifest, parcel(items))[1:] == [*before, ("user", "My parcel has not come.")]


def test_earlier_tool_results_are_sent_in_ollamas_layout(load, opened):
    call = {"id": "c1", "type": "function", "function": {"name": "weather", "arguments": '{"city": "Oslo"}'}}
    turns = [
        {"role": "developer", "content": [{"type": "text", "text": "Be {labels}."}]},
        {"role": "user", "content": "Coat?"},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c1", "content": "3 degrees"},
        {"role": "assistant", "content": "Yes"},
    ]
    manifest, (item,), _ = load([{"messages": turns, "tools": [WEATHER]}], input="messages", target=None)
    request = asked(Prompt(), opened(manifest), item, False, (), ())
    assert request.messages() == [
        {"role": "system", "content": "Be {labels}."},
        {"role": "user", "content": "Coat?"},
        {
            "role": "assistant",
            "content": "",
            "tool_calls": [{"function": {"name": "weather", "arguments": {"city": "Oslo"}}}],
        },
        {"role": "tool", "content": "3 degrees", "tool_name": "weather"},
    ]
    assert (item.target, request.tools[0]["function"]["name"]) == ("Yes", "weather")


def test_chats_that_differ_in_an_earlier_turn_are_no_duplicates_and_a_continuation_is_related(load):
    def chat(*texts):
        return {"text": [{"role": ("user", "assistant")[n % 2], "content": t} for n, t in enumerate(texts)]}

    rows = [chat("One?", "a"), chat("One?", "a", "Sure?", "b"), chat("Two?", "a", "Sure?", "b")]
    manifest, _, found = load(rows, target=None)
    assert (manifest.rows, manifest.groups, found.duplicates.count) == (3, 2, 0)


def test_every_input_column_is_sent_and_an_empty_one_leaves_no_trace(load, sent):
    manifest, items, found = load(FILES / "alpaca.json", input=["instruction", "input"], target="output")
    assert manifest.columns == ("instruction", "input")
    assert found.lengths == {"instruction": 14, "input": 0, "output": 7}
    asking = {sent(manifest, item)[-1][1] for item in items}
    assert asking > {"Name the team: My parcel has not come.", "Name the team.\n\nI was charged twice."}


def test_a_path_indexes_lists(load):
    path = "annotations.0.result.0.value.choices"
    manifest, items, _ = load(FILES / "label_studio.json", input="data.text", target=path)
    assert (manifest.task, parcel(items).target) == ("label", "delivery")


def test_a_template_names_any_column_and_cells_stay_text(load, sent):
    template = "[{Tier}] {body} {{word}} \\boxed{x}"
    options = {"input": "body", "target": "tags", "task": "labels"}
    manifest, items, _ = load(FILES / "columns.csv", prompt={"template": template}, **options)
    assert sent(manifest, parcel(items))[-1][1] == "[gold] My parcel has not come. {word} \\boxed{x}"
    assert manifest.classes == ("billing", "delivery")
    assert sum(item.target == '["billing", "delivery"]' for item in items) == 2
    with pytest.raises(BadInput, match=r'no column "teir".*\{\{teir\}\}'):
        load(FILES / "columns.csv", prompt={"template": "{teir} {body}"}, **options)
    with pytest.raises(BadInput, match="give every answer away"):
        load(FILES / "columns.csv", prompt={"template": "{tags} {body}"}, **options)
    rows = [{"a": "{b} {labels} {input}", "b": "B", "label": "x"}, {"a": "A", "b": "{a}", "label": "y"}]
    manifest, items, _ = load(rows, input=["a", "b"], prompt={"template": "{a}|{b}"})
    assert [text for _, text in sent(manifest, items[1], items[:1])[1:]] == [
        "A|{a}",
        "y",
        "{b} {labels} {input}|B",
    ]


def test_options_follow_the_last_column_that_the_template_names(load, sent):
    row = {"passage": "P", "question": "Q?", "options": ["yes", "no"], "label": "no"}
    manifest, (item,), _ = load([row], input=["passage", "question"], choices=["options"])
    assert sent(manifest, item)[-1][1] == "P\n\nQ?\nA. yes\nB. no"


def test_promptfoos_checks_are_read_and_any_other_is_refused_by_name(load):
    manifest, items, _ = load(FILES / "promptfoo.csv", input="ticket", target="__expected")
    assert manifest.task == "checks"
    assert {item.target for item in items} == {
        "icontains:delivery",
        "contains:billing",
        "equals:delivery",
        "equals:billing",
    }
    for check, name in (
        ("llm-rubric: polite", "llm-rubric"),
        ("is-json", "is-json"),
        ("similar(0.8):x", "similar"),
    ):
        with pytest.raises(BadInput, match=f"line 2: the check {name} is not known"):
            load(f"text,__expected\nhello,{check}\n", target="__expected")


def test_odd_cells_do_not_change_a_task_unnoticed(load):
    manifest, items, found = load(FILES / "amounts.csv", target="amount")
    assert (manifest.task, len(items)) == ("number", 10)
    assert "56" in {item.target for item in items}
    assert "Left out 2 row(s) whose targets hold no number (line 5, 8)." in found.notices
    for usual, odd, task in (
        (["a", "b"], "word " * 20, "label"),
        ([{"a": 1}], "n/a", "json"),
        (None, "x y z w", "qa"),
    ):
        rows = [{"text": f"t {n}", "label": usual[n % len(usual)] if usual else f"w{n}"} for n in range(20)]
        manifest, _, found = load([*rows, {"text": "last", "label": odd}])
        assert manifest.task == task
        assert any("(line 21)" in notice for notice in found.notices)


def test_a_chinese_date_format_gives_a_date(load):
    _, items, _ = load(FILES / "chinese_dates.xlsx", input="text", target="date")
    assert "2025-04-14" in {item.target for item in items}


def test_a_column_of_ids_and_swapped_columns_are_pointed_out(load):
    rows = [{"id": f"T-{n}", "text": f"ticket number {n}", "label": "ab"[n % 2]} for n in range(8)]
    assert any("look like ids" in notice for notice in load(rows, input="id")[2].notices)
    assert any("swapped" in notice for notice in load(rows, input="label", target="text")[2].notices)
    assert not any("Check" in notice or "swapped" in notice for notice in load(rows)[2].notices)


def test_answers_are_joined_by_id(load, tmp_path):
    (answers := tmp_path / "answers.csv").write_text("id,label\n2,b\n1.0,a\n9,c\n")
    rows = [{"id": n, "text": f"t{n}"} for n in (1, 2, 3)]
    _, items, found = load(rows, id="id", join=answers)
    assert [item.target for item in items] == ["a", "b"]
    assert "Left out 1 row(s) that have no answer in answers.csv (line 3)." in found.notices
    answers.write_text("id,label\n1,a\n1,b\n")
    with pytest.raises(BadInput, match="line 3: an earlier row has this id"):
        load(rows, id="id", join=answers)


def test_a_schema_is_the_users_or_inferred_and_lies_under_the_key(load, opened, sent, root):
    rows = [
        {"text": "t", "label": {"lines": [{PLANTED: 1}], "who": None}},
        {"text": "u", "label": {"lines": []}},
    ]
    manifest, items, _ = load(rows)
    schema = opened(manifest).schema(items[0])
    assert schema["properties"]["lines"]["items"]["properties"] == {PLANTED: {"type": ["number", "null"]}}
    assert json.dumps(schema) in sent(manifest, items[0])[0][1]
    own = {"type": "object", "properties": {"lines": {"type": "array", "description": PLANTED}}}
    manifest, items, _ = load(rows, attachments={"schema": json.dumps(own)})
    assert opened(manifest).schema(items[0]) == own
    assert leaking(root) == []
    with pytest.raises(BadInput, match=r"other settings \(attachments"):
        load(rows, version=manifest.version, attachments={"schema": json.dumps(own | {"title": "x"})})
    for text, fault in (
        ('{"type": "objekt"}', "no valid JSON Schema"),
        ('{"$ref": "other.json"}', "never fetched"),
    ):
        with pytest.raises(BadInput, match=fault):
            load(rows, attachments={"schema": text})


@pytest.mark.parametrize(
    ("text", "language", "word"),
    [
        ("Bitte beantworte die Frage zur Bestellung des Kunden.", "de", "Ordne"),
        ("Merci de répondre à la question sur la commande du client.", "fr", "Classe"),
        ("请回答关于客户订单的问题。", "zh", "分类"),
        ("お客様の注文についての質問に答えてください。", "ja", "分類"),
        ("고객의 주문에 관한 질문에 답해 주세요.", "ko", "분류"),
        ("Lütfen müşterinin siparişi hakkındaki soruyu yanıtlayın.", "tr", "Classify"),
        ("card declined, pin blocked, refund late, café invoice", "en", "Classify"),
        ("q", "en", "Classify"),
    ],
)
def test_the_language_is_detected_and_gives_the_default_prompt(load, text, language, word):
    manifest, _, _ = load([{"text": f"{text} {n}", "label": "ab"[n % 2]} for n in range(6)])
    assert (manifest.language, word in manifest.prompt.system) == (language, True)


def test_a_stated_language_wins_and_an_unknown_one_is_refused(load):
    assert load([{"text": "What is it?", "label": "a"}], language="pt-BR")[0].language == "pt_BR"
    with pytest.raises(BadInput, match="no language code"):
        load([{"text": "What is it?", "label": "a"}], language="Klingon")


def test_a_corpus_holds_pdf_docx_and_html(load, data, tmp_path):
    (folder := tmp_path / "docs").mkdir()
    (folder / "paper.pdf").write_bytes((data / "papers" / "bmc-2014.pdf").read_bytes())
    page = "<meta charset=cp1252><style>p{}</style><script>no()</script>"
    page += "<h1>Caf\xe9</h1><p>Re<b>funds</b> &amp; fees"
    (folder / "page.html").write_bytes(page.encode("cp1252"))
    body = "<w:p><w:r><w:t>Leave </w:t></w:r><w:r><w:t>policy</w:t></w:r></w:p>"
    body += "<w:tbl><w:tr><w:tc><w:p><w:r><w:t>25 days</w:t></w:r></w:p></w:tc></w:tr></w:tbl>"
    with zipfile.ZipFile(folder / "leave.docx", "w") as file:
        space = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
        file.writestr(
            "word/document.xml", f'<w:document xmlns:w="{space}"><w:body>{body}</w:body></w:document>'
        )
    texts = {item.id: item.input for item in load(folder, kind="corpus", input=None, target=None)[1]}
    assert texts["page.html"] == "# Café\n\nRe**funds** & fees"
    assert texts["leave.docx"].startswith("Leave policy")
    assert "25 days" in texts["leave.docx"]
    assert "Malawi" in texts["paper.pdf"]
    (folder / "paper.pdf").write_bytes(b"%PDF-1.4 cut")
    with pytest.raises(BadInput, match=r"paper\.pdf is damaged"):
        load(folder, kind="corpus", input=None, target=None)


def test_real_chinese_answers_are_graded_as_their_authors_did(load, opened, data):
    path = data / "gaokao" / "graded_answers.jsonl"
    manifest, items, _ = load(path, input="question", target="target", id="output", find_groups=False)
    assert (manifest.task, manifest.language, manifest.rows) == ("choice", "zh", 437)
    task = opened(manifest)
    # Their 338 include replies that name several options.
    assert sum(task.grade(item, Reply(item.id)).scores[0] for item in items) == 330


def test_lists_of_intents_are_several_labels(load, data):
    manifest, items, _ = load(data / "nlupp" / "banking.jsonl", target="intents")
    assert (manifest.task, len(manifest.classes), manifest.rows) == ("labels", 48, 1039)
    assert sum(item.target == "[]" for item in items) == 51


def calls(*pairs):
    return Reply(
        "" if pairs else "I have no tool for that.",
        calls=tuple({"name": n, "arguments": a} for n, a in pairs),
    )


def pick(accepted, which):
    """One of the answers that the leaderboard accepts."""
    if isinstance(accepted, dict):
        chosen = {name: values[which % len(values)] for name, values in accepted.items()}
        return {name: pick(value, which) for name, value in chosen.items() if value != ""}
    return [pick(one, which) for one in accepted] if isinstance(accepted, list) else accepted


@pytest.mark.parametrize("file", ["simple_python.json", "multiple.json", "parallel.json"])
def test_the_leaderboards_accepted_calls_pass_and_wrong_ones_fail(load, opened, data, file):
    columns = {"input": "question", "target": "ground_truth", "tools": "function", "id": "id"}
    manifest, items, _ = load(data / "bfcl" / file, join=data / "bfcl" / "possible_answer" / file, **columns)
    task = opened(manifest)
    assert (manifest.task, manifest.rows) == ("tools", 400 if "simple" in file else 200)
    for item in items:
        assert '"dict"' not in item.tools
        wanted = [pair for call in json.loads(item.target) for pair in call.items()]
        for which in range(4):
            right = [(name, pick(arguments, which)) for name, arguments in wanted]
            assert task.grade(item, calls(*right[::-1])).scores == (1, 1)
        (name, given), *rest = right
        needed = [key for key, values in wanted[0][1].items() if "" not in values][:1]
        wrong = [[("other", given)], [(name, given)] * 2, [], [(name, given | {"made_up": 1})]]
        wrong += ([(name, given | {key: "wrong"})] for key in needed)
        wrong += ([(name, {k: v for k, v in given.items() if k != key})] for key in needed)
        assert not any(task.grade(item, calls(*first, *rest)).scores[0] for first in wrong)


def test_the_leaderboards_irrelevant_questions_want_no_call(load, opened, data):
    manifest, items, _ = load(
        data / "bfcl" / "irrelevance.json", input="question", target=None, tools="function"
    )
    assert (manifest.task, manifest.labelled) == ("tools", True)
    assert [opened(manifest).grade(items[0], one).scores[0] for one in (calls(), calls(("f", {})))] == [1, 0]


def test_plain_calls_with_tools_for_the_whole_set(load, opened):
    call = json.dumps({"name": "weather", "arguments": {"city": "Oslo", "days": 2}}).replace('"', '""')
    shared = {"tools": json.dumps([WEATHER])}
    manifest, items, _ = load(f'text,label\na,"{call}"\nb,\nc,weather\n', attachments=shared)
    task, right = opened(manifest), {"city": "oslo", "days": 2.0}
    scores = [task.grade(item, calls(("weather", right | {"unit": "C"}))).scores[0] for item in items]
    assert scores == [1, 0, 1]
    assert not task.grade(items[0], calls(("weather", right | {"unit": "F"}))).scores[0]
    assert not task.grade(items[0], calls(("weather", right | {"days": "2"}))).scores[0]
    with pytest.raises(BadInput, match="line 2: the target calls a tool that is not offered"):
        load("text,label\na,wether\n", attachments=shared)
