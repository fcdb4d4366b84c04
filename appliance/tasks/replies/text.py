"""From a raw reply to the plain text in which its answer stands.

Replies are hostile input: every pattern here is bounded or possessive, so that time stays linear.
"""

import re
import unicodedata
from dataclasses import dataclass

from appliance.languages.phrasebook import glossed
from appliance.tasks.replies.json_text import parsed

READ_AT_EACH_END = 32_000
"""Of a longer reply, this many characters are read from the start and as many from the end."""

_CONCLUDING = re.compile(r".*\banswer(?:\*\*)?(?: is\b:?|:)(?:\*\*)?", re.IGNORECASE | re.DOTALL)
_TRACE = "think|thinking|thought|reasoning|scratchpad"
_TRACE_TAG = re.compile(
    rf"(?P<open><(?:{_TRACE})>|\[THINK\]|<\|begin_of_thought\|>|<\|channel\|>analysis)"
    rf"|</(?:{_TRACE})>|\[/THINK\]|<\|end_of_thought\|>|<\|channel\|>final<\|message\|>",
    re.IGNORECASE,
)
_ANSWER_KEYS = ("final_answer", "final answer", "answer", "label", "choice", "category", "intent", "result")

_LOOK_ALIKES = {
    **{code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)},  # full-width ASCII
    **str.maketrans("−–‐‑‘’“”\u00a0\u2009\u202f\u3000\t\r。⁄", "----''\"\"     \n./"),
    **dict.fromkeys([*range(1, 5), 0x200B, 0xFEFF]),
}
# Control characters 1 to 4 carry the edges of boxes and bold text through the rewrites.
_BOX, _BOX_END, _BOLD, _BOLD_END = "\1\2\3\4"
_BRACE = re.compile(r"\\(boxed|fbox|text(?:bf|it|rm|tt)?|math(?:bf|rm|it)|mbox) ?\{|\\[{}]|[{}]")
_REWRITES = tuple(
    (re.compile(pattern, re.MULTILINE), replacement)
    for pattern, replacement in (
        (r"<<[^<>\n]{1,200}>>", ""),  # GSM8K's calculator notes
        ("\1\\s*+\2", ""),  # an empty box repeats the instruction
        (r"<answer>\s*+", _BOX),
        (r"</answer>", _BOX_END),
        (r"<\|[\w▁]{1,30}\|>|</?(?:b|i|em|strong|code|p|s|eo[aest]|(?:start|end)_of_\w{1,9})>|\[/INST\]", ""),
        (r"^ ?```[\w+-]{0,20} ?\n|`", ""),
        (r"^ ?#### ?(?=[^\n]{1,30}$)(?!\d+[.)] \w)(?=[-$\d(]|[A-Z]$)", "Answer: "),
        (r"^ ?(?:#{1,6}|>|[-*+•]) (?=\S)", ""),
        (r"\*{2,3}(?=[^\s*])([^*\n]{1,300}+)\*{2,3}(?!\d)", rf"{_BOLD}\1{_BOLD_END}"),
        (r"(?<![\w*])([*_]{1,2})(?=[^\s*_])([^*\n]{1,200}?)(?<=\S)\1(?![\w*])", r"\2"),
        (r"\{,\}|,\\!", ","),
        (r"\\[,;! ]|\\q?quad\b", " "),
        (r"\\(?:left|right|displaystyle)\b|\\[()\[\]]", ""),
        (r"\\[dt]frac", r"\\frac"),
        (r"(?<!\\)\$\$?([^$]{1,300}+)(?<!\\)\$\$?(?!\d)", r"\1"),
        (r"\\([_$%#&*])", r"\1"),
        (r" {2,}", " "),
        (r" \n ?|\n ", "\n"),
    )
)
_NUMBERED = re.compile(r"^\d{1,2}[.)] (?=\S)", re.MULTILINE)


@dataclass(frozen=True, slots=True, repr=False)
class Prose:
    """A reply without its markup, and the spans that the markup singled out."""

    text: str
    boxes: tuple[tuple[int, int], ...]
    bold: tuple[tuple[int, int], ...]


