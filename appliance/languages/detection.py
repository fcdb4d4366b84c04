"""The language that a set's inputs are written in."""

import re
from collections import Counter
from collections.abc import Sequence

from appliance.languages.phrasebook import ENGLISH
from appliance.schema.errors import BadInput

_SAMPLE, _CHARACTERS = 200, 400
_ONLY_ENGLISH = re.compile(
    r"\b(?:the|and|you|your|what|which|with|about|this|that|how|why|have|my|it)\b", re.I
)
_SURE = 0.5


def detected(texts: Sequence[str]) -> str:
    """English, unless most of the texts are clearly in one other language."""
    sample = [text[:_CHARACTERS] for text in texts[:: -(-len(texts) // _SAMPLE)]]
    # The model takes longer to load than a small set takes to import.
    if 2 * sum(bool(_ONLY_ENGLISH.search(text)) and text.isascii() for text in sample) > len(sample):
        return ENGLISH
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    identifier = LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
    whole, chance = identifier.classify("\n".join(sample))
    votes = Counter(identifier.classify(text)[0] for text in sample)
    words = set(re.findall(r"[a-z]{2,}|[^\W\d_a-z]", " ".join(sample).lower()))
    try:
        return (
            checked(whole)
            if chance > _SURE and 3 * votes[whole] > len(sample) and len(words) > 5
            else ENGLISH
        )
    except BadInput:
        return ENGLISH


def checked(code: str) -> str:
    """A code such as `de` or `pt-BR`, as Babel writes it."""
    from babel import Locale, UnknownLocaleError

    try:
        return str(Locale.parse(code.strip().replace("-", "_")))
    except (UnknownLocaleError, ValueError):
        raise BadInput(
            f'"{code}" is no language code. Pass --language with one such as de or pt-BR.'
        ) from None
