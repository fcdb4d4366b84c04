"""A model's rewrite of a prompt. It is shown the prompt with its placeholders unfilled, and nothing else."""

import json
import re

from appliance.runs.execute.asking import Question

_AIMS = (
    "Make it clearer and more direct.",
    "Make it say exactly what form the answer must take.",
    "Make it shorter without losing anything.",
    "Start by giving the assistant a fitting expert role.",
    "Add advice on how to decide hard cases.",
)
_SCHEMA = {"type": "object", "properties": {"prompt": {"type": "string"}}, "required": ["prompt"]}
_PLACEHOLDER = re.compile(r"\{[\w .-]{1,100}\}")


def request(prompt: str, attempt: int) -> Question:
    messages = [
        {
            "role": "system",
            "content": "You improve instructions for language models. Keep the task the same, and keep every "
            "placeholder in braces. Reply with a JSON object whose one key, prompt, holds your version.",
        },
        {"role": "user", "content": f"{_AIMS[attempt % len(_AIMS)]}\n\nInstruction:\n{prompt}"},
    ]
    return Question(messages, _SCHEMA, 96 + len(prompt) // 2, attempt)


def rewritten(prompt: str, reply: str) -> str | None:
    """Another wording that keeps the placeholders, or None if the reply holds nothing usable."""
    try:
        text = json.loads(reply)["prompt"].strip().encode().decode()
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
        return None
    # A small model often talks about the job instead of doing it, and then few of the task's words are left.
    if text == prompt.strip() or 4 * len(_words(text) & _words(prompt)) < len(_words(prompt)):
        return None
    kept, given = dict.fromkeys(_PLACEHOLDER.findall(prompt)), set(_PLACEHOLDER.findall(text))
    if given - kept.keys():
        return None
    return "\n".join([text, *(placeholder for placeholder in kept if placeholder not in given)])


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w{4,}", _PLACEHOLDER.sub("", text).lower()))
