"""Verdicts on related items, and on items that are tried again and again."""

import io
import json
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow.parquet as pq

from appliance.evalsets import catalog
from appliance.evalsets.importer import import_file
from appliance.evalsets.request import Layout, Request, Settings
from appliance.runs.plan.exams import exam_for
from appliance.runs.plan.tries import try_number
from appliance.schema.candidate import Candidate, ModelRef
from appliance.schema.exam import Exam
from appliance.schema.job import Pin
from appliance.schema.manifest import Manifest
from appliance.schema.plan import Plan
from appliance.schema.spec import Spec
from appliance.schema.tally import Cell, Readings, Tally
from appliance.search.measures import Floats, Ints
from appliance.search.verdict import compare
from appliance.store.store import Store
from support.simulations.verdicts import Draw, Rates, Trial, one_benchmark, rates

ACCURACY = 0.7
SERIES = 20


class _Set(NamedTuple):
    """A bundle, with an entry for each row in stored order."""

    manifest: Manifest
    sources: Ints
    """The item or group whose luck the row has."""
    blocks: Ints
    distinct: list[int]
    """By block."""

    def readings(self, right: Floats, blocks: Sequence[int]) -> Readings:
        points, name = np.bincount(self.blocks, right[self.sources]).tolist(), self.manifest.name
        rows = self.manifest.blocks.rows
        return {Cell(name, at): Tally(rows(at), self.distinct[at], (points[at],)) for at in blocks}


def _imported(store: Store, rows: list[dict[str, Any]], name: str, version: str = "1", **layout: Any) -> _Set:
    """A public set has the same order everywhere. Its blocks are cut as a confidential set's are."""
    (path := store.root / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    settings = Settings(name=name, version=version, task="exact", data_classification="public", block_size=5)
    request = Request(path=path, layout=Layout(input="text", target="source", **layout), settings=settings)
    manifest = import_file(store.bundles, request).manifest
    table = pq.read_table(io.BytesIO(catalog.parquet(store.bundles, manifest))).to_pydict()
    blocks = np.array(table["block"])
    distinct = np.bincount(blocks[~np.array(table["duplicate"])]).tolist()
    return _Set(manifest, np.array(table["target"], np.int64), blocks, distinct)


def _plan(manifest: Manifest, mode: str, challenger: Candidate) -> Plan:
    spec = Spec.model_validate({"mode": mode, "model": "base", "benchmarks": [{"id": manifest.name}]})
    evalsets, baseline = {manifest.name: manifest}, Candidate(model=spec.model)
    pins = {
        model.uri: Pin(name=model.name, digest=model.name, ollama_version="", endpoints=())
        for model in (baseline.model, challenger.model)
    }
    exam = exam_for(spec, evalsets, 1, [])
    return Plan(
        spec=spec, spec_text="", baseline=baseline, exam=exam, evalsets=evalsets, pins=pins, requests=0
    )


def _answers(draw: Draw, luck: Floats, accuracy: float) -> Floats:
    """Two models of one accuracy disagree on about a fifth of the items."""
    return 1.0 * (np.where(draw.random(len(luck)) < 0.7, luck, draw.random(len(luck))) < accuracy)


def related(store: Store, size: int, grouping: str, repeats: int) -> tuple[Rates, Rates]:
    """400 items in groups that are right or wrong together, with equal models and with a gain of 5 points."""
    column = "conversation_id" if grouping in ("column", "declined") else "matter"

    def text(group: int, turn: int) -> str:
        turns = range(turn + 1) if grouping == "threads" else [turn]
        return "\n".join(f"This is message {at} in the matter of order {group}." for at in turns)

    rows = [{"text": text(*divmod(n, size)), "source": n // size, column: n // size} for n in range(400)]
    layout = {"declared": {"group": column}, "declined": {"find_groups": False}}.get(grouping, {})
    items = _imported(store, rows, f"{grouping}-{size}", **layout)
    exam = _plan(items.manifest, "v1", Candidate(model=ModelRef(name="rival"))).exam

    def with_gain(gain: float) -> Trial:
        def trial(draw: Draw) -> tuple[Exam, Readings, Readings, float]:
            luck, blocks = draw.random(400 // size), exam.parts[0].open_blocks
            before, after = (items.readings(_answers(draw, luck, ACCURACY + by), blocks) for by in (0, gain))
            return exam, before, after, gain

        return trial

    return rates(with_gain(0), repeats, size), rates(with_gain(0.05), repeats, size)


class Series(NamedTuple):
    numbers: list[int]
    switched: float
    """The share of series that hold a switch."""
    as_first_tries: float
    """The same if every try were judged as a first."""


def series(store: Store, mode: str, changing: bool, repeats: int) -> Series:
    """Equal challengers on 500 items. A `changing` set gets a new name or version and 10 items each time.

    In v2 every challenger reaches the confirmation, which is the worst case.
    """
    steps = []
    for step in range(SERIES):
        grown = step * changing
        rows = [{"text": f"Ticket {n}.", "source": n} for n in range(500 + 10 * grown)]
        items = _imported(store, rows, f"set-{grown // 2}", str(grown))
        plan = _plan(items.manifest, mode, challenger := Candidate(model=ModelRef(name=f"rival-{step}")))
        (part,) = plan.exam.parts
        blocks = part.sealed_blocks or part.open_blocks
        number = try_number(store, str(step), plan, [challenger], (Cell(part.id, at) for at in blocks))
        steps.append((items, blocks, plan.exam.model_copy(update={"try_number": number})))
    draw, switched, as_first = np.random.default_rng(0), 0, 0
    for _ in range(repeats):
        luck = draw.random(500 + 10 * SERIES)
        baseline = _answers(draw, luck, ACCURACY)
        found = [
            compare(exam, items.readings(baseline, at), items.readings(_answers(draw, luck, ACCURACY), at))
            for items, at, exam in steps
        ]
        switched += any(one.verdict == "switch" for one in found)
        as_first += any(one.delta.low > 0 for one in found)
    return Series([exam.try_number for _, _, exam in steps], switched / repeats, as_first / repeats)


def power(items: int, disagreement: float, number: int, repeats: int) -> float:
    """How often a true gain of 10 points is found at that try."""
    first = one_benchmark(items, 5, ACCURACY, 0.1, disagreement)

    def trial(draw: Draw) -> tuple[Exam, Readings, Readings, float]:
        exam, before, after, gain = first(draw)
        return exam.model_copy(update={"try_number": number}), before, after, gain

    return rates(trial, repeats).switched
