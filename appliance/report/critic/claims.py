"""What a sentence claims of the comparison, held against the verdict and its intervals."""

import re
from collections.abc import Iterator

from appliance.report.sentence import judged_gates
from appliance.report.words import metric_name, points_range
from appliance.schema.results import Results
from appliance.schema.verdict import Interval

BASELINE = r"\b(?:baseline|original|current|existing)\b"
RIVAL = r"\b(?:finalist|change|winner|challenger|candidate|new (?:\w+))\b"

_SENTENCE_END = re.compile(r"(?<=[.?!])(?<!\bal\.)(?<!\bvs\.)(?<!e\.g\.)(?<!i\.e\.) (?!\[)")


def sentences(text: str) -> list[str]:
    return _SENTENCE_END.split(text)


def _any(words: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{words})\b", re.I)


_UP = (
    r"improv\w+|better|best|outperform\w*|outscor\w+|beat(?:s|en)?|superior|surpass\w*|exceed\w*|boost\w*"
    r"|enhanc\w+"
    r"|rais(?:e[sd]|ing)|ris(?:es|en|ing)|rose|increas\w+|higher|ahead|gain(?:s|ed| of| in)"
    r"|(?:clear|real|large) gain"
    r"|stronger|wins|upgrade|more (?:accurate|effective|reliable)"
    r"|significant\w*(?= *(?:$|differen|result|gain))"
)
_DOWN = (
    r"worse\w*|underperform\w*|inferior|degrad\w+|regress\w+|lower(?:s|ed)?(?! (?:bound|end))|decreas\w+"
    r"|declin\w+"
    r"|drops|fell|falls|hurts?|harm(?:s|ed)|behind|weaker|less (?:accurate|effective|reliable)"
)
_DIRECTION = re.compile(rf"\b(?:(?P<up>{_UP})|{_DOWN})\b", re.I)
_BREAK = re.compile(
    r"[;:]|,? \b(?:but|while|whereas|although|though|yet|because|so|therefore)\b|, (?:and|which|with)\b", re.I
)
_NEGATION = re.compile(
    r"\b(?:no|not|never|neither|none|nothing|without|cannot|hardly|fail(?:s|ed)? to|lacks?)\b|n['’]t\b"
    r"|\bblocks (?:a|the) $",
    re.I,
)
_NO_NEGATION = _any(
    r"must-not-fail|not only|not just|(?:no|without(?: a)?) (?:doubt|question)"
    r"|no wonder|(?:cannot|can't) be denied"
)
_HEDGE = _any(r"may|might|could|whether|if|unless|possibl[ey]|perhaps|unclear|uncertain|any gain|would need")
_EVIDENCE = _any(
    r"prove[dn]?|proof|shown?|evidence|establish\w*|confirm\w*"
    r"|significant\w*|clear\w*|conclu\w+"
    r"|detect\w*|say|tell"
)
_QUALITY = _any(r"quality|accura\w+|F1|match|pass|correct\w*")
_SLICE = _any(r"class|segment")
_COST = _any(r"tokens?|costs?|latency|seconds|time|requests?|errors?|temperature|margin")
_SAME = _any(
    r"no (?:real )?(?:difference|effect)|equivalent|equally|identical|the same (?:quality|accuracy)"
    r"|as good as"
)
_ADOPT = _any(
    r"switch(?:ing)?|adopt\w*|deploy\w*|roll(?:ed)? out|replace the baseline"
    r"|recommend\w* the (?:change|finalist)"
)
_KEEP = _any(
    r"(?:keep(?:ing)?|retain\w*|stay(?:ing)? with|stick with) the (?:baseline|current|original)"
    r"|verdict is (?:to )?keep"
)
_ABSOLUTE = _any(
    r"always|perfect\w*|flawless\w*|guarantee\w*|state.of.the.art"
    r"|(?:all|every) (?:\w+ )?(?:tasks?|data ?sets?|domains?)"
)
_THRIFT = re.compile(r"\b(?:cheaper|fewer tokens|(?P<time>faster|quicker))\b", re.I)
_GATES = re.compile(
    r"\b(?:gates? (?:\w+ ){0,3}?(?:(?P<passed>pass\w*)|fail\w*)|(?P<also>pass\w*) (?:\w+ ){0,2}gates?)\b",
    re.I,
)


def overclaims(sentence: str, results: Results) -> Iterator[str]:
    """A hedged clause claims nothing. A negated one claims the opposite."""
    verdict = f"the verdict is {results.verdict}" if results.verdict else "the run has no verdict"
    for metric in {metric_name(part.metric) for part in results.exam.parts}:
        sentence = re.sub(rf"\b{re.escape(metric)}\b", "quality", sentence)
    for clause in _BREAK.split(_NO_NEGATION.sub("", re.sub(r"\([^()]*\)", "", sentence))):
        for check in (_direction, _advice, _others):
            for match, cause in check(clause.strip(" .!"), results):
                if not _HEDGE.search(match.string[: match.start()]):
                    said = f'"{match[0]}"' + " is denied" * _negated(match)
                    yield f"{said}, but {cause or verdict}"


