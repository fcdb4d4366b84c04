"""The graders' time on a usual reply, and on the worst of many hostile ones: python -m benchmarks.graders"""

import time
from collections.abc import Callable
from functools import partial

from appliance.evalsets.item import Item
from appliance.ollama.reply import Reply
from appliance.tasks import task_for
from appliance.worker.redact import snippet
from support.grading import manifest_for

USUAL = {
    "label": ("intent_7", "The intent is **intent_7**, because the card is late."),
    "exact": ("Paris", "The answer is Paris."),
    "number": ("18", "She has 16 - 3 - 4 = 9 eggs left.\nAt $2 each, she makes 9 * 2 = $18 a day."),
    "choice": ("B", "London is in England, so the answer is (B) Paris."),
    "qa": ("Paris", "Paris, because it is the capital."),
    "json": ('{"a": 1}', 'Here it is:\n```json\n{"a": 1}\n```'),
}
HOSTILE = [
    *"9 \n*_$[{\"'(.",
    *("1 ", "1,", "1. ", "A ", "A, ", "(A) ", "_a ", "**a", "intent_7 ", "not A or ", "one ", "\u0301\u0316"),
    *(
        '\\"',
        '{"a":',
        "{}",
        '{"a":1} or ',
        "{a:'",
        r"\boxed{",
        r"\boxed{1}",
        "<think>",
        "</think>",
        "<<",
        "a\nQ:",
    ),
    *("answer is ", "Answer: 1 ", "wait, ", "because 1 ", "so A. ", "1+", "a@a."),
]


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    start = time.process_time()
    for _ in range(repeats):
        work()
    return (time.process_time() - start) / repeats


def row(name: str, usual: str, read: Callable[[str], object]) -> None:
    worst, piece = max((seconds(partial(read, p * (1_000_000 // len(p)) + "x")), p) for p in HOSTILE)
    print(f"{name:8} {seconds(partial(read, usual), 200) * 1000:9.2f} {worst:14.2f}  {piece!r}")


def main() -> None:
    print("task      usual ms  worst 1 MB, s  made of")
    classes = tuple(f"intent_{number}" for number in range(77))
    for task, (target, usual) in USUAL.items():
        grader = task_for(manifest_for(task, classes=classes, fields=("a",)))
        grade = partial(grader.grade, Item("Which?", target, choices=("London", "Paris", "Rome")))
        row(task, usual, lambda text, grade=grade: grade(Reply(text)))
    manifest = manifest_for("label", classes=classes)
    row("snippet", USUAL["label"][1], partial(snippet, item_texts=["Which?"], manifest=manifest))


if __name__ == "__main__":
    main()
