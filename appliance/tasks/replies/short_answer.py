"""Where a free-text answer starts and ends."""

import re

from appliance.tasks.replies import cues
from appliance.tasks.replies.text import Prose

_SECOND_ANSWER = re.compile(rf"\W{{0,4}}(?:(?:but|it|this) ){{0,2}}{cues.DOUBT}\b", re.IGNORECASE)
_AFTERTHOUGHT = re.compile(
    r"(?<=[^\s.]{2})(?<!\b(?:Mr|Dr|St|Ms|Jr|vs))(?<!Mrs)[.!] "
    r"|,? (?:because|since)\b|, (?:as it|which|not)\b| [-—] (?=[^\W\d]++ \w)| \(",
    re.IGNORECASE,
)
_DENIAL = re.compile(r"(?:it(?:'s| is) )?not [^\n]{1,100}?(?:,? but|[,;.] it(?:'s| is)) ", re.IGNORECASE)
_COPULA = re.compile(r"\b(?:is|are|was|were|it's) ", re.IGNORECASE)
_PREAMBLE = re.compile(r"(?:(?:sure|okay|certainly)[,.!]\s++)?(?:[^\n]{0,100}:\n)?\s*+", re.IGNORECASE)


def readings(reply: Prose) -> list[str]:
    """The final answer, as its whole line and then cut before each explanation. Empty for a list.

    The readings are ever shorter forms of one answer, since only the target can tell whether
    "Queen (band)" ends at the bracket.
    """
    text = reply.text
    if (invented := cues.NEXT_QUESTION.search(text)) and not text[: invented.start()].endswith(":"):
        text = text[: invented.start()]
    starts = [*cues.announcements(text)]
    starts += [end for end, bare in cues.corrections(text) if not bare or _is_short_change(text, end)]
    start = max((start for start in starts if text[start : start + 40].strip()), default=0)

    boxes = [box for box in reply.boxes if box[1] <= len(text)]
    if boxes and boxes[-1][1] >= start:
        gaps = [text[box[1] : boxes[-1][0]] for box in boxes[-2:-1]] + [text[boxes[-1][1] :]]
        # A long "Or we could…" is another way to the same answer.
        hedged = any(len(gap) < 60 and _SECOND_ANSWER.match(gap) for gap in gaps)
        return [] if hedged else [text[slice(*boxes[-1])]]

    for opening in (_PREAMBLE, _DENIAL):
        start = skipped.end() if (skipped := opening.match(text, start)) else start
    line, _, rest = text[start:].partition("\n")
    if _SECOND_ANSWER.match(rest) or _is_next_in_list(rest):
        return [text[start:]]
    found = [line]
    for cut in _AFTERTHOUGHT.finditer(line[:500]):
        if _SECOND_ANSWER.match(line, cut.start()) or _is_next_sentence_in_list(line, cut):
            return found[:1]
        found.append(line[: cut.start()])
        if cut[0] in (". ", "! "):
            break
    bold = [text[a:b] for a, b in reply.bold if a >= start and not text[a : b + 1].strip().endswith(":")]
    # Bold text after a bare answer would be a second answer.
    in_sentence = len(bold) == 1 and (bold[0] in found[-1] or len(found[-1].split()) > 3)
    if in_sentence and not cues.UNCOMMITTED.search(text, start):
        found += bold
    return found


def declines(found: list[str], accepted: list[str]) -> bool:
    """Whether the readings are a refusal, where no accepted answer is one."""
    return all(map(cues.REFUSAL.search, found)) and not any(map(cues.REFUSAL.search, accepted))


def shortest(reply: Prose) -> str | None:
    """The answer with no words around it."""
    found = [reading for reading in readings(reply) if reading.strip()]
    return None if not found or declines(found, []) else complement(found[-1]) or found[-1]


def complement(sentence: str) -> str:
    """The "Paris" of "The capital is Paris". Empty for any other kind of sentence."""
    parts = _COPULA.split(sentence)
    return parts[1] if len(parts) == 2 and not cues.UNCOMMITTED.search(sentence) else ""


def _is_short_change(text: str, position: int) -> bool:
    """Whether a bare "actually" follows an answer and gives another: "Lyon. Actually, Paris." """
    rest = text[position : position + 60]
    after_answer = re.search(r"[.!?,\n] ?\w[\w ,.]{0,20}[,:]\Z", text[max(0, position - 30) : position])
    return bool(after_answer) and len(rest) < 60 and len(rest.split()) <= 4


def _is_next_in_list(rest: str) -> bool:
    line = rest.partition("\n")[0]
    return 0 < len(line.split()) <= 3 and ":" not in line and not line.endswith("!")


def _is_next_sentence_in_list(line: str, cut: re.Match[str]) -> bool:
    return cut[0] == ". " and len(line[cut.end() :].partition(".")[0].split()) == 1