def without_thinking(text: str) -> str:
    """The text outside thinking traces, with its white space untouched.

    A trace that is never closed runs to the end. One that is never opened runs from the start.
    """
    kept: list[str] = []
    position, inside = 0, False
    for tag in _TRACE_TAG.finditer(text):
        if not inside:
            kept = kept if tag["open"] else []
            kept.append(text[position : tag.start()] if tag["open"] else "")
        position, inside = tag.end(), bool(tag["open"])
    return "".join(kept) + ("" if inside else text[position:])


def spoken(reply: str) -> str:
    """What a reply says: no thinking, no JSON wrapper around the answer, and a bounded length."""
    # A constrained reply comes first, since its string may hold what looks like a thinking tag.
    text = (reply if isinstance(parsed(reply), str) else without_thinking(reply)).strip()
    value = parsed(text.removeprefix("```json").strip("`"))
    if isinstance(value, dict):
        named = {key.casefold(): inner for key, inner in value.items()}
        keys = [key for key in _ANSWER_KEYS if key in named] or list(named)[: len(named) == 1]
        value = named[keys[0]] if keys else None
    if isinstance(value, list) and len(value) == 1:
        value = value[0]
    if isinstance(value, bool):
        value = str(value).lower()
    return shortened(value.strip() if isinstance(value, str) else text, READ_AT_EACH_END)


def shortened(text: str, each_end: int) -> str:
    """The two ends of a long text, cut between words where it has any."""
    if len(text) <= 2 * each_end:
        return text
    head, tail = text[:each_end], text[-each_end:]
    return f"{head.rsplit(None, 1)[0] if head.strip() else ''}\n[…]\n{(tail.split(None, 1) or [''])[-1]}"


def composed(text: str) -> str:
    """The text with accents composed and look-alike punctuation made ASCII."""
    if not text.isascii():
        # In pieces, because normalising one long run of combining marks takes quadratic time.
        text = re.sub(r"\S{1,100}", lambda piece: unicodedata.normalize("NFC", piece[0]), text)
    return text.replace("\r\n", "\n").translate(_LOOK_ALIKES)


def prose(text: str) -> Prose:
    """The text as it reads once its markdown and LaTeX are rendered."""
    text = _without_commands(composed(text))
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    unnumbered, lines = _NUMBERED.subn("", text)
    # One such line is more likely an answer and its reason: "18. She sells nine eggs."
    return _with_spans((unnumbered if lines > 1 else text).strip())


def read(text: str, language: str | None, keep: tuple[str, ...] = ()) -> Prose:
    """`prose`, with a language's own cues in English. What `keep` lists is an answer, and no cue."""
    return prose(glossed(text, language, keep))


def _without_commands(text: str) -> str:
    closers: list[str] = []

    def rewrite(brace: re.Match[str]) -> str:
        if brace[0] == "}":
            return closers.pop() if closers else "}"
        if brace[0] == "{":
            closers.append("}")
        if not brace[1]:
            return brace[0][-1]
        boxed = brace[1] in ("boxed", "fbox")
        closers.append(_BOX_END if boxed else "")
        return _BOX if boxed else ""

    return _BRACE.sub(rewrite, text)


def _with_spans(marked: str) -> Prose:
    spans: dict[str, list[tuple[int, int]]] = {_BOX: [], _BOLD: []}
    opened: dict[str, int] = {}
    for removed, mark in enumerate(re.finditer("[\1-\4]", marked)):
        position = mark.start() - removed
        if mark[0] in spans:
            opened[mark[0]] = position
        elif (kind := _BOX if mark[0] == _BOX_END else _BOLD) in opened:
            spans[kind].append((opened.pop(kind), position))
    return Prose(re.sub("[\1-\4]", "", marked), tuple(spans[_BOX]), tuple(spans[_BOLD]))


def conclusion(text: str) -> str:
    """What follows the last "answer:" or "answer is", or else the last line."""
    text = without_thinking(text).strip()
    cue = _CONCLUDING.match(text)
    return (text[cue.end() :] if cue else text.rpartition("\n")[2]).strip()
