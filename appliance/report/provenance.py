"""What qualifies a result, and the audit footer."""

from datetime import UTC, datetime

from appliance.report.document import Block, Bullets, Code, Facts, Paragraph, Section, Table
from appliance.report.replication import SAME_ITEMS
from appliance.report.words import counted, joined, points
from appliance.schema.results import DatasetUse, Results
from appliance.schema.verdict import Comparison

DISCLOSURE = (
    "AI-assisted: software ran this evaluation and wrote this report, and models produced the answers that "
    "it scores. A model may also have proposed changes or judged answers. Have a person read it before "
    "acting on it."
)


def cautions(results: Results) -> list[str]:
    """What a reader who stops at the headline must still know."""
    found = []
    if results.approval and results.approval.self_approved:
        found.append(f"Self-approved: {results.approval.approver} both submitted and approved this run.")
    if results.judge and results.judge.judges_itself:
        found.append(f"{results.judge.name} judges its own replies, and a model tends to favour those.")
    if results.replication:
        found.append(SAME_ITEMS)
    elif results.comparison and (exposed := [use.name for use in results.datasets if use.exposed_blocks]):
        found.append(
            f"Earlier runs had read items of {joined(exposed)} that this verdict rests on. "
            "If their results shaped this run, the interval is optimistic."
        )
    card = results.best or results.baseline
    if (failed := sum(card.errors.values())) > card.items / 10:
        found.append(f"{failed:,} of {counted(card.items, 'item')} got no gradable answer. See Errors.")
    if results.best and (failed := sum(results.baseline.errors.values())) > results.baseline.items / 10:
        items = counted(results.baseline.items, "item")
        found.append(f"The baseline gave no gradable answer on {failed:,} of {items}. See Errors.")
    return found


def notes(results: Results) -> Section:
    cache = f"Stored tallies made {results.cache_hits:,} more unnecessary" if results.cache_hits else None
    lines = [f"The run sent {counted(results.requests, 'request')}. {cache or 'There were no cache hits'}."]
    lines += [_exposure(use) for use in results.datasets if use.kind == "evalset"]
    lines += (
        [_tries(results, results.comparison)]
        if results.comparison and results.exam.rules.try_exponent
        else []
    )
    return Section("Notes", [Bullets([*results.notices, *lines])])


def footer(results: Results) -> Section:
    seconds = round((results.finished_at - results.started_at).total_seconds())
    facts = [
        ("Run", Code(results.run_id)),
        ("Mode", f"{results.mode}, with seeds {', '.join(map(str, results.exam.seeds))}"),
        ("Submitted by", results.submitter),
        ("Time", f"{_moment(results.started_at)} to {_moment(results.finished_at)} ({seconds:,} s)"),
        ("Appliance", results.appliance_version),
        ("Approval", _approval(results)),
        ("Patch digest", Code(results.patch_digest) if results.patch_digest else "no patch"),
    ]
    datasets = [
        [use.name, use.version, f"{use.classification} {use.kind}", f"{use.rows:,}", Code(use.content_digest)]
        for use in results.datasets
    ]
    models = [
        [use.name, use.ollama_version, Code(", ".join(use.endpoints)), Code(use.digest)]
        for use in results.models
    ]
    blocks: list[Block] = [
        Facts(facts),
        Table(["Dataset", "Version", "Kind", ">Rows", "Content digest"], datasets),
        Table(["Model", "Ollama", "Endpoints", "Digest"], models),
        Paragraph(DISCLOSURE),
    ]
    return Section("Audit", blocks)


def _exposure(use: DatasetUse) -> str:
    lead = f"Earlier exposure of {use.name}"
    if not use.earlier_runs:
        return f"{lead}: none. No earlier run had read any of its items, under any name or version."
    lead += f": {counted(use.earlier_runs, 'run')} had read items of it"
    if not use.exposed_blocks:
        return f"{lead}, but none of those behind this result."
    exposed = f"{use.exposed_items:,} of the items" if use.exposed_items else "some of the items"
    return (
        f"{lead}, including {exposed} behind this result. "
        f"None had been read by more than {counted(use.most_reads, 'run')}."
    )


def _tries(results: Results, comparison: Comparison) -> str:
    if not (later := comparison.later_try):
        return "This is the first try on these items. Each further comparison on them needs a clearer gain."
    rivals = f", with {results.exam.rivals} rivals" * (results.exam.rivals > 1)
    return (
        f"This is try {later.number:,} on these items{rivals}, so a switch needs the "
        f"{100 * later.level:.4g}% interval to lie above 0. It starts at {points(later.low)} points."
    ) + " On a set of fresh items, it would be the first try, and the 95% interval would decide." * (
        not rivals
    )


def _approval(results: Results) -> str:
    if not (approval := results.approval):
        return "none was needed"
    how = "self-approved" if approval.self_approved else "approved"
    reason = f": {approval.reason}" if approval.reason else ""
    return f"{approval.id}, {how} by {approval.approver} at {_moment(approval.approved_at)}{reason}"


def _moment(moment: datetime) -> str:
    return moment.astimezone(UTC).strftime("%Y-%m-%d %H:%M:%S UTC")
