"""Finding the list of references, and where each entry starts."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import pairwise

from appliance.papers.extractor.citation import parsed
from appliance.papers.extractor.lines import Line, pitch, typical
from appliance.papers.schema import Reference
from appliance.papers.text import Joiner, squeezed

_HEADING = re.compile(
    r"(?:\d{1,2}|[ivx]{1,4})?(?:supplement(?:ary|al)|additional|appendix|methods)?"
    r"(?:references?(?:andnotes|cited|list)?|notesandreferences"
    r"|bibliogra(?:phy|phie|f[ií]a)"
    r"|literature?(?:cited|verzeichnis)?|workscited|références|refer[eê]ncias)"
)
_AFTER = re.compile(
    r"(?:[A-Z]\.? )?(?:Appendi(?:x|ces)|APPENDI(?:X|CES)|Supplementary (?:Material|Information))\b.{0,60}$"
    r"|(?:Affiliations?|Acknowledge?ments?|ACKNOWLEDGE?MENTS?|Figure [Ll]egends|Author [Cc]ontributions):?$"
)
_MOST_LISTS = 4
_LABELS = (r"\[S?(\d{1,3})\](?![,.;]) ?", r"S?(\d{1,3})\.(?!\d) ?", r"\(?(\d{1,3})\) ?", r"(\d{1,3}) (?=\D)")
_KEY = re.compile(r"\[[A-Z][^\]]{1,30}\] ?")
_NAME_FIRST = re.compile(r"(?:[a-z]{2,3} )*[^\W\d_a-z][\w'’-]+,? [A-Z](?:[A-Z.,]|\b)|(?:[A-Z]\. ?)+[A-Z]\w")

_Entries = list[list[Line]]


def bibliography(lines: Sequence[Line], join: Joiner) -> tuple[list[Reference], list[Line]]:
    """The references, and the lines that are left. A supplement may have a list of its own."""
    found: list[tuple[Reference, list[Line]]] = []
    rest = list(lines)
    for _ in range(_MOST_LISTS):
        if not (longest := _longest_list(rest, join, further=bool(found))):
            break
        found += longest
        taken = {id(line) for _, entry in longest for line in entry}
        rest = [line for line in rest if id(line) not in taken]
    place = {id(line): index for index, line in enumerate(lines)}
    references = {
        squeezed(one.raw): one for one, entry in sorted(found, key=lambda pair: place[id(pair[1][0])])
    }
    return list(references.values()), [line for line in rest if not (found and _is_heading(line))]


def _is_heading(line: Line) -> bool:
    return _HEADING.fullmatch(squeezed(line.text)) is not None


def _longest_list(lines: Sequence[Line], join: Joiner, further: bool) -> list[tuple[Reference, list[Line]]]:
    """A `further` list must look more like one, since other text now follows the first one's heading."""
    headings = [index + 1 for index, line in enumerate(lines) if _is_heading(line)]
    # Some journals print no heading.
    firsts = [
        index for index, line in enumerate(lines) if re.match(r"(?:\[S?1\]|S?1\.?) ?[^\W\d]", line.text)
    ]

    def dated(entries: list[tuple[Reference, list[Line]]]) -> int:
        return sum(bool(one.year and (one.authors or not further)) for one, _ in entries)

    for starts, least in ((headings[-20:], 1 + further), (firsts[-20:], 3)):
        ends = [next((end - 1 for end in headings if end > start), None) for start in starts]
        best = max(
            (_list(lines[start:end], join) for start, end in zip(starts, ends, strict=True)),
            key=dated,
            default=[],
        )
        if dated(best) >= max(least, len(best) * (2 / 3 if further else 1 / 3)):
            return best
    return []


def _list(after: Sequence[Line], join: Joiner) -> list[tuple[Reference, list[Line]]]:
    if not after:
        return []
    style = typical(after[:8])
    lines = [line for line in after if abs(line.size - style.size) < 0.12 * style.size]
    for label in _LABELS:
        if entries := _numbered(lines, re.compile(label)):
            texts = (re.sub(f"^{label}", "", join(line.text for line in entry)) for entry in entries)
            return [(parsed(text), entry) for text, entry in zip(texts, entries, strict=True)]
    end = next((line for above, line in pairwise(after) if _ends_list(above, line, style)), None)
    inside = set(map(id, after[: after.index(end)] if end else after))
    lines = [line for line in lines if id(line) in inside]
    if not lines:
        return []
    found = []
    for entry in _gathered(lines, _starts(lines)):
        text = join(line.text for line in entry)
        reference = parsed(text[key.end() :] if (key := _KEY.match(text)) else text)
        if (reference.year or reference.authors or key) and not re.match(r"(?:Fig(?:ure|\.)|Table) \d", text):
            found.append((reference, entry))
    return found


