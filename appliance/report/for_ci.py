"""A run's result for a CI system: JUnit XML, and a few lines of Markdown for a pull request."""

from junitparser import Error, Failure, JUnitXml, Skipped, TestCase, TestSuite

from appliance.report import entries
from appliance.report.document import Alert, Bullets, Paragraph, visible
from appliance.report.markdown import blocks
from appliance.report.words import percent, points, points_range
from appliance.schema.run import Summary
from appliance.schema.verdict import Gate


def junit(summary: Summary) -> str:
    """A case for the run, and one for each gate. They fail just where the exit code is not 0."""
    suite, run = TestSuite(f"appliance {summary.run_id}"), TestCase(summary.mode, ", ".join(summary.sets))
    run.system_out = visible(_outcome(summary))
    if summary.status == "running":
        run.result = [Skipped(run.system_out)]
    elif summary.status != "completed" or summary.reason == "nothing_graded":
        run.result = [Error(run.system_out)]
    suite.add_testcase(run)
    for gate in summary.gates:
        case = TestCase(f"gate {gate.title}", gate.benchmark)
        case.system_out = _gate(gate)
        if gate.status != "passed":
            case.result = [(Failure if gate.status == "failed" else Skipped)(case.system_out)]
        suite.add_testcase(case)
    document = JUnitXml()
    document.add_testsuite(suite)
    document.update_statistics()
    return str(document.tostring().decode())


def markdown(summary: Summary) -> str:
    said = [*filter(None, [summary.standing]), *(f"{gate.title}: {_gate(gate)}" for gate in summary.gates)]
    lines = Bullets([*said, *summary.notices, f"Run {summary.run_id} on {', '.join(summary.sets)}."])
    return blocks(
        [
            Paragraph(Alert(_outcome(summary))),
            *(entries.table(rows) for rows in [summary.models] if rows),
            lines,
        ]
    )


def _outcome(summary: Summary) -> str:
    return summary.headline or f"The run is {summary.status.replace('_', ' ')}. {summary.error or ''}".strip()


def _gate(gate: Gate) -> str:
    if gate.delta:
        return f"{gate.status}, {points(gate.delta.estimate)} points ({points_range(gate.delta)})."
    return f"{gate.status}, {percent(gate.quality)} against a floor of {percent(gate.min_quality or 0)}."
