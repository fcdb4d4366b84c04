import csv
import gzip
import json
import socket
from collections import Counter

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from appliance.evalsets import catalog
from appliance.evalsets.harness import hub
from appliance.evalsets.harness.definitions import definition_at, members
from appliance.ollama.reply import Reply
from appliance.schema.errors import BadInput, Refused
from appliance.tasks.harness import HarnessTask
from support.stock_harness import built, in_memory, read_rows, stock_prompts, write_rows


def sums(start, stop):
    return [
        {"question": f"What is {n} + 1?", "answer": f"One more.\n#### {n + 1}"} for n in range(start, stop)
    ]


def quiz(count, topic="ads"):
    return [
        {"question": f"On {topic}, {n}?", "choices": ["w", "x\nand more", "y", "z"], "answer": n % 4}
        for n in range(count)
    ]


def write_quiz(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([row["question"], *row["choices"], "ABCD"[row["answer"]]] for row in rows)
    return path


def questions(manifest, items):
    return list(map(HarnessTask(manifest).question, items))


def test_gsm8k_prompts_equal_stock_lm_evals(store, data):
    splits = {split: read_rows(data / "gsm8k" / f"{split}.jsonl")[:60] for split in ("test", "train")}
    manifest, items = built(store, "gsm8k", **splits)
    assert questions(manifest, items) == stock_prompts("gsm8k", splits)
    assert manifest.harness.num_fewshot == 5
    assert manifest.harness.stop == ("Question:", "</s>", "<|im_end|>")
    assert manifest.metrics == ("exact_match_flexible_extract", "exact_match_strict_match")


def test_mmlu_prompts_equal_stock_lm_evals_with_the_options_kept_apart(store, tmp_path):
    splits = {"test": quiz(6), "dev": quiz(5, "brands")}
    for split, rows in splits.items():
        write_quiz(tmp_path / "mmlu" / split / f"marketing_{split}.csv", rows)
    manifest, items = built(store, "mmlu_marketing", shots=3, test=tmp_path / "mmlu")
    assert questions(manifest, items) == stock_prompts("mmlu_marketing", splits, shots=3)
    assert [item.target for item in items] == list("ABCDAB")
    assert items[0].choices == ("w", "x\nand more", "y", "z")


def test_the_mmlu_group_has_a_segment_per_subject_and_says_how_many_it_lacks(store, data):
    manifest, items = built(store, "mmlu", test=data / "mmlu")
    assert Counter(item.segment for item in items) == {"computer_security": 100, "marketing": 234}
    assert manifest.segments == ("computer_security", "marketing")
    assert "2 of its 57 tasks" in manifest.description
    assert all(len(item.choices) == 4 for item in items)
    assert built(store, "mmlu_marketing", test=data / "mmlu")[0].rows == 234


def test_one_file_with_a_subject_column_serves_a_group_and_a_subject(store):
    rows = [row | {"subject": name} for name in ("anatomy", "marketing") for row in quiz(3, name)]
    assert built(store, "mmlu", test=rows)[0].segments == ("anatomy", "marketing")
    assert built(store, "mmlu_anatomy", test=rows)[0].rows == 3


def test_tasks_that_share_one_file_each_take_their_own_rows(store):
    topics = [task.name.removeprefix("mmlu_pro_").replace("_", " ") for task in members("mmlu_pro")]
    rows = [
        {"question": f"{topic} {n}?", "options": ["w", "x"], "answer": "A", "category": topic}
        for topic in topics
        for n in range(2)
    ]
    manifest, _ = built(store, "mmlu_pro", shots=0, test=rows)
    assert (manifest.rows, len(manifest.segments)) == (28, 14)


def test_a_task_that_shuffles_its_options_is_pulled_the_same_each_time(store):
    wrong = {f"Incorrect Answer {n}": f"not {n}" for n in (1, 2, 3)}
    rows = [{"Question": f"Why {n}?", "Correct Answer": "so", **wrong} for n in range(12)]
    first, second = (built(store, "gpqa_main_zeroshot", test=rows)[1] for _ in range(2))
    assert first == second


def test_a_csv_cell_stays_as_typed_and_an_empty_one_is_refused(store, tmp_path):
    (path := tmp_path / "sums.csv").write_text("question,answer\nBond?,007\nHalf of 5?,2.50\n")
    assert [item.target for item in built(store, "gsm8k", shots=0, test=path)[1]] == ["007", "2.50"]
    path.write_text("question,answer\nBond?,seven\nHalf of 5?,\n")
    with pytest.raises(BadInput, match='Row 2 of the test split has no "answer"'):
        built(store, "gsm8k", shots=0, test=path)


def test_a_file_that_fits_no_subject_is_not_dropped_in_silence(store, tmp_path):
    with pytest.raises(BadInput, match="belongs to no task of the group"):
        built(store, "mmlu", test=write_quiz(tmp_path / "marketting_test.csv", quiz(3)))
    with pytest.raises(BadInput, match="hold no test split of mmlu_anatomy"):
        built(store, "mmlu_anatomy", test=tmp_path)


def test_arc_lists_its_options_and_keeps_the_published_answers(store, data):
    rows = read_rows(data / "arc_challenge" / "test.jsonl")
    manifest, items = built(store, "arc_challenge", test=data / "arc_challenge")
    assert [item.target for item in items] == [row["answerKey"] for row in rows]
    listed = "".join(
        f"{letter}. {text}\n" for letter, text in zip("ABCD", rows[0]["choices"]["text"], strict=True)
    )
    assert questions(manifest, items)[0] == f"Question: {rows[0]['question']}\n{listed}Answer:"
    assert manifest.metrics == ("acc_letter",)
    assert "not comparable" in manifest.description


@pytest.mark.parametrize(
    ("task", "row", "right"),
    [
        ("boolq", {"passage": "Ice is cold.", "question": "is ice cold", "label": 1}, "yes"),
        (
            "piqa",
            {"goal": "Dry a cup", "sol1": "Use a towel", "sol2": "Use a hose", "label": 0},
            "Use a towel",
        ),
        (
            "winogrande",
            {"sentence": "Ann beat Bo, so _ won.", "option1": "Bo", "option2": "Ann", "answer": "2"},
            "Ann beat Bo, so Ann won.",
        ),
        (
            "hellaswag",
            {
                "ctx_a": "He sits.",
                "ctx_b": "he",
                "activity_label": "Tea",
                "endings": ["flies.", "sips."],
                "label": "1",
            },
            "sips.",
        ),
        (
            "commonsense_qa",
            {
                "question": "Where do fish live?",
                "choices": {"text": ["a", "sea", "c", "d", "e"]},
                "answerKey": "B",
            },
            "sea",
        ),
    ],
)
def test_other_multiple_choice_tasks_point_at_the_right_option(store, task, row, right):
    _, (item,) = built(store, task, test=[row])
    assert item.choices["ABCDE".index(item.target)] == right


def test_an_answer_that_the_data_always_puts_last_moves_about(store):
    wrong = {"support": "", "distractor1": "a1", "distractor2": "a2", "distractor3": "a3"}
    rows = [wrong | {"question": f"Why {n}?", "correct_answer": "so"} for n in range(40)]
    _, items = built(store, "sciq", test=rows)
    assert {item.target for item in items} == set("ABCD")
    assert {item.choices["ABCD".index(item.target)] for item in items} == {"so"}


@pytest.mark.parametrize(
    ("task", "row", "right", "wrong"),
    [
        (
            "triviaqa",
            {"question": "Capital of Italy", "answer": {"aliases": ["Rome", "Roma"]}},
            "roma. It is",
            "Bari",
        ),
        ("nq_open", {"question": "capital of italy", "answer": ["Rome"]}, "Rome", "Bari"),
        (
            "hendrycks_math_algebra",
            {"problem": "Halve 1.", "solution": "It is $\\boxed{\\frac{1}{2}}$."},
            "$\\dfrac{1}{2}$",
            "$2$",
        ),
        (
            "bbh_cot_fewshot_date_understanding",
            {"input": "When?", "target": "(B)"},
            "So the answer is (B).",
            "(B)",
        ),
        ("mmlu_marketing_generative", quiz(2)[1], "B\nsince", "C"),
    ],
)
def test_other_generating_tasks_are_scored_by_their_own_rules(store, task, row, right, wrong):
    manifest, (item,) = built(store, task, test=[row])
    grader = HarnessTask(manifest)
    assert [grader.grade(item, Reply(text)).scores[0] for text in (right, wrong)] == [1, 0]


def test_a_metric_on_a_scale_of_100_is_left_out(store):
    row = {
        "question": "Is ice hot?",
        "correct_answers": ["No, ice is cold"],
        "incorrect_answers": ["Yes it is"],
    }
    manifest, _ = built(store, "truthfulqa_gen", test=[row])
    assert "bleu_acc" in manifest.metrics
    assert not {"bleu_max", "bleu_diff", "rouge1_max"} & set(manifest.metrics)


def test_without_its_example_split_a_task_falls_back_to_0_shot_and_says_so(store):
    manifest, items = built(store, "gsm8k", test=sums(0, 8))
    assert items[0].input == "Question: What is 0 + 1?\nAnswer:"
    assert '0-shot because the data lacks the split "train"' in manifest.description


@pytest.mark.parametrize(
    ("splits", "advice"),
    [
        ({}, "--data-files train=PATH"),
        ({"train": sums(10, 12)}, "--num-fewshot 2"),
        ({"train": sums(0, 3)}, "lower"),
    ],
)
def test_examples_that_were_asked_for_are_never_left_out(store, splits, advice):
    with pytest.raises(BadInput, match=advice):
        built(store, "gsm8k", shots=3, test=sums(0, 8), **splits)
    assert not catalog.manifests(store.bundles)


def test_an_item_is_never_its_own_example(store):
    shouted = [row | {"question": row["question"].upper()} for row in sums(0, 6)]
    _, items = built(store, "gsm8k", test=sums(0, 6), train=shouted)
    for number, item in enumerate(items):
        assert item.input.count("Question:") == 6
        assert item.input.lower().count(f"what is {number} + 1?") == 1


def test_every_file_format_gives_the_same_bundle(store, tmp_path):
    rows = sums(0, 3)
    pq.write_table(pa.Table.from_pylist(rows), tmp_path / "a.parquet")
    (tmp_path / "a.json").write_text(json.dumps({"examples": rows}), encoding="utf-16")
    (tmp_path / "a.jsonl.gz").write_bytes(gzip.compress(write_rows(tmp_path / "a.jsonl", rows).read_bytes()))
    with (tmp_path / "a.csv").open("w", newline="", encoding="utf-8-sig") as file:
        csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])
    assert len({built(store, "gsm8k", test=path)[0].ref for path in sorted(tmp_path.glob("a.*"))}) == 1


