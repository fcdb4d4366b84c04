"""A date, however it is written: 2025-04-14, 14.04.2025, April 14th, 2025 or 2025年4月14日."""

import re
from contextlib import suppress
from datetime import date, datetime, time
from functools import cache

from appliance.languages.phrasebook import ENGLISH, caseless

_LONGEST = 50
_FILLERS = frozenset(
    ("st", "nd", "rd", "th", "of", "er", "de", "del", "г", "года", "r", "年", "月", "日", "년", "월", "일")
)


def moment(text: str, language: str | None) -> date | None:
    """None unless all of the text is a day, or a time in ISO 8601. The locale says what 03/04/2025 is."""
    text = text.strip()
    if not 6 <= len(text) <= _LONGEST or not re.search(r"\d", text):
        return None
    if re.match(r"\d{4}-\d\d-\d\d[Tt ]\d", text):
        with suppress(ValueError):
            stamp = datetime.fromisoformat(text.upper())
            return stamp.date() if stamp.time() == time() else stamp
    months, weekdays, day_first = _of_locale(language or ENGLISH)
    pieces = [piece for piece in re.findall(r"\d+|[^\W\d_]+", caseless(text)) if piece not in _FILLERS]
    pieces = pieces[len(pieces) == 4 and pieces[0] in weekdays :]
    figures = [piece for piece in pieces if piece.isdecimal()]
    if (
        len(pieces) != 3
        or [len(figure) for figure in figures].count(4) != 1
        or len(pieces[1]) == 4 == len(figures) + 1
    ):
        return None
    year = next(figure for figure in figures if len(figure) == 4)
    first, second = (piece for piece in pieces if piece is not year)
    if first in months or second in months:
        orders = [(first, second) if first in months else (second, first)]
    elif pieces[0] is year:
        orders = [(first, second)]
    else:
        orders = [(second, first), (first, second)][:: 1 if day_first or "." in text else -1]
    for month, day in orders:
        with suppress(ValueError):
            return date(int(year), months.get(month) or int(month), int(day))
    return None


@cache
def _of_locale(language: str) -> tuple[dict[str, int], frozenset[str], bool]:
    """The names of months and weekdays, there and in English, and whether the day comes before the month."""
    from babel import Locale

    def named(calendar: str) -> dict[str, int]:
        return {
            caseless(name).rstrip("."): number
            for locale in (Locale(ENGLISH), Locale.parse(language))
            for context in ("format", "stand-alone")
            for width in ("wide", "abbreviated")
            for number, name in getattr(locale, calendar)[context][width].items()
        }

    order = Locale.parse(language).date_formats["short"].pattern
    return named("months") | {"sept": 9}, frozenset(named("days")), order.index("d") < order.index("M")
