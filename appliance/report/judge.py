"""Which model judged, and how far it can be trusted."""

from appliance.report.document import Block, Code, Facts, Paragraph, Section
from appliance.report.words import percent, percent_range, points
from appliance.schema.judge_check import JudgeCheck
from appliance.schema.results import JudgeUse, Results


def facts(check: JudgeCheck) -> list[tuple[str, str]]:
    found = [
        (
            "Agreement",
            f"{percent(check.agreement)} ({percent_range(check.interval)}) on {check.items:,} {check.kind}",
        ),
        ("Kappa", "-" if check.kappa is None else f"{check.kappa:.2f}"),
    ]
    if check.consistent is not None and check.position_bias is not None:
        found.append(("Consistency", f"the same pick in both orders on {percent(check.consistent)}"))
        found.append(("Position", f"{points(check.position_bias)} points towards the first reply"))
    if check.length_bias is not None:
        found.append(("Length", f"{points(check.length_bias)} points towards longer replies"))
    return found


def line(judge: JudgeUse) -> str:
    if not (check := judge.check):
        return f"{judge.name}, never checked. See `appliance judge check`"
    return f"{judge.name}, whose latest check agreed with {percent(check.agreement)} of the known grades"


def section(results: Results) -> Section:
    if not (judge := results.judge):
        return Section("The judge", [])
    lead = f"The judge was {judge.name}. "
    blocks: list[Block] = [
        Paragraph(lead + "It has no check against known grades: run appliance judge check.")
    ]
    if check := judge.check:
        blocks = [
            Paragraph(lead + "Its latest check:"),
            Facts([("Date", Code(f"{check.checked_at:%Y-%m-%d}")), *facts(check)]),
        ]
    return Section("The judge", blocks)
