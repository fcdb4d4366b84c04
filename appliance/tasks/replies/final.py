"""Which of the labels, options or numbers that a reply mentions is its final answer.

Nothing here knows the target, so a reply can never gain by naming more than one answer.
"""

import re
from bisect import bisect_left
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import NamedTuple

from appliance.tasks.replies import cues
from appliance.tasks.replies.text import Prose


class Mention(NamedTuple):
    start: int
    end: int
    value: Hashable


Fallback = Callable[[str, Sequence[Mention]], Mention | None]
"""A task's rule for prose that singles out none of its mentions."""

_NEAR = 80
"""How far from a mention its context is read, in characters."""


def _pattern(source: str) -> re.Pattern[str]:
    return re.compile(source, re.IGNORECASE)


_LEAD_IN = r"""(?:(?:an?|the|option|choice|really|about|be|as)\b|[ "'(\[$]){0,8}"""
_DENIED_BEFORE = _pattern(
    r"(?:\b(?:not|never|neither|nor|cannot|rather than|instead of|unlike|except|out of|rules? out)|n't"
    rf"|(?:n't|\bnot) (?:think|believe|say) (?:it|this|that)(?:'s| is)) {_LEAD_IN}\Z|\bnon-\Z"
    r"|\bconfidence(?: score| level)?: ?\Z"
)
_DENIED_AFTER = _pattern(
    r"""["')\]]?(?: is| would be| ?[-:,]| \()? ?(?:incorrect|wrong)(?=[.,;)\n]|\Z| because| since| as\b)"""
    r"""|["')\]]? (?:is|does)(?: not|n't) (?:correct|right|the (?:\w+ )?answer|fit|apply)"""
    r"|\? no\b"
)
_AFFIRMED = _pattern(
    r"""["')\]]?(?:(?: is| would be| seems| ?[-:]| \() ?(?:the |my )?"""
    r"(?:correct|best|right(?! \w)|right answer|(?:final )?answer|most (?:likely|appropriate|accurate))\b"
    r"| fits best)"
)
_OFFERED = _pattern(
    r"""["')\]]?(?: [a-z]{1,15}){0,2}?[\s,.;(]{0,3}(?:(?:but|though|it|this|that|and/)\b ?){0,2}"""
    rf"(?<![a-z]){cues.DOUBT}(?:,? (?:{cues.DOUBT}|even|also|it(?:'s| is| could be| might be))){{0,3}}"
    rf",?\s{_LEAD_IN}"
    rf"""|["')\]]?(?: and | & | ?[/|] ?| vs\.? ){_LEAD_IN}"""
)
_LISTED = _pattern(rf"""[\s,;.)\]"']{{1,8}}(?:and )?{_LEAD_IN}""")
_ENDS_ITEM = _pattern(r"""["')\]]{0,2}(?:[.!]?(?:\n|\Z)|[,;/]| (?:or|and) )""")
_FILLER = _pattern(
    r"""(?>(?:[\s:,"'(\[$€£¥=≈~]|-\s|[-+*/×x\d. ()$]{1,60}=|\b(?:[a-z] ?=|an?|the|option|choice|letter"""
    r"|approximately|roughly|exactly|actually|probably|most|likely|clearly|definitely|therefore|thus|then"
    r"|about|around|simply|just|indeed|really|maybe|either|both)\b)*)"
)
_GIVES_UP = _pattern(
    r"\s*+(?:unknown|unclear|undefined|impossible|none\b|neither\b|not (?:known|given|listed|possible|among))"
)
_OPENS_SENTENCE = _pattern(r"""(?:\A|\n|[.!?] )(?:option |choice )?["'(\[$€£¥]{0,2}\Z""")
_CLOSES_SENTENCE = _pattern(r"""["')\]]{0,2}(?:[.!](?=\s|\Z)|\n|\Z)""")
_CLOSES_LINE = _pattern(r"""["')\]]{0,2}[.!]?(?:\n|\Z)""")
_THEN_REASON = _pattern(r"""["')\]]{0,2}(?:[,;:](?!\d)| ?— ?| - | \(|\.\s| because| since)|\) """)
_EQUALS = _pattern(r"= ?[$€£¥]?\Z")
_QUOTE_END = _pattern(r'[.,]?"')
_LETTERED = _pattern(r"[a-z][.):] ")
_OPENS_WORKING = _pattern(r" [a-z]++ (?!because|since)\w")
_CONCLUDES = _pattern(r"\b(?:so|therefore|thus|hence|overall|in conclusion)\b[^.\n]*\Z|, (?:this|it) is \Z")


