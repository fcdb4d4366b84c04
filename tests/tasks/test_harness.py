import json
import socket
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import httpx
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from appliance.evalsets.harness.definitions import members
from appliance.ollama.reply import Reply
from appliance.schema.errors import Refused
from appliance.tasks import harness, task_for
from appliance.worker.perturb import perturbed
from support.scripted import Scripted, question
from support.stock_harness import built, read_rows, stock_samples


def stock_scores(rows, outputs):
    samples = stock_samples("gsm8k", {"test": rows, "train": rows}, outputs, shots=0)
    pairs = zip(samples["flexible-extract"], samples["strict-match"], strict=True)
    return [(flexible["exact_match"], strict["exact_match"]) for flexible, strict in pairs]


def our_scores(manifest, items, outputs):
    grader = task_for(manifest)
    with ThreadPoolExecutor(4) as pool:
        return [grade.scores for grade in pool.map(grader.grade, items, map(Reply, outputs))]


def chat(endpoint, model, prompt, options, **more):
    body = {"model": model, "messages": [{"role": "user", "content": prompt}], "stream": False, **more}
    body["options"] = options | {"temperature": 0, "num_ctx": 4096}
    return httpx.post(f"{endpoint}/api/chat", json=body, timeout=300).raise_for_status().json()


def test_recorded_gsm8k_answers_score_as_in_stock_lm_eval(store, data):
    documents = {row["question"]: row for row in read_rows(data / "gsm8k" / "test.jsonl")}
    recorded = read_rows(data / "gsm8k" / "graded_answers.jsonl")
    rows, outputs = [documents[row["question"]] for row in recorded], [row["output"] for row in recorded]
    manifest, items = built(store, "gsm8k", test=rows)
    ours = our_scores(manifest, items, outputs)
    assert ours == stock_scores(rows, outputs)
    assert (len(ours), sum(flexible for flexible, _ in ours)) == (400, 224)

    in_strict_form = [output.replace("\nA: ", "\n#### ") for output in outputs]
    ours = our_scores(manifest, items, in_strict_form)
    assert ours == stock_scores(rows, in_strict_form)
    assert sum(strict for _, strict in ours) > 200


def test_real_gsm8k_replies_score_as_in_stock_lm_eval(store, data, real_ollama, chat_model):
    easy = [{"question": f"What is {n} + 1?", "answer": f"#### {n + 1}"} for n in (1, 2)]
    rows = read_rows(data / "gsm8k" / "test.jsonl")[:3] + easy
    manifest, items = built(store, "gsm8k", shots=1, test=rows, train=data / "gsm8k" / "train.jsonl")
    options = {"num_predict": 96, "stop": manifest.harness.stop}
    outputs = [chat(real_ollama, chat_model, item.input, options)["message"]["content"] for item in items]
    assert any(outputs)
    assert our_scores(manifest, items, outputs) == stock_scores(rows, outputs)


@pytest.fixture
def sum_task(store):
    manifest, (item,) = built(store, "gsm8k", test=[{"question": "9 + 9?", "answer": "#### 18"}])
    return task_for(manifest), item


@pytest.mark.parametrize(
    ("reply", "scores", "answered"),
    [
        ("So it is $18.", (1, 0), True),
        ("#### 18", (1, 1), True),
        ("#### 18\n\nQuestion: 2 + 2?\n#### 4", (1, 1), True),
        ("<think>Question: is it #### 17?</think>\n\n#### 18", (1, 1), True),
        ("17", (0, 0), True),
        ("<think>#### 18", (0, 0), False),
        ("I cannot say", (0, 0), False),
        ("", (0, 0), False),
    ],
)
def test_a_reply_is_read_outside_its_trace_and_up_to_a_stop_string(sum_task, reply, scores, answered):
    grader, item = sum_task
    grade = grader.grade(item, Reply(reply))
    assert (grade.scores, grade.answered) == (scores, answered)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.text())
def test_no_text_makes_grading_raise(sum_task, text):
    grader, item = sum_task
    assert set(grader.grade(item, Reply(text)).scores) <= {0, 1}


def test_grading_needs_no_data_set_no_network_and_no_index(sum_task, monkeypatch):
    grader, item = sum_task
    monkeypatch.setattr(harness, "_scorers", {})
    monkeypatch.setattr(socket, "socket", None)
    monkeypatch.setattr("datasets.load_dataset", None)
    monkeypatch.setattr("lm_eval.tasks._index.TaskIndex.build", None)
    assert grader.grade(item, Reply("#### 18")).scores == (1, 1)


