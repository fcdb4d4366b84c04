"""The store's side of `appliance tune`: which pairs may train, and the trial on those that were held back.

The training itself runs on the caller's machine, which is never shown a held-back pair.
"""

import re
import secrets
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Annotated

from pydantic import Field

from appliance.agents import planners, tuned_rows, withdrawal
from appliance.agents.agent import Agent
from appliance.agents.lessons import chance_of_lead, chooses_well, lessons
from appliance.agents.pair_schema import PairLog
from appliance.agents.pairs import live
from appliance.agents.tuned import Lesson, TrainingSet, Trial, Tuned
from appliance.governance import audit
from appliance.governance.grants import grant
from appliance.governance.live_bundles import LiveBundles
from appliance.governance.policy import check_use, require_role, site_policy
from appliance.ollama.client import Client
from appliance.ollama.pinning import confirm
from appliance.ollama.questions import Question, ask_once
from appliance.ollama.server import local_endpoint
from appliance.runs.plan.pins import pinned
from appliance.schema.base import digest
from appliance.schema.candidate import ModelRef, Options
from appliance.schema.errors import ApplianceError, BadInput, Refused
from appliance.schema.failure import Failed
from appliance.schema.job import Pin
from appliance.schema.person import Person
from appliance.store import run_rows
from appliance.store.store import Store

LEVEL = 0.05
_LEAST_HELD_BACK = 5
"""With fewer runs, even a lead in each of them has a chance above `LEVEL`."""
_MOST_HELD_BACK = 20
_TRIAL_PAIRS_PER_RUN = 10
_LEAST_PAIRS = 16
_MOST_PAIRS = 2000