_Found = Iterator[tuple[re.Match[str], str]]


def _negated(match: re.Match[str]) -> bool:
    after = re.match(
        r"(?: \w+){0,3} (?:is|was|are|were|has|remains) (?:not|un(?:proven|confirmed))\b",
        match.string[match.end() :],
    )
    return (len(_NEGATION.findall(match.string[: match.start()])) + bool(after)) % 2 == 1


def _direction(clause: str, results: Results) -> _Found:
    compared = results.comparison
    for match in _DIRECTION.finditer(clause):
        near = " ".join([*clause[: match.start()].split()[-3:], *clause[match.end() :].split()[:3]])
        if _COST.search(near) and not _QUALITY.search(near):
            continue
        if compared and compared.losses and not match["up"] and _SLICE.search(clause):
            continue
        up = bool(match["up"]) != _about_the_baseline(match)
        on_quality, on_score = bool(_QUALITY.search(clause)), "weighted score" in clause
        if compared is None:
            # With nothing confirmed, all that can be said is that the baseline won the search.
            if not _negated(match) and (up or results.verdict != "keep"):
                yield match, ""
            continue
        delta = compared.quality_delta if on_quality and not on_score else compared.delta
        gained = delta.low > 0 if on_quality or on_score else compared.verdict == "switch"
        shown = gained if up else delta.high < 0
        if not _negated(match):
            wrong = not shown
        else:
            wrong = shown or not (
                _EVIDENCE.search(clause) or _rules_out(delta, up, results.exam.scorer.margin)
            )
        if wrong:
            yield (
                match,
                f"the verdict is {compared.verdict}, with {points_range(delta)} points",
            )


def _about_the_baseline(match: re.Match[str]) -> bool:
    """Whether the baseline is what does better or worse, which turns the claim round."""
    before, after = match.string[: match.start()], match.string[match.end() :]
    subject = re.search(
        f"(?P<baseline>{BASELINE})|{RIVAL}",
        re.sub(r"(?i)\b(?:than|over|to|with|against|from) the \w+", "", before),
        re.I,
    )
    passive = bool(re.search(r"\b(?:is|was|been) (?:\w+ )?$", before)) and bool(
        re.match(r" (?:by|on|upon)\b", after)
    )
    return bool(subject and subject["baseline"]) != (
        passive and bool(subject) and not _QUALITY.search(before)
    )


def _rules_out(delta: Interval, up: bool, margin: float) -> bool:
    return delta.high <= margin if up else delta.low >= -margin


def _advice(clause: str, results: Results) -> _Found:
    switch = results.verdict == "switch"
    yield from ((match, "") for match in _ADOPT.finditer(clause) if _negated(match) == switch)
    yield from ((match, "") for match in _KEEP.finditer(clause) if _negated(match) != switch)
    for match in re.finditer(r"\b(?P<open>in)?conclusive\w*", clause, re.I):
        if (bool(match["open"]) != _negated(match)) != (
            results.verdict == "inconclusive"
        ) and results.verdict:
            yield match, ""


def _others(clause: str, results: Results) -> _Found:
    yield from (
        (m, "one run on a sample cannot show that") for m in _ABSOLUTE.finditer(clause) if not _negated(m)
    )
    delta, margin = results.comparison and results.comparison.quality_delta, results.exam.scorer.margin
    level = delta and _rules_out(delta, True, margin) and _rules_out(delta, False, margin)
    for match in _SAME.finditer(clause):
        if not (level or _negated(match) or (_EVIDENCE.search(clause) and results.verdict != "switch")):
            yield match, "the interval does not show that the two are level"
    for match in _THRIFT.finditer(clause):
        measure = "seconds_per_item" if match["time"] else "tokens_per_item"
        theirs, ours = getattr(results.baseline, measure), getattr(results.best, measure, None)
        if None in (ours, theirs) or ((ours < theirs) != _about_the_baseline(match)) == _negated(match):
            yield match, f"the {measure.replace('_', ' ')} do not show it"
    statuses = [gate.status for gate in judged_gates(results)]
    for match in _GATES.finditer(clause):
        passed = bool(match["passed"] or match["also"]) != (
            _negated(match) or bool(_NEGATION.search(match[0]))
        )
        fine = set(statuses) == {"passed"} or ("passed" in statuses and " on " in match[0])
        if not (fine if passed else set(statuses) - {"passed"}):
            yield match, f"the gates are: {', '.join(statuses) or 'none'}"