def test_a_bundle_cannot_point_the_worker_at_a_task_that_executes_replies(sum_task):
    grader, item = sum_task
    extra = json.loads(item.extra) | {"definition": members("humaneval")[0].place}
    with pytest.raises(Refused, match="executing"):
        grader.grade(replace(item, extra=json.dumps(extra)), Reply("pass"))


@pytest.fixture
def choice_task(store):
    choices = {"text": ["a cat", "a dog", "the sea", "ice"], "label": list("ABCD")}
    rows = [{"question": f"Which {n}?", "choices": choices, "answerKey": key} for n, key in enumerate("BC")]
    manifest, items = built(store, "arc_challenge", test=rows)
    return task_for(manifest), items[0]


def said(*places, text=None):
    """Each place lists its tokens, likeliest first, with | between them."""
    tokens = [place.split("|") for place in places]
    ranked = tuple(tuple((token, -1.0 - rank) for rank, token in enumerate(place)) for place in tokens)
    return Reply("".join(place[0] for place in tokens) if text is None else text, alternatives=ranked)


@pytest.mark.parametrize(
    ("reply", "letter"),
    [
        (said("B|A", ".", " a"), "B"),
        (said(" B| A"), "B"),
        (said(" B| A", text="B"), "B"),
        (said("**|A", "B|C", "**"), "B"),
        (said("(|A", "B|C", ")"), "B"),
        (said("The|A|B", " answer| A", " is", " B| C"), "B"),
        (said("The", " correct", " answer", " is", " that| B| C", " it| A"), "B"),
        (said('"|A', "B|C", '"'), "B"),
        (said("B|A", text="A"), "B"),
        (said("Well|E|B|A", ",| A"), "B"),
        (said("A|C", " dog"), "B"),
        (said("A|C"), "A"),
        (said("Because|Both|E", " of", " it| A"), None),
        (said("<think>|A", "A", "</think>", "B|A"), "B"),
        (said("<think>|A", "B"), None),
        (said("Okay|A|C", ",", text="B"), "B"),
        (Reply("The answer is (B)."), "B"),
        (Reply("the sea"), "C"),
        (Reply("E"), None),
        (Reply(""), None),
    ],
)
def test_the_answer_is_the_likeliest_letter_where_the_answer_starts(choice_task, reply, letter):
    grader, item = choice_task
    grades = {each: grader.grade(replace(item, target=each), reply) for each in "ABCD"}
    assert [each for each, grade in grades.items() if grade.scores == (1,)] == ([letter] if letter else [])
    assert grades["A"].answered == (letter is not None)


def test_shuffled_options_are_shown_and_graded_in_their_new_order(choice_task):
    grader, item = choice_task
    shuffles = [perturbed(item, grader, seed) for seed in range(8)]
    assert len({shuffled.target for shuffled in shuffles}) > 1
    for shuffled in shuffles:
        assert f"\n{shuffled.target}. a dog\n" in grader.question(shuffled)
        assert grader.grade(shuffled, said(shuffled.target)).scores == (1,)


def test_a_real_model_answers_most_items_with_a_letter(store, data, real_ollama, chat_model):
    manifest, items = built(
        store, "arc_challenge", test=read_rows(data / "arc_challenge" / "test.jsonl")[:10]
    )
    grader, answered = task_for(manifest), 0
    for item in items:
        prompt = manifest.prompt.template.replace("{input}", grader.question(item))
        options = {"num_predict": grader.max_tokens}
        answer = chat(
            real_ollama, chat_model, prompt, options, logprobs=True, top_logprobs=grader.alternatives
        )
        places = [[(one["token"], one["logprob"]) for one in at["top_logprobs"]] for at in answer["logprobs"]]
        answered += grader.grade(item, Reply(answer["message"]["content"], alternatives=places)).answered
    assert answered >= 8


def test_a_whole_run_grades_generated_replies_in_the_worker(appliance, store, tmp_path):
    built(store, "gsm8k", test=[{"question": f"{n} + 1?", "answer": f"#### {n + 1}"} for n in range(4)])
    with Scripted(lambda request: "It is 3" if "2 + 1" in question(request) else "It is 9") as ollama:
        spec = {"model": ollama.uri(), "benchmarks": [{"id": "gsm8k", "source": "public"}]}
        (tmp_path / "spec.yaml").write_text(json.dumps(spec))
        baseline = json.loads(appliance("run", "spec.yaml", "--json").stdout)["baseline"]
    assert (baseline["quality"], baseline["items"], baseline["errors"]) == (0.25, 4, {})
    assert all("Question:" in request["options"]["stop"] for request in ollama.chats)