def final_mention(prose: Prose, mentions: Iterable[Mention], fallback: Fallback) -> Mention | None:
    """The mention that a reader would take as the answer. None for no answer, a list or a hedge.

    `mentions` are in order and do not overlap.
    """
    text = prose.text
    kept = claimed(text, list(mentions))
    hedged = _hedged(text, kept)
    chosen = _choose(prose, kept, fallback)
    return None if chosen in hedged else chosen


def claimed(text: str, mentions: Sequence[Mention]) -> list[Mention]:
    """The mentions that a reply neither denies, nor only names while it declines to answer."""
    starts = [mention.start for mention in mentions]

    def is_an_answer(refusal: re.Match[str]) -> bool:
        """As is the label "not enough information"."""
        index = bisect_left(starts, refusal.end()) - 1
        return index >= 0 and 2 * (mentions[index].end - refusal.start()) > len(refusal[0])

    refusals = [one.start() for one in cues.REFUSAL.finditer(text) if not is_an_answer(one)]
    ends = [end.start() for end in cues.CLAUSE_END.finditer(text)] if refusals else []
    declining = {bisect_left(ends, start + 1) for start in refusals}

    def declined(mention: Mention) -> bool:
        leads = _before(_OPENS_SENTENCE, text, mention) and _THEN_REASON.match(text, mention.end)
        return bisect_left(ends, mention.start + 1) in declining and not leads

    return _not_denied(text, (mention for mention in mentions if not (declining and declined(mention))))


def only_value(mentions: Sequence[Mention]) -> Mention | None:
    """The last of the mentions, if all agree."""
    return mentions[-1] if len({mention.value for mention in mentions}) == 1 else None


def sole_claim(text: str, mentions: Sequence[Mention]) -> Mention | None:
    """The fallback for a closed set of answers: the only one named, claimed or concluded."""
    last_sentence = [m for m in mentions[-4:] if not re.search(r"[.!?]\s+\w|\n", text[m.end :])]
    return (
        only_value(mentions)
        or only_value(outside_reasons(text, mentions))
        or only_value([m for m in last_sentence if _before(_CONCLUDES, text, m)])
    )


def outside_reasons(text: str, mentions: Sequence[Mention]) -> list[Mention]:
    """The mentions that are not in a clause such as "because …"."""
    ends = [end.start() for end in cues.SENTENCE_END.finditer(text)]
    opens = {0, *(end + gap for end in ends for gap in (1, 2))}
    # A sentence that opens with "Since" goes on to its claim.
    reasons = [cue.start() for cue in cues.REASON.finditer(text) if cue.start() not in opens or ":" in cue[0]]

    def is_reason(mention: Mention) -> bool:
        earlier = bisect_left(reasons, mention.start)
        return earlier > 0 and bisect_left(ends, reasons[earlier - 1]) == bisect_left(ends, mention.start)

    return [mention for mention in mentions if not is_reason(mention)]


def _choose(prose: Prose, mentions: Sequence[Mention], fallback: Fallback) -> Mention | None:
    text = prose.text
    if invented := cues.NEXT_QUESTION.search(text):
        cut = invented.start()
        head = Prose(text[:cut], tuple(box for box in prose.boxes if box[1] <= cut), prose.bold)
        if found := _choose(head, [m for m in mentions if m.end <= cut], lambda *_: None):
            return found

    retracted = max((cue.end() for cue in cues.RETRACTION.finditer(text)), default=0)
    mentions = [m for m in mentions if m.start >= retracted]
    announced = list(cues.announcements(text))
    stated = _stated(prose, mentions, announced)
    if stated:
        return stated[max(stated)]
    # "Answer:" may head a sentence or the whole working. The answer is then somewhere below it.
    below = [m for m in mentions if m.start >= announced[-1]] if announced else []
    mentions = below or mentions
    for group in _singled_out(prose, mentions):
        if found := only_value(group):
            return found
    return fallback(text, mentions) if mentions else None


