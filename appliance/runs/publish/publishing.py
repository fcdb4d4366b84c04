"""Writing a finished run's files, and sealing them."""

import json
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from appliance.evalsets import catalog
from appliance.governance.evidence import seal, sealed_results
from appliance.governance.recompute import disagreements
from appliance.report.render import write_report
from appliance.runs.execute.hooks import running
from appliance.runs.execute.journal import Journal
from appliance.runs.execute.measuring import Measurer
from appliance.runs.execute.modes import Measured
from appliance.runs.publish.entries import arms_of
from appliance.runs.publish.environment import env_lock
from appliance.runs.publish.samples import Sources, samples
from appliance.runs.publish.winner import winner_spec, winning
from appliance.schema import tally_file
from appliance.schema.approval import Approval
from appliance.schema.errors import ApplianceError
from appliance.schema.results import Results
from appliance.schema.review import Objection, Review
from appliance.schema.run import Run
from appliance.store import run_files, tally_rows, wrong_rows
from appliance.store.objects import item_prefixes
from appliance.store.run_files import PER_SAMPLE
from appliance.store.store import Store
from appliance.system.files import replacing, write_whole


def publish(
    store: Store,
    run: Run,
    results: Results,
    finding: Measured,
    measurer: Measurer,
    journal: Journal,
    approval: Approval | None,
) -> Results:
    """The results as they were sealed."""
    plan, folder = run.plan, store.run_folder(run.id)
    # Rivals that answered in the baseline's jobs are inside its tallies, as their worker signed them.
    arms = {
        arm: pair for arm, pair in arms_of(plan, finding).items() if arm == "baseline" or not plan.together
    }
    sources: Sources = defaultdict(set)
    wrong = []
    for arm, (candidate, readings) in arms.items():
        for benchmark, block, stored in measurer.sources(candidate, readings):
            sources[arm, benchmark, stored.job_id].add(block)
            if stored.tally.sums[0] < stored.tally.items:
                wrong.append((arm, benchmark, stored.job_id, block))
    wrong_rows.keep(store, run.id, wrong_rows.Wrong(blocks=wrong))

    tallies = {arm: readings for arm, (_, readings) in arms.items()}
    faults = disagreements(results, tallies)
    review = Review(objections=tuple(Objection(check="number", where="Scores", problem=f) for f in faults))
    for feature in running():
        review = feature.reviewed(store, run, journal, results, review)
    results = results.model_copy(update={"review": review, "requests": journal.requests})
    document = write_report(results, folder)
    results = results.model_copy(update={"cautions": tuple(document.cautions)})
    journal.log(f"Done: {results.requests:,} requests sent, and {results.cache_hits:,} saved by the cache.")

    write_whole(folder / "metrics.json", results.model_dump_json(indent=2) + "\n")
    write_whole(folder / "env.lock", env_lock(plan))
    write_whole(folder / "run_spec.yaml", plan.spec_text)
    approvals = [approval.model_dump(mode="json", exclude={"spec", "patch", "scorers"})] if approval else []
    write_whole(folder / "approvals.json", json.dumps(approvals, indent=2) + "\n")
    if plan.patch:
        write_whole(folder / "patch.diff", plan.patch.text)
    if results.winner:
        write_whole(folder / "winner.yaml", winner_spec(plan, winning(results)))
    _write_lines(folder / "tallies.jsonl", tally_file.dump(tallies))
    signed = tally_rows.attestations(store, {job_id for _, _, job_id in sources})
    _write_lines(folder / "jobs.jsonl", (f"{line}\n".encode() for line in signed))
    _publish_rows(store, run, sources)
    seal(store, run.id)
    _copy_out(store, run)
    return results


def published(store: Store, run: Run) -> Results:
    """The results of a run that stopped after its folder was sealed. The folder stays as it is."""
    results = sealed_results(store, run.id)
    if results.started_at != run.created_at:
        raise ApplianceError(
            f"The folder of {run.id} holds another run, which is sealed. Run the spec again."
        )
    _copy_out(store, run)
    return results


def _copy_out(store: Store, run: Run) -> None:
    run_files.copy_out(store, run.id, set(run_files.names(store, run.id)) - {PER_SAMPLE})


def _publish_rows(store: Store, run: Run, sources: Sources) -> None:
    path = store.run_folder(run.id) / PER_SAMPLE
    # A withdrawal writes its tombstone first, so it is either seen here or finds this file afterwards.
    with run_files.rows_lock(store):
        if not run.plan.together and any(
            one.allowed_outputs.per_sample for one in run.plan.evalsets.values()
        ):
            _write_lines(path, samples(store, run.plan, sources))
            if not path.stat().st_size:
                path.unlink()
            run_files.copy_out(store, run.id, [PER_SAMPLE])
    for manifest in run.plan.bundles:
        # Jobs that were under way at a withdrawal have uploaded their files since.
        if catalog.tombstone(store.bundles, manifest):
            for prefix in item_prefixes(manifest):
                store.objects.delete(prefix)


def _write_lines(path: Path, lines: Iterable[bytes]) -> None:
    with replacing(path) as file:
        file.writelines(lines)
