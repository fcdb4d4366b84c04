"""The phrases by which a reply announces, withdraws or blurs an answer. Other languages are glossed."""

import re
from collections.abc import Iterator

_NOUN = "answer|label|category|class|classification|intent|sentiment|option|choice|letter|verdict|rating"
_ANNOUNCEMENT = re.compile(
    rf"(?<!wrong )(?<!incorrect )(?<!other )(?<!possible )(?<!tempting )\b(?:{_NOUN}|final result)"
    r"(?: (?:to|for|of) (?:this|the|your|that)(?: \w{1,20}){0,2}?| here)?"
    r"(?: (?:is|(?:should|must|will|(?P<would>would)) be)\b ?:?|\"? ?[:=]|(?<=answer)(?: -(?= )|$))"
    r"|\bI(?:'d|'ll| would| will)? (?:choose|pick|select|go with)\b"
    r"|\b(?:closest|best guess)(?: one| match)? is\b"
    r"|\b(?:classif(?:y|ied)|categori[sz]ed?|label(?:l?ed)?) (?:(?:it|this|the)(?: \w{1,20})? )?as\b",
    re.IGNORECASE | re.MULTILINE,
)
_CONDITION = re.compile(r"\b(?:if|otherwise|had)\b[^.\n]*$", re.IGNORECASE)
_CORRECTION = re.compile(
    r"(?:\b(?:wait|actually|sorry|oops|correction|on second thoughts?|scratch that|my mistake|I was wrong)\b"
    r"|(?<=[.,!?] )no(?=,))"
    r"(?:[^\n]{0,60}?\b(?:it(?:'s| is)|that(?:'s| is)(?! wrong| not| incorrect)|should be|make (?:that|it))\b"
    r"|(?P<bare>(?:[,.:!]? no\b)?[,.:!]*+))|\bI meant?\b",
    re.IGNORECASE,
)

SENTENCE_END = re.compile(r"[.!?](?=\s|$)|\n")
RETRACTION = re.compile(
    r"\b(?:I made an? (?:error|mistake)|I was wrong|that(?:'s| is) (?:wrong|incorrect))\b"
)
NEXT_QUESTION = re.compile(r"\n(?:Q|Question|Problem|Text|Input|Message|Ticket|User|Human) ?:")
"""Where a model that has answered goes on to invent the next item."""
REASON = re.compile(r"\b(?:because|since|given that|due to|explanation:|reason:|note:)", re.IGNORECASE)
REFUSAL = re.compile(
    r"\b(?:(?:I|we)(?:'m|'re| am| are)?(?: \w{1,12}){0,2}? (?:can ?not|can't|could ?not|couldn't|won't"
    r"|will not|unable to|not able to)\b(?! help (?:but|\w+ing)| (?:see|find|think of) any)"
    r"|(?:can ?not|can't|unable to|impossible to|not possible to|hard to|difficult to|no way (?:to|of))"
    r"(?: be| really| reliably)? (?:determin|tell|say|know|decid|classif|answer|calculat)\w*"
    r"|(?:not|n't)(?: \w{1,12})? (?:enough|sufficient) (?:information|context|data|details?)"
    r"|insufficient (?:information|context|data)|(?:I|we) (?:do not|don't) know|not (?:sure|certain)"
    r"|unsure|(?:unclear|uncertain|not clear) (?:whether|if))\b",
    re.IGNORECASE,
)
CLAUSE_END = re.compile(r"[.!?;:](?=\s|$)|\n|\b(?:but|however|so|though|although)\b", re.IGNORECASE)

DOUBT = (
    r"(?:or|maybe|perhaps|possibly|alternatively|(?:could|might|may|can) (?:also|equally) be"
    r"|(?:but|though|although) (?:it|this|that) (?:could|might|may) be)"
)
"""A pattern for the words that offer a second answer."""
UNCOMMITTED = re.compile(rf"\b(?:not|never|wrong|incorrect|{DOUBT})\b|n't", re.IGNORECASE)


def announcements(text: str) -> Iterator[int]:
    """The end of each phrase such as "the answer is" or "Label:"."""
    for cue in _ANNOUNCEMENT.finditer(text):
        if not (cue["would"] and _CONDITION.search(text, max(0, cue.start() - 120), cue.start())):
            yield cue.end()


def corrections(text: str) -> Iterator[tuple[int, bool]]:
    """The end of each phrase such as "wait, it is", and whether it is a bare "actually" with no verb."""
    for cue in _CORRECTION.finditer(text):
        yield cue.end(), cue["bare"] is not None
