"""The option letter that a model finds likeliest, from the logprobs of its first tokens."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from appliance.ollama.reply import Reply
from appliance.tasks.replies.text import without_thinking

_LEAD_IN = re.compile("the|my|correct|right|best|final|answer|option|choice|letter|is|", re.IGNORECASE)
_MARKS = " \t\n*_`([{\"'.:)]"

_Alternatives = Sequence[tuple[str, float]]


def likeliest_letter(reply: Reply, letters: str, stated: str | None) -> str | None:
    """One of `letters`, or None. `stated` is the option that the reply's text settles on, if any.

    Only the places where an answer can start are read: a later "A" is more likely an article.
    """
    if without_thinking(reply.text) != reply.text:
        return stated
    offers = list(_offers(reply, letters))
    # After "The answer is" the model is choosing a letter. Before "The" it was choosing how to begin.
    if written := next((letter for letter, wrote_one in offers if wrote_one), None):
        return written
    return stated or next((letter for letter, _ in offers), None)


def _offers(reply: Reply, letters: str) -> Iterator[tuple[str, bool]]:
    """Per place up to the end of the lead-in: its likeliest letter, and whether the model wrote one there."""
    rest = reply.text
    for alternatives in reply.alternatives:
        if (token := _written(rest, alternatives)) is None:
            return
        rest = rest.removeprefix(token)
        word = token.strip(_MARKS)
        if letter := _likeliest(alternatives, letters):
            # "A" in "A dog" and "B" in "Both" are not answers.
            yield letter, word in tuple(letters) and not re.match(r"\w|'| [a-z]", rest)
        if not _LEAD_IN.fullmatch(word):
            return


def _written(rest: str, alternatives: _Alternatives) -> str | None:
    """The token with which the text goes on. Under sampling it need not be the likeliest."""
    tokens = [token for token, _ in sorted(alternatives, key=lambda alternative: -alternative[1]) if token]
    # Ollama can trim the white space with which a reply starts.
    trimmed = [token.lstrip() for token in tokens[:1]]
    return next((token for token in (*tokens[:1], *trimmed, *tokens[1:]) if rest.startswith(token)), None)


def _likeliest(alternatives: _Alternatives, letters: str) -> str | None:
    chances: dict[str, float] = defaultdict(float)
    for token, logprob in alternatives:
        if (letter := token.strip(_MARKS)) in tuple(letters):
            chances[letter] += math.exp(min(logprob, 0))
    return max(chances, key=chances.__getitem__, default=None)
