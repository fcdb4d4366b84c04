"""From what a mode found to the run's `Results`."""

from collections.abc import Mapping
from datetime import UTC, datetime

from appliance import __version__
from appliance.runs.execute.journal import Journal
from appliance.runs.execute.measuring import Measurer
from appliance.runs.execute.modes import Measured
from appliance.runs.plan.exposure import exposure
from appliance.runs.plan.sent_settings import settings_of
from appliance.runs.publish.diffs import prompt_diff, with_diffs
from appliance.runs.publish.entries import reported, rows
from appliance.runs.publish.remarks import applied_changes, incidents, slowness, summed
from appliance.schema.approval import Approval
from appliance.schema.candidate import Candidate
from appliance.schema.manifest import Manifest
from appliance.schema.plan import Plan
from appliance.schema.results import ApprovalUse, DatasetUse, JudgeUse, ModelUse, Results, Scorecard
from appliance.schema.run import Run
from appliance.schema.tally import Readings
from appliance.schema.verdict import Comparison, Loss
from appliance.search.scorecard import scorecard
from appliance.store import judge_rows
from appliance.store.store import Store


def results_of(
    store: Store, run: Run, finding: Measured, measurer: Measurer, journal: Journal, approval: Approval | None
) -> Results:
    plan, outcome = run.plan, finding.outcome

    def card(candidate: Candidate, readings: Readings) -> Scorecard:
        own = all(stored.run_id == run.id for _, _, stored in measurer.sources(candidate, readings))
        return scorecard(
            plan.exam, plan.evalsets, candidate, reported(plan.exam, finding, readings), timed=own
        )

    arms = dict([(plan.baseline, finding.baseline), *filter(None, [finding.best])])
    sums = {candidate: summed(readings) for candidate, readings in arms.items()}
    baseline, best = card(plan.baseline, finding.baseline), finding.best and card(*finding.best)
    remarks = list(
        incidents(
            {one: summed(readings) for one, readings in finding.rivals.items() if not plan.space} | sums
        )
    )
    changes: tuple[str, ...] = ()
    if finding.best and best:
        changes = applied_changes(plan.baseline, best.candidate, sums[best.candidate])
        timed = None not in (baseline.seconds_per_item, best.seconds_per_item)
        remarks += slowness(
            finding.baseline,
            finding.best[1],
            "change" if plan.change else "finalist" if plan.space else "strongest rival",
            timed,
        )
    if finding.exam.stopped_at and not plan.original:
        remarks.append(
            "The comparison stopped early, since its verdict was sure. Its interval is the wider for that. "
            "With stop_early: false, a spec compares every item."
        )
    for remark in remarks:
        journal.notice(remark)
    return Results(
        run_id=run.id,
        mode=plan.spec.mode,
        submitter=run.submitter,
        started_at=run.created_at,
        finished_at=datetime.now(UTC),
        appliance_version=__version__,
        exam=finding.exam,
        scored_on=finding.scored_on,
        baseline=baseline,
        best=best,
        table=rows(store, plan, finding, measurer),
        judge=_judge_use(store, plan),
        changes=changes,
        prompt_diff=prompt_diff(store, plan, plan.baseline, best.candidate) if best else "",
        runner_up=finding.runner_up,
        verdict=outcome.verdict,
        comparison=outcome.comparison and _named(outcome.comparison, plan.evalsets),
        gates=outcome.gates,
        nothing_graded=outcome.nothing_graded,
        open_rivals=finding.open_rivals,
        tree=finding.tree and with_diffs(store, plan, finding.tree),
        replication=finding.replication,
        requests=journal.requests,
        cache_hits=measurer.cache_hits,
        datasets=tuple(_dataset_use(store, run, finding, manifest) for manifest in plan.bundles),
        models=tuple(
            ModelUse(**pin.model_dump(include=set(ModelUse.model_fields))) for pin in plan.pins.values()
        ),
        approval=_approval_use(run, approval) if approval else None,
        patch_digest=plan.patch.digest if plan.patch else None,
        settings=settings_of(plan, sums),
        notices=tuple(journal.notices),
    )


def _named(comparison: Comparison, manifests: Mapping[str, Manifest]) -> Comparison:
    def named(loss: Loss) -> Loss:
        manifest = manifests[loss.benchmark]
        names = manifest.classes if loss.kind == "class" else manifest.segments
        return loss.model_copy(update={"name": names[loss.index]})

    return comparison.model_copy(update={"losses": tuple(map(named, comparison.losses))})


def _judge_use(store: Store, plan: Plan) -> JudgeUse | None:
    if not plan.judge:
        return None
    digest = plan.pins[plan.judge.uri].digest
    own = any(plan.pins[one.model.uri].digest == digest for one in plan.entrants)
    return JudgeUse(name=plan.judge.name, judges_itself=own, check=judge_rows.latest(store, digest))


def _dataset_use(store: Store, run: Run, finding: Measured, manifest: Manifest) -> DatasetUse:
    blocks = {
        c.block for c in reported(run.plan.exam, finding, finding.baseline) if c.benchmark == manifest.name
    }
    return DatasetUse(
        name=manifest.name,
        version=manifest.version,
        kind=manifest.kind,
        classification=manifest.data_classification,
        content_digest=manifest.content_digest,
        rows=manifest.rows,
        groups=manifest.groups,
        prompt=manifest.prompt,
        max_tokens=manifest.max_tokens,
        method=manifest.description if manifest.harness else "",
        **exposure(store, run.id, manifest, blocks)._asdict(),
    )


def _approval_use(run: Run, approval: Approval) -> ApprovalUse:
    return ApprovalUse.model_validate(
        {
            "id": approval.id,
            "approver": approval.decided_by,
            "approved_at": approval.decided_at,
            "reason": approval.reason,
            "self_approved": approval.decided_by == run.submitter,
        }
    )
