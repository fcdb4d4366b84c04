"""The search's way to the world, for a real run."""

from functools import partial
from secrets import token_hex

from appliance.dispatch.placement import Work
from appliance.evalsets import keys
from appliance.governance import learnt
from appliance.governance.grants import GRANT_SECONDS, grant
from appliance.registry import indexes
from appliance.runs.execute.asking import Asker
from appliance.runs.execute.jobs import Series, granted
from appliance.runs.execute.journal import Journal
from appliance.runs.execute.measuring import Measurer
from appliance.runs.execute.mistakes import mistakes, secrets_of
from appliance.runs.plan.budget import reflection_requests
from appliance.schema.base import digest
from appliance.schema.candidate import Candidate, Prompt
from appliance.schema.failure import Failed, Failure
from appliance.schema.job import Job, Rewrite
from appliance.schema.manifest import Manifest
from appliance.schema.plan import ROWS_PER_REWRITE, Plan
from appliance.schema.run import Run
from appliance.schema.tree import Stage
from appliance.store import read_rows
from appliance.store.objects import rewrite_key
from appliance.store.store import Store
from appliance.worker.rewriter import request, rewritten

_GENERIC = "Answer the user's message correctly, and end with the final answer."
_FAILED = "A rewrite failed ({}), so a rule edits the prompt instead."
_MOST_BYTES = 2**20


class RunLab:
    def __init__(self, store: Store, run: Run, measurer: Measurer, journal: Journal) -> None:
        self._store, self._run, self._plan = store, run, run.plan
        self._measurer, self._journal, self._asker = measurer, journal, Asker(store, run, journal)
        self.measure = measurer.measure
        self.seconds_left = journal.seconds_left

    def enter(self, stage: Stage, nodes: int) -> None:
        self._journal.enter(stage)

    def rewrite(self, candidate: Candidate, attempt: int) -> Prompt | None:
        store, plan = self._store, self._plan
        assert plan.space
        if (entry := plan.space.rewriter) is None:
            return None
        part, stored = _to_rewrite(plan, candidate)
        text, secrets = learnt.opened(store, stored or _GENERIC), secrets_of(store, plan)
        findings = mistakes(store, plan, self._measurer.met[candidate])
        if source := (plan.evalsets | plan.corpora).get(plan.space.learn_from or ""):
            series = Series(plan, self._run.id, candidate, plan.main_set.name, plan.exam.seeds[0], False)
            wanted = Rewrite(
                entry=entry,
                model=plan.pins[entry.uri],
                text=text,
                findings=findings,
                attempt=attempt,
                seed=self._asker.seed(attempt),
                source=source.name,
                usable=self._showing(source, attempt),
                rows=ROWS_PER_REWRITE,
                key=token_hex(32),
            )
            asked = [series.key, source.identity, wanted.model_dump(exclude={"entry", "model", "key"})]
            reflect = partial(self._reflected, series, source, wanted)
            new = self._asker.kept(entry, asked, reflect, _FAILED, secrets)
        else:
            reply = self._asker.answer(entry, request(text, attempt, findings), _FAILED, secrets)
            new = rewritten(text, reply) or ""
        return candidate.prompt.model_copy(update={part: learnt.sealed(store, secrets, new)}) if new else None

    def _showing(self, source: Manifest, attempt: int) -> int:
        """How many rows may be shown. Later comparisons of new wording leave out a set's shown blocks."""
        if not (part := next((one for one in self._plan.exam.parts if one.id == source.name), None)):
            return source.rows
        usable = min(sum(map(part.blocks.rows, part.open_blocks)), (attempt + 1) * ROWS_PER_REWRITE)
        blocks = sorted(set(indexes.blocks_by_row(source)[:usable].tolist()))
        read_rows.note(self._store, self._run.id, source, blocks, shown=True)
        return usable

    def _reflected(self, series: Series, source: Manifest, wanted: Rewrite) -> str:
        store, plan = self._store, self._plan

        def mint(endpoint: str, allowance: int | None) -> Job:
            job = series.job(store, (), endpoint, allowance)
            models = (pin.name for pin in (job.model, job.embedder, job.judge, wanted.model) if pin)
            update = {
                "rewrite": wanted,
                "grant": grant(store, models),
                "corpora": job.corpora | {source.name: granted(store, source)},
                "unseen": tuple(granted(store, plan.evalsets[name]) for name in sorted(plan.evalsets)),
                "uploads": {"rewrite": store.objects.write_grant(rewrite_key(source, job.id), GRANT_SECONDS)},
            }
            return job.model_copy(update=update)

        model = (series.candidate.model.name, series.decoding.num_ctx or 0)
        work = Work(
            (digest(series.candidate), source.name), model, series.endpoints, reflection_requests(plan), mint
        )
        place = rewrite_key(source, self._measurer.errand(work).id)
        content = store.objects.get(place, _MOST_BYTES)
        store.objects.remove(place)
        try:
            return keys.decrypt(bytes.fromhex(wanted.key), content or b"").decode()
        except (keys.Unreadable, ValueError):
            raise Failed(Failure.BAD_RESULT) from None


def _to_rewrite(plan: Plan, candidate: Candidate) -> tuple[str, str]:
    """The part of the prompt, and its text."""
    prompt = candidate.prompt
    tasks = {prompt.task or manifest.prompt.system for manifest in plan.evalsets.values()}
    if candidate.model.system is None and prompt.system is not None:
        return "system", prompt.system
    if candidate.model.system is None and len(tasks) == 1:
        return "task", min(tasks)
    # Bundles with different instructions have no one text to rewrite, so they share an addition.
    return "instruction", prompt.instruction