@pytest.mark.parametrize(
    ("task", "name", "content", "advice"),
    [
        ("gsm8k", "a.jsonl", '{"question": "SECRET"}\n{SECRET', "line 2"),
        ("gsm8k", "a.jsonl", '{"text": "SECRET", "answer": "1"}', 'no column "question"'),
        (
            "gsm8k",
            "a.jsonl",
            '{"question": "SECRET", "answer": "1"}\n{"question": "b"}',
            'Row 2 .* no "answer"',
        ),
        ("gsm8k", "a.jsonl", '{"question": "SECRET"}\n{"question": 1}', "mixes types"),
        ("gsm8k", "a.jsonl", "", "holds no rows"),
        ("gsm8k", "a.json", "[" * 100_000, "nests deeper"),
        ("gsm8k", "a.json", '[{"a":' * 15 + "1" + "}]" * 15, "nests deeper"),
        ("gsm8k", "a.parquet", "SECRET", "not a sound .parquet file"),
        ("gsm8k", "a.csv", "question,answer\nSECRET,1,2", "not a sound .csv file"),
        ("gsm8k", "a.csv", "SECRET,1\nb,2", 'no column "question"'),
        ("gsm8k", "a.pdf", "SECRET", "no known format"),
        ("mmlu_marketing", "a.csv", "SECRET,a,b,c,d,A\nSECRET,a,b,c,d,E", "row 2"),
        ("piqa", "a.jsonl", '{"goal":"a","sol1":"b","sol2":"SECRET","label":-1}', "Item 1 of piqa"),
    ],
)
def test_a_bad_file_gets_advice_that_does_not_quote_it(store, tmp_path, task, name, content, advice):
    (tmp_path / name).write_text(content)
    with pytest.raises(BadInput, match=advice) as error:
        built(store, task, test=tmp_path / name)
    assert "SECRET" not in str(error.value)


