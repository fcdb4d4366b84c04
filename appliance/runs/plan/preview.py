"""What `--dry-run` shows."""

from typing import Literal

from appliance.evalsets import names
from appliance.governance import learnt
from appliance.governance.policy import approval_reasons, site_policy
from appliance.runs.plan.budget import workers_for
from appliance.runs.plan.sent_settings import reloads, settings_of
from appliance.schema.base import Frozen
from appliance.schema.candidate import Candidate
from appliance.schema.plan import AgentSettings, Plan
from appliance.schema.sent import Sent, Setting
from appliance.schema.spec import Mode
from appliance.schema.tree import AgentName
from appliance.search.changes import differences
from appliance.store.store import Store

_SHOWN = 70
"""Characters of a text. The JSON has all of it."""


class BenchmarkPreview(Frozen):
    id: str
    version: str
    metric: str
    weight: float
    gated: bool
    items: int
    held_out: int


class Preview(Frozen):
    dry_run: Literal[True] = True
    mode: Mode
    baseline: Candidate
    changes: tuple[str, ...]
    expanders: tuple[str, ...]
    agents: dict[AgentName, AgentSettings] = {}
    benchmarks: tuple[BenchmarkPreview, ...]
    models: dict[str, str]
    settings: tuple[Sent, ...]
    workers: int
    requests: int
    """With nothing cached or retried. An upper bound for a search, and where there is retrieval."""
    needs_approval: tuple[str, ...]
    notices: tuple[str, ...]

    def text(self) -> str:
        rows = [("Mode", self.mode), *(("Model", f"{uri} ({d[:12]})") for uri, d in self.models.items())]
        for b in self.benchmarks:
            details = [f"{b.items:,} items", *([f"{b.held_out:,} of them held out"] if b.held_out else [])]
            details += [b.metric, f"weight {b.weight:g}", *(["a gate"] if b.gated else [])]
            rows.append(("Benchmark", f"{b.id}/{b.version}: {', '.join(details)}"))
        rows += [("Change", change) for change in self.changes]
        rows += (
            [("Expanders", ", ".join(self.expanders) or "none: a plain race")] if self.mode == "v2" else []
        )
        rows += [
            ("Agent", f"{name}: {s.model.name}, {s.calls} calls at most") for name, s in self.agents.items()
        ]
        for sent in self.settings:
            rows += [
                ("Sent to", f"{sent.model}, the {sent.role}"),
                *(("", _line(one)) for one in sent.settings),
            ]
        rows += [("Workers", str(self.workers)), ("Requests", f"{self.requests:,} at most, retries aside")]
        rows += [("Approval", f"needed: {reason}") for reason in self.needs_approval]
        rows += [("Note", notice) for notice in self.notices]
        return "\n".join(f"{title:<10} {text}" for title, text in rows)


def _line(setting: Setting) -> str:
    value = setting.shown if len(setting.shown) <= _SHOWN else f"{setting.shown[:_SHOWN]}…"
    return f"  {setting.name} {value}, from the {setting.source}" + (
        f" ({setting.note})" if setting.note else ""
    )


def preview(store: Store, plan: Plan) -> Preview:
    return Preview(
        mode=plan.spec.mode,
        baseline=plan.baseline,
        changes=differences(plan.baseline, plan.change) if plan.change else (),
        expanders=plan.space.expanders if plan.space else (),
        agents=plan.agents,
        benchmarks=tuple(
            BenchmarkPreview(
                version=plan.evalsets[part.id].version,
                items=sum(map(part.blocks.rows, {*part.open_blocks, *part.sealed_blocks} - {*part.left_out})),
                held_out=sum(map(part.blocks.rows, {*part.sealed_blocks} - {*part.left_out})),
                **part.model_dump(include={"id", "metric", "weight", "gated"}),
            )
            for part in plan.exam.parts
        ),
        models={uri: pin.digest for uri, pin in plan.pins.items()},
        settings=learnt.shown(store, (), settings_of(names.shown(store.bundles, plan.bundles, plan))),
        workers=workers_for(plan),
        requests=plan.requests,
        needs_approval=approval_reasons(site_policy(store), plan.spec, plan.bundles, plan.patch is not None),
        notices=(*plan.notices, *reloads(store, plan)),
    )
