"""Numbers as people write them: 1,200.50, -3, 2 1/2, \\frac{3}{4}, 40%, 1.5 million, twenty-one."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field
from fractions import Fraction

MAX_LENGTH = 100
"""A longer numeral is no number: converting it would take quadratic time."""

_UNITS = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen "
    "sixteen seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_SMALL = {word: value for value, word in enumerate(_UNITS.split())} | {
    word: 10 * value for value, word in enumerate(_TENS.split(), 2)
}
_SCALES = {"hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12}
_SMALL_WORD, _SCALE_WORD = rf"(?a:{'|'.join(_SMALL)})\b", rf"(?a:{'|'.join(_SCALES)})\b"
_NUMERAL = re.compile(
    rf"""(?<![0-9A-Za-z_])(?P<minus>(?<![)%])-[$€£¥₹]?|(?a:minus|negative)\ )?
    (?: (?:(?P<whole>\d++)(?:\ ?(?=\\frac|[¼-¾⅐-⅞])|\ (?=\d/\d)))?
        (?: \\frac(?:\{{(?P<top>-?\d++)\}}\{{(?P<bottom>\d++)\}}|(?P<upper>\d)(?P<lower>\d))
          | (?P<glyph>[¼-¾⅐-⅞])
          | (?P<over>\d++)/(?P<under>\d++)(?![.,]\d) )
      | (?P<decimal>(?:\d{{1,2}}(?:,\d\d){{1,6}},\d{{3}}(?!\d)
                      |\d{{1,3}}(?>(?:,\d{{3}}(?!\d))+)|\d{{1,3}}(?>(?:\ \d{{3}}(?!\d))+)|\d++)(?:\.\d++)?
                    |(?<!\.)\.\d++)
        (?:(?:e|\ ?(?:[x×*]|\\times|\\cdot)\ ?10\^\{{?)(?P<power>[-+]?\d++)\}}?)?
        (?:\ (?P<scale>{_SCALE_WORD}))?
      | (?P<words>{_SMALL_WORD}(?:[ -](?:{_SCALE_WORD}(?:\ and(?=\ {_SMALL_WORD}))?|{_SMALL_WORD})){{0,12}})
    )(?P<percent>\ ?%|\ per\ ?cent\b)?""",
    re.VERBOSE | re.IGNORECASE,
)


@dataclass(frozen=True, slots=True, repr=False)
class Number:
    value: Fraction
    """A half for "50%"."""
    percent: bool = field(default=False, compare=False)
    places: int = field(default=0, compare=False)
    """The decimal places that were written."""


def numerals(text: str) -> Iterator[tuple[int, int, Number]]:
    """Each number in the text, with its start and end."""
    for match in _NUMERAL.finditer(text):
        if len(match[0]) <= MAX_LENGTH and (face := _face_value(match)) is not None:
            percent = bool(match["percent"])
            value = (-face if match["minus"] else face) / (100 if percent else 1)
            places = len((match["decimal"] or "").partition(".")[2])
            yield match.start(), match.end(), Number(value, percent, places)


def only_number(text: str) -> Number | None:
    """The text's value, where all of it is one number."""
    return next((number for start, end, number in numerals(text) if (start, end) == (0, len(text))), None)


def same_number(one: Number, other: Number) -> bool:
    """Whether two numbers agree. "50%" agrees with both 0.5 and 50."""
    faces = [number.value * (100 if number.percent else 1) for number in (one, other)]
    places = [number.places + 2 * number.percent for number in (one, other)]
    return _agree(one.value, other.value, max(places)) or _agree(
        faces[0], faces[1], one.places + other.places
    )


def _agree(one: Fraction, other: Fraction, places: int) -> bool:
    if any(10**MAX_LENGTH % value.denominator for value in (one, other)) and places >= 2:
        return round(one, places) == round(other, places)  # a third has no exact decimal
    # Spreadsheets write 0.3 as 0.30000000000000004.
    return one == other or (places >= 12 and abs(one - other) <= abs(one) / 10**12)


def _face_value(match: re.Match[str]) -> Fraction | None:
    if match["words"]:
        return _from_words(match["words"])
    if match["decimal"]:
        power = int(match["power"] or 0)
        if abs(power) > 400:
            return None
        scale = _SCALES[match["scale"].lower()] if match["scale"] else 1
        return Fraction(re.sub("[, ]", "", match["decimal"])) * Fraction(10) ** power * scale
    if match["glyph"]:
        part = Fraction(unicodedata.numeric(match["glyph"])).limit_denominator(10)
    else:
        top, bottom = filter(None, match.group("top", "bottom", "upper", "lower", "over", "under"))
        if not int(bottom):
            return None
        part = Fraction(int(top), int(bottom))
    return int(match["whole"] or 0) + part


def _from_words(words: str) -> Fraction | None:
    total, group, room = 0, 0, 100
    for word in re.split("[ -]", words.lower()):
        if word == "hundred":
            group, room = group * 100, 100
        elif word in _SCALES:
            total, group, room = total + group * _SCALES[word], 0, 100
        elif word in _SMALL:
            if _SMALL[word] >= room:
                return None  # "one two three" is counting, not six
            group, room = group + _SMALL[word], 10 if _SMALL[word] >= 20 else 0
    return Fraction(total + group)