def _stated(prose: Prose, mentions: Sequence[Mention], announced: list[int]) -> dict[int, Mention | None]:
    """By position, what each box, announcement and correction gives. None is a stated non-answer."""
    text, starts = prose.text, [mention.start for mention in mentions]

    def directly_after(position: int) -> Mention | None:
        index = bisect_left(starts, position)
        near = index < len(starts) and starts[index] - position <= _NEAR
        return mentions[index] if near and _FILLER.fullmatch(text, position, starts[index]) else None

    stated: dict[int, Mention | None] = {}
    concludes = bool(mentions) and _before(_CONCLUDES, text, mentions[-1])
    for position in announced:
        found = directly_after(position)
        if found and concludes and text[position - 1] == ":" and _OPENS_WORKING.match(text, found.end):
            continue  # "Answer: 16 eggs are laid, … so she makes $18."
        if found or _GIVES_UP.match(text, position):
            stated[position] = found
    for position, bare in cues.corrections(text):
        found = directly_after(position)
        if found and (not bare or _CLOSES_SENTENCE.match(text, found.end)):
            stated[position] = found
    for start, end in prose.boxes:
        stated[end] = only_value(mentions[bisect_left(starts, start) : bisect_left(starts, end)])
    return stated


def _singled_out(prose: Prose, mentions: Sequence[Mention]) -> Iterable[list[Mention]]:
    """Groups of mentions that stand out from the rest, the clearest first."""
    text = prose.text
    yield [m for m in mentions if _AFFIRMED.match(text, m.end)]
    opening = [m for m in mentions if _before(_OPENS_SENTENCE, text, m)]
    yield [m for m in opening if _CLOSES_LINE.match(text, m.end)]
    yield [m for m in opening if _CLOSES_SENTENCE.match(text, m.end)]
    yield _in_bold(prose, mentions)
    yield [m for m in mentions if text[m.start - 1 : m.start] == '"' and _QUOTE_END.match(text, m.end)]
    leading = [m for m in opening if _THEN_REASON.match(text, m.end) or _LETTERED.match(text, m.start, m.end)]
    if leading and leading[0].start <= len("option ("):
        yield leading


def _in_bold(prose: Prose, mentions: Sequence[Mention]) -> list[Mention]:
    """The bold mentions, apart from headings and from steps on the way to a later conclusion."""
    text = prose.text
    goes_on = mentions and (_before(_CONCLUDES, text, mentions[-1]) or _before(_EQUALS, text, mentions[-1]))
    last_line = text.rfind("\n", 0, mentions[-1].start) if goes_on else -1
    spans = [(a, b) for a, b in prose.bold if a > last_line and ":" not in text[b - 1 : b]]
    bold = {position for start, end in spans for position in range(start, end)}
    return [mention for mention in mentions if mention.start in bold]


def _not_denied(text: str, mentions: Iterable[Mention]) -> list[Mention]:
    kept: list[Mention] = []
    denied_until = None
    for mention in mentions:
        # "Not A or B" denies both.
        follows = denied_until is not None and text[denied_until : mention.start].strip("()\"' ") == "or"
        denied = follows or _before(_DENIED_BEFORE, text, mention)
        denied_until = mention.end if denied else None
        if not denied and not _DENIED_AFTER.match(text, mention.end):
            kept.append(mention)
    return kept


def _hedged(text: str, mentions: Sequence[Mention]) -> set[Mention]:
    """The mentions that are offered or listed together with a different one."""
    runs: list[list[Mention]] = []
    for index, mention in enumerate(mentions):
        gap = text[runs[-1][-1].end : mention.start] if runs else ""
        following = mentions[index + 1].start if index + 1 < len(mentions) else None
        is_item = _ENDS_ITEM.match(text, mention.end) or following == mention.end + 1
        if runs and len(gap) <= _NEAR and (_OFFERED.fullmatch(gap) or (is_item and _is_list_gap(gap))):
            runs[-1].append(mention)
        else:
            runs.append([mention])
    return {mention for run in runs if not only_value(run) for mention in run}


def _is_list_gap(gap: str) -> bool:
    return bool(_LISTED.fullmatch(gap)) and "\n\n" not in gap and ". " not in gap


def _before(pattern: re.Pattern[str], text: str, mention: Mention) -> bool:
    return bool(pattern.search(text, max(0, mention.start - _NEAR), mention.start))