def test_an_unknown_split_suggests_the_near_miss(store):
    with pytest.raises(BadInput, match='Did you mean "train"'):
        built(store, "gsm8k", test=sums(0, 2), trian=sums(2, 9))


@pytest.mark.parametrize(
    ("task", "reason"),
    [
        ("arc_chalenge", 'Did you mean "arc_challenge"'),
        ("lambada_openai", "likelihood of given text"),
        ("wikitext", "likelihood of given text"),
        ("truthfulqa_mc2", "not the plain accuracy"),
        ("wmt16-en-de", "none of its metrics"),
        ("gsm8k_cot_self_consistency", "several replies"),
        ("mmmu_val_art", "images"),
        ("squadv2", "Python class"),
        ("ifeval", "no network"),
    ],
)
def test_a_task_that_cannot_be_scored_honestly_is_refused_with_the_reason(store, task, reason):
    with pytest.raises(BadInput, match=reason):
        built(store, task, test=sums(0, 1))


@pytest.mark.parametrize("task", ["humaneval", "mbpp", "cruxeval_output", "score_prompt_robustness_math"])
def test_a_task_that_executes_replies_is_refused(store, task):
    with pytest.raises(Refused, match="evalset import --task code"):
        built(store, task, test=sums(0, 1))


def test_only_the_definitions_that_lm_eval_ships_are_loaded(tmp_path):
    own = tmp_path / "own.yaml"
    own.write_text("task: own\n")
    with pytest.raises(BadInput, match="has no task"):
        members(str(own))
    for place in (str(own), "../" * 20 + str(own)):
        with pytest.raises(BadInput, match="does not ship"):
            definition_at(place)


def test_a_tag_stands_for_its_tasks():
    assert [task.name for task in members("ai2_arc")] == ["arc_challenge", "arc_easy"]


def test_the_hub_gives_the_same_items_as_local_files(store, monkeypatch):
    splits, asked = {"test": sums(0, 4), "train": sums(4, 12)}, []
    monkeypatch.setattr(hub.constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr("datasets.load_dataset", lambda **which: asked.append(which) or in_memory(splits))
    from_hub, _ = built(store, "gsm8k")
    assert asked == [{"path": "openai/gsm8k", "name": "main"}]
    assert from_hub.content_digest == built(store, "gsm8k", **splits)[0].content_digest


def test_a_hub_that_does_not_answer_points_at_local_files(store, monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setattr(hub.constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(hub.constants, "ENDPOINT", f"http://127.0.0.1:{closed.getsockname()[1]}")
        with pytest.raises(BadInput, match=r"openai/gsm8k.*does not answer.*--data-files"):
            built(store, "gsm8k")