def begin(store: Store, person: Person, model: ModelRef | None = None, dry_run: bool = False) -> TrainingSet:
    """Reserve a version, and hand out the pairs to train on. The newest third of the runs is held back."""
    with audit.refusals(store, person):
        require_role(person, "operator", "tune the planner")
    logs, taught, barred = _material(store)
    runs = list(taught)
    count = min(max(len(runs) // 3, _LEAST_HELD_BACK), _MOST_HELD_BACK)
    early, late = runs[:-count], runs[-count:]
    learning = [lesson for run in early for lesson in taught[run]][-_MOST_PAIRS:]
    if len(learning) < _LEAST_PAIRS:
        raise BadInput(_too_few(taught, barred))
    model = model or _last_planner(store)
    model = model.model_copy(update={"endpoint": model.endpoint or local_endpoint()})
    base = _pin(store, person, model, [logs[run] for run in runs])
    with tuned_rows.lock(store):
        known = tuned_rows.latest(store)
        if own := next((one for one in known if one.digest == base.digest), None):
            raise BadInput(f'"{model.name}" is a tuning itself. Pass --model {own.base.name}.')
        version = known[0].version + 1 if known else 1
        family = re.sub(r"[^a-z0-9_.-]+", "-", model.name.lower().removesuffix(":latest"))[:60].strip(".-")
        tuned = Tuned(
            version=version,
            # Installations can share an Ollama, and must not overwrite each other's models.
            name=f"planner-{family}:v{version}-{secrets.token_hex(2)}",
            base=model,
            base_digest=base.digest,
            submitter=person.name,
            created_at=datetime.now(UTC),
            pairs=len(learning),
            trained_on=tuple(early),
            held_back=tuple(late),
            bundles=tuple(
                sorted({ref for run in early for ref in (*logs[run].evalsets, *logs[run].corpora)})
            ),
        )
        if not dry_run:
            audit.record(store, person, "planner.tune", sets=tuned.bundles, version=version, runs=early)
            tuned_rows.save(store, tuned)
    held = sum(len(taught[run][:_TRIAL_PAIRS_PER_RUN]) for run in late)
    return TrainingSet(
        tuned=tuned, lessons=() if dry_run else tuple(learning), held_back_pairs=held, barred_runs=barred
    )


def trial(
    store: Store,
    person: Person,
    version: int,
    losses: Annotated[tuple[float, ...], Field(max_length=101)] = (),
) -> Tuned:
    """Test a tuned planner against the current one. If it wins, it waits for approval."""
    with audit.refusals(store, person):
        require_role(person, "operator", "test a tuned planner")
    tuned = planners.find(store, version)
    if tuned.status == "withdrawn":
        # Its data may have gone during the training, before the model was in Ollama.
        withdrawal.unwant(store, tuned)
        withdrawal.delete_copies(store)
    if tuned.status != "untested" and not (tuned.status == "pending" and planners.outdated(store, tuned)):
        raise BadInput(f"{tuned.name} is {tuned.status}, and has no trial due. See `appliance tune list`.")
    logs, taught, _ = _material(store)
    held = {run: taught[run][:_TRIAL_PAIRS_PER_RUN] for run in tuned.held_back if run in taught}
    holder = planners.current(store, tuned.base_digest)
    new, old = (
        _pin(store, person, tuned.base.model_copy(update={"name": name}), [logs[run] for run in held])
        for name in (tuned.name, holder.name if holder else tuned.base.name)
    )
    for pin, known in ((new, tuned.digest), (old, holder.digest if holder else tuned.base_digest)):
        if known not in (None, pin.digest):
            raise BadInput(f'"{pin.name}" has changed since it was recorded. Put it back, or tune again.')
    after, before = (_right_choices(store, pin, list(held.values()), version) for pin in (new, old))
    others = (one for one in tuned_rows.latest(store) if one.trial and one.version != version)
    found = Trial(
        against=old.name,
        against_digest=old.digest,
        runs=len(held),
        pairs=sum(map(len, held.values())),
        right=sum(after),
        right_before=sum(before),
        p_value=chance_of_lead([ours - theirs for ours, theirs in zip(after, before, strict=True)]),
        earlier_trials=sum(not held.keys().isdisjoint(one.held_back) for one in others),
    )
    status = "pending" if found.p_value <= LEVEL else "lost"
    tested = tuned.model_copy(
        update={"digest": new.digest, "losses": tuned.losses or losses, "trial": found, "status": status}
    )
    with tuned_rows.lock(store):
        if planners.find(store, version) != tuned:
            raise BadInput(f"{tuned.name} was decided or tested meanwhile. See `appliance tune list`.")
        facts = {"version": version, "digest": new.digest, "status": status, "trial": found}
        audit.record(store, person, "planner.test", sets=tuned.bundles, **facts)
        tuned_rows.save(store, tested)
    return tested


def _material(store: Store) -> tuple[dict[str, PairLog], dict[str, list[Lesson]], int]:
    """By run, the oldest first: its pairs, and the lessons that no earlier run has. Then the runs barred."""
    now, policy = datetime.now(UTC), site_policy(store)
    usable, seen, barred = LiveBundles(store, now), set[str](), 0
    logs, taught = {}, {}
    for log in live(store, usable):
        try:
            for manifest in filter(None, map(usable.get, log.evalsets)):
                check_use(policy, manifest, "training", now)
        except Refused:
            barred += 1
            continue
        # By the question and not its answer, so that nothing which is held back was also trained on.
        fresh = {digest([one.messages, sorted((one.better, one.worse))]): one for one in lessons(log)}
        if unseen := [lesson for key, lesson in fresh.items() if key not in seen]:
            logs[log.run_id], taught[log.run_id] = log, unseen
            seen |= fresh.keys()
    return logs, taught, barred


def _last_planner(store: Store) -> ModelRef:
    for run in run_rows.latest(store, limit=200):
        if "planner" in run.plan.agents:
            model = run.plan.spec.agents.thinking or run.plan.spec.model
            return model.model_copy(update={"endpoint": run.plan.agents["planner"].model.endpoint})
    raise BadInput("No recent run had planner: agent, so there is no model to tune. Name one with --model.")


def _too_few(taught: Mapping[str, Sequence[Lesson]], barred: int) -> str:
    message = (
        f"Tuning needs {_LEAST_PAIRS} pairs to train on, and {_LEAST_HELD_BACK} more runs with pairs to hold "
        f"back. There are {sum(map(len, taught.values()))} pairs, from {len(taught)} runs. "
        "Run more searches in mode: v2, with other sets, models or search.seed."
    )
    if barred:
        message += (
            f" Another {barred} ran on sets that may not be used for training. "
            "A data steward allows that at import, with --purpose training."
        )
    return message


def _pin(store: Store, person: Person, model: ModelRef, logs: Sequence[PairLog]) -> Pin:
    """Pairs quote prompts, so they go only where the sets' items could."""
    policy, usable = site_policy(store), LiveBundles(store, datetime.now(UTC))
    bundles = (usable.get(ref) for log in logs for ref in (*log.evalsets, *log.corpora))
    guarded = person.remote or not all(manifest and manifest.public for manifest in bundles)
    with audit.refusals(store, person):
        if guarded and not policy.allows_endpoint(model.endpoint or ""):
            raise Refused(
                "allowed_endpoints",
                f"the site policy does not list {model.endpoint}. Use an endpoint that it lists, "
                "or have an admin add this one with `appliance policy set FILE`.",
            )
        return pinned(model, (), policy.pools, grant(store), [])


def _right_choices(store: Store, model: Pin, runs: Sequence[Sequence[Lesson]], version: int) -> list[int]:
    def ask(question: Question) -> str | None:
        greedy = ModelRef(name=model.name, decoding=Options(temperature=0))
        with Client(model.endpoints[0], grant=grant(store, [model.name])) as client:
            confirm(client, model)
            return ask_once(client, greedy, model, question, seed=0)

    planner = Agent("planner", model.name, ask, sum(map(len, runs)))
    try:
        return [sum(chooses_well(planner, lesson) for lesson in run) for run in runs]
    except Failed as error:
        raise ApplianceError(
            f'The trial stopped at "{model.name}": {error.failure.advice}. '
            f"The training is kept: go on with `appliance tune test {version}`."
        ) from None
