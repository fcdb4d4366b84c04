"""Numbers as a language writes them, rewritten as English does: 70.000, 4,2 Millionen, 7万."""

import re
import unicodedata
from decimal import Decimal
from functools import cache

from appliance.languages.phrasebook import ENGLISH, LETTER, base

_UNITS = {
    "十": 1,
    "百": 2,
    "千": 3,
    "万": 4,
    "萬": 4,
    "亿": 8,
    "億": 8,
    "십": 1,
    "백": 2,
    "천": 3,
    "만": 4,
    "억": 8,
}
_DIGITS = "〇零一二两三四五六七八九"
# 千克 is a kilogram, and 百分 starts a percentage.
_UNIT = rf"[{''.join(_UNITS)}](?![克米瓦卡]|分[之比点]|큼)"
_FIGURE = r"\d{1,12}(?:,\d{3}){0,3}(?:\.\d{1,6})?"
_IN_UNITS = re.compile(
    rf"(?<![\d.,])(?:(?:{_FIGURE} ?|[{_DIGITS}]{{1,2}}|(?=十(?!分)))(?:{_UNIT}){{1,2}}"
    rf"(?: (?=\d+{_UNIT}))?){{1,8}}"
    rf"(?:\d{{1,4}}(?!\d)|[{_DIGITS}]{{1,2}})?|(?:(?<=answer is )|\A)[{_DIGITS}](?=[.\s]|\Z)"
)


def in_english(text: str, language: str | None) -> str:
    if not text.isascii():
        text = _IN_UNITS.sub(_from_units, text)
    if not language or base(language) == ENGLISH:
        return text
    pattern, scales = _of_locale(language)

    def rewritten(found: re.Match[str]) -> str:
        whole = re.sub(r"\D", "", found["whole"])
        number = f"{whole}.{found['part']}" if found["part"] else whole
        power = scales.get((found["scale"] or "").lower())
        return f"{Decimal(number).scaleb(power):f}" if power else number

    return pattern.sub(rewritten, text)


@cache
def _of_locale(language: str) -> tuple[re.Pattern[str], dict[str, int]]:
    """What is no valid number there, such as 4.2 in German, is left for the English reading."""
    from babel import Locale
    from babel.numbers import get_decimal_symbol, get_group_symbol

    locale, scales = Locale.parse(language), {}
    for by_size in locale.compact_decimal_formats["long"].values():
        for size, form in by_size.items():
            if named := re.fullmatch(r"0\s(\D+)", form.pattern):
                scales[named[1].lower()] = len(size) - 1
    point = get_decimal_symbol(locale)
    group = re.escape(get_group_symbol(locale).strip() + " \u00a0\u202f")
    words = "|".join(map(re.escape, sorted(scales, key=len, reverse=True))) or "(?!)"
    pattern = (
        rf"(?<!\d)(?<!\d[.,])(?P<whole>[1-9]\d{{0,2}}(?:[{group}]\d{{3}}){{1,6}}|\d{{1,40}})"
        rf"(?:{re.escape(point)}(?P<part>\d{{1,40}}))?(?![.,]?\d)(?:\s(?P<scale>{words})(?!{LETTER}))?"
    )
    return re.compile(pattern, re.IGNORECASE), scales


def _from_units(found: re.Match[str]) -> str:
    total = group = figure = Decimal()
    for piece in re.findall(rf"{_FIGURE}|\S", found[0]):
        if (power := _UNITS.get(piece)) is None:
            digit = piece.replace("两", "二")
            figure = Decimal(int(unicodedata.numeric(digit)) if digit in _DIGITS else digit.replace(",", ""))
        elif power < _UNITS["万"]:
            group, figure = group + (figure or Decimal(1)).scaleb(power), Decimal()
        else:
            # 万亿 multiplies all that came before it.
            below = group + figure
            total = total + below.scaleb(power) if below else total.scaleb(power)
            group = figure = Decimal()
    return f"{(total + group + figure).normalize():f}"