def _ends_list(above: Line, line: Line, style: Line) -> bool:
    gap = line.below(above)
    larger = line.size > 1.12 * style.size and (line.bold or line.size > 1.25 * style.size)
    titled = (
        line.bold and not style.bold and len(line.text) < 50 and not re.search(r"[,.]$|\d{4}|,", line.text)
    )
    apart = gap is None or gap > 1.8 * style.size
    return bool(_AFTER.match(line.text)) or (apart and (larger or titled) and len(squeezed(line.text)) > 3)


def _numbered(lines: Sequence[Line], label: re.Pattern[str]) -> _Entries:
    """A label counts only in its turn, so a page number starts nothing. 1 and then 2 start another list."""
    starts: list[int] = []
    # A supplement's list may count on from the paper's.
    number = int(first[1]) - 1 if lines and (first := label.match(lines[0].text)) else 0
    for index, line in enumerate(lines):
        if index - (starts[-1] if starts else 0) > (60 if starts else 3):
            break
        if not (found := label.match(line.text)):
            continue
        due = [int(m[1]) for other in lines[index + 1 : index + 12] if (m := label.match(other.text))]
        if number > 2 and [int(found[1]), *due[:1]] == [1, 2]:
            lines = lines[:index]
            break
        if 0 < int(found[1]) - number <= (2 if starts else 1):
            skips = int(found[1]) - number > 1 and number + 1 in due
            above = lines[starts[-1]] if starts else line
            if not skips and (line.below(above) is None or line.left < above.left + line.size):
                starts.append(index)
                number = int(found[1])
    return _gathered(lines[: starts[-1] + 12], set(starts)) if starts else []


def _starts(lines: Sequence[Line]) -> set[int]:
    if sum(bool(_KEY.match(line.text)) for line in lines) > len(lines) / 8:
        return {index for index, line in enumerate(lines) if _KEY.match(line.text)}
    # In each column, where a line stands that has an indented one after it, and where that one stands.
    steps: dict[tuple[int, int], Counter[tuple[int, int]]] = defaultdict(Counter)
    for above, line in pairwise(lines):
        if line.below(above) and 3 < line.left - above.left < 45:
            steps[line.page, line.column][round(above.left), round(line.left)] += 1
    step = pitch(lines)
    if sum(max(counts.values()) for counts in steps.values()) > len(lines) / 12:
        edges = {column: counts.most_common(1)[0][0] for column, counts in steps.items()}
        own = edges.get((lines[0].page, lines[0].column))
        side = 1 if own and abs(lines[0].left - own[1]) < 2 else 0

        def at_edge(line: Line) -> bool:
            edge = edges.get((line.page, line.column))
            return any(abs(line.left - known[side]) < 2.5 for known in ([edge] if edge else edges.values()))

        return {index for index, line in enumerate(lines) if at_edge(line)}
    gaps = [line.below(above) for above, line in pairwise(lines)]
    spaced = sum(gap > 1.2 * step for gap in gaps if gap) > len(lines) / 12
    return {0} | {
        index
        for index, ((above, line), gap) in enumerate(zip(pairwise(lines), gaps, strict=True), 1)
        if (
            gap > 1.2 * step
            if spaced and gap
            else not re.search(r"(?:[,&-]|\band)$", above.text) and _NAME_FIRST.match(line.text)
        )
    }


def _gathered(lines: Sequence[Line], starts: set[int]) -> _Entries:
    """Each start with the lines that go on from it. What follows a wide gap is no part of an entry."""
    entries: _Entries = []
    step = pitch(lines)
    for index, line in enumerate(lines):
        if index in starts:
            entries.append([line])
        elif entries and len(entries[-1]) < 40 and not _AFTER.match(line.text):
            above = entries[-1][-1]
            if (gap := line.below(above)) is None:
                unfinished = above is lines[index - 1] and not above.text.endswith(".")
                goes_on = line.sized_as(above) and (
                    unfinished or not starts.isdisjoint(range(index, index + 6))
                )
            else:
                goes_on = gap < 1.5 * max(step, line.size)
            if goes_on:
                entries[-1].append(line)
    return entries
