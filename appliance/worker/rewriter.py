"""What a model is asked in order to improve a prompt, and what is taken of its reply."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from appliance.evalsets import personal
from appliance.ollama.questions import Question
from appliance.system.texts import sentences

_AIMS = (
    "Make it clearer and more direct.",
    "Make it say exactly what form the answer must take.",
    "Make it shorter without losing anything.",
    "Start by giving the assistant a fitting expert role.",
    "Add advice on how to decide hard cases.",
)
_MEND = "Add the general rule that would prevent these mistakes. Do not quote the cases."
_BRIEF = "You improve instructions for language models. Keep the task, and every placeholder in braces."
_AS_A_WHOLE = "Reply with a JSON object whose one key, prompt, holds your version."
_IN_PLACE = (
    "The instruction is cut into numbered lines, and all its rules must stay. Reply with up to three edits "
    "in JSON. add_after puts your text after a line. extend replaces a line by one that keeps all its words."
)
_SHORT, _MOST_EDITS, _CASE_CHARACTERS = 3, 3, 600
"""A prompt of more than `_SHORT` sentences is edited in place."""

_PLACEHOLDER = re.compile(r"\{[\w .-]{1,100}\}")
_UNUSABLE = (ValueError, TypeError, LookupError, AttributeError, RecursionError)


class Case(NamedTuple):
    """A row on which the prompt failed."""

    input: str
    reply: str
    target: str


def request(prompt: str, attempt: int, findings: Sequence[str] = (), cases: Sequence[Case] = ()) -> Question:
    """Placeholders stay unfilled."""
    lines = sentences(prompt)
    long = len(lines) > _SHORT
    # Where only counts are known, every other attempt is about the form, which a small model does better.
    aim = _MEND if cases or (findings and (long or attempt % 2 == 0)) else _AIMS[attempt % len(_AIMS)]
    parts = ["What goes wrong:\n" + "\n".join(f"- {one}" for one in findings)] * bool(findings)
    parts += [
        "Input: {}\nReply: {}\nRight answer: {}".format(*(text[:_CASE_CHARACTERS] for text in case))
        for case in cases
    ]
    numbered = "\n".join(f"[{number}] {line.strip()}" for number, line in enumerate(lines, 1))
    messages = [
        {"role": "system", "content": f"{_BRIEF} {_IN_PLACE if long else _AS_A_WHOLE}"},
        {
            "role": "user",
            "content": "\n\n".join([*parts, aim, f"Instruction:\n{numbered if long else prompt}"]),
        },
    ]
    if long:
        return Question(messages, _edits(len(lines)), 128 * _MOST_EDITS, attempt)
    return Question(messages, _object(prompt={"type": "string"}), 160 + len(prompt) // 2, attempt)


def rewritten(prompt: str, reply: str) -> str | None:
    """Another wording, with the same placeholders and no new personal data. None if the reply has none."""
    lines = sentences(prompt)
    try:
        said = json.loads(reply)
        text = _edited(lines, said["edits"]) if len(lines) > _SHORT else said["prompt"].strip()
        text.encode()
    except _UNUSABLE:
        return None
    # A small model often talks about the job instead of doing it, and then few of the task's words are left.
    if text.strip() == prompt.strip() or 4 * len(_words(text, 4) & _words(prompt, 4)) < len(
        _words(prompt, 4)
    ):
        return None
    kept, given = dict.fromkeys(_PLACEHOLDER.findall(prompt)), set(_PLACEHOLDER.findall(text))
    if given - kept.keys() or any(text[start:end] not in prompt for _, start, end in personal.spans(text)):
        return None
    return "\n".join([text, *(placeholder for placeholder in kept if placeholder not in given)])


def _edited(lines: Sequence[str], edits: Sequence[Any]) -> str:
    """No line loses a word. An edit that cannot be used is passed over."""
    now = dict(enumerate(lines, 1))
    for edit in edits[:_MOST_EDITS]:
        with suppress(*_UNUSABLE):
            line, new = now[edit["line"]], " ".join(edit["text"].split())
            old = line.rstrip()
            space = line[len(old) :]
            if edit["action"] == "extend" and _words(old, 1) <= _words(new, 1):
                now[edit["line"]] = new + space
            elif edit["action"] == "add_after" and new not in "".join(now.values()):
                now[edit["line"]] = old + ("\n" if "\n" in space or not space else " ") + new + space
    return "".join(now.values())


def _edits(lines: int) -> dict[str, Any]:
    edit = _object(
        action={"enum": ["add_after", "extend"]},
        line={"type": "integer", "minimum": 1, "maximum": lines},
        text={"type": "string"},
    )
    return _object(edits={"type": "array", "items": edit, "minItems": 1, "maxItems": _MOST_EDITS})


def _object(**properties: object) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": list(properties)}


def _words(text: str, letters: int) -> set[str]:
    return set(re.findall(rf"\w{{{letters},}}", _PLACEHOLDER.sub("", text).lower()))
