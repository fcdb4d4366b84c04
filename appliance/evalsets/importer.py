"""From a user's file to a bundle. Nothing is written until every row has been accepted."""

from collections import Counter, defaultdict
from dataclasses import replace
from decimal import Decimal
from pathlib import Path
from typing import Any, NamedTuple
from uuid import UUID

from appliance.evalsets import bundle, catalog, cells, findings, groups, vocabulary
from appliance.evalsets.draft import Draft, Drafts, Shaped
from appliance.evalsets.item import Item, identity
from appliance.evalsets.readers import formats, header
from appliance.evalsets.readers.source import MAX_BYTES, Column, Source, too_large
from appliance.evalsets.request import Layout, Request
from appliance.schema.errors import BadInput, Refused
from appliance.schema.manifest import Manifest
from appliance.tasks import IMPORTABLE, task_named
from appliance.tasks.inference import infer

_SINGLE = ("input", "target", "id", "segment", "group", "entry_point", "setup")
_ID_CELL = (str, int, float, Decimal, UUID)


class Imported(NamedTuple):
    manifest: Manifest
    created: bool
    """False where an equal bundle was there already."""
    findings: findings.Findings


class _Read(NamedTuple):
    drafts: Drafts
    empty_inputs: list[int]
    empty_targets: list[int]
    ids: dict[str, dict[int, Any]]
    """The cells of the columns that may relate rows, by the column's name and the row's index."""


def import_file(root: Path, request: Request, announce: catalog.Announce | None = None) -> Imported:
    _check(request)
    settings = request.settings
    task, shaped, anchors, found = _items(request)
    _refuse_quotations(request, shaped.items)
    kinds = ", ".join(found.personal_data)
    system = task_named(task).system if settings.prompt.system is None else settings.prompt.system
    existed = catalog.exists(root, settings.name, settings.version)
    manifest = bundle.write_bundle(
        root,
        shaped.items,
        anchors=anchors,
        announce=announce,
        **settings.governance(),
        kind=request.kind,
        task=task,
        pii=settings.pii or (f"detected: {kinds}" if kinds else "none_detected"),
        purpose=settings.purpose or ("retrieval" if request.kind == "corpus" else "evaluation_only"),
        prompt={
            "system": "\n\n".join(filter(None, (system, settings.prompt.instruction))),
            "template": settings.prompt.template or "{input}",
        },
        max_tokens=settings.max_tokens or task_named(task).usual_reply(shaped),
        block_size=settings.block_size,
        classes=shaped.classes,
        fields=shaped.fields,
        segments=sorted({item.segment for item in shaped.items if item.segment}),
    )
    return Imported(manifest, not existed, found)


def _check(request: Request) -> None:
    layout, settings = request.layout, request.settings
    if settings.allowed_outputs.store_raw_model_outputs and not settings.public:
        raise Refused(
            "allowed_outputs",
            f"store_raw_model_outputs is for public sets, and {settings.name} is "
            f"{settings.data_classification}. Set it to false.",
        )
    if layout.input is None and (request.kind == "evalset" or layout.target or layout.id):
        raise BadInput("The column of inputs is not named. Pass --input.")
    if request.kind == "corpus" and (settings.task or settings.classes or layout.segment):
        raise BadInput("A corpus has no task, classes or segments. Leave them out.")
    if layout.group is not None and (request.kind == "corpus" or not layout.find_groups):
        other = "a corpus, whose rows are not scored" if layout.find_groups else "--no-group"
        raise BadInput(f"--group does not go with {other}. Leave it out.")
    if request.kind == "evalset" and layout.target is None:
        raise BadInput("The column of expected answers is not named. Pass --target.")
    given = layout.model_dump() | {"classes": settings.classes}
    for name in IMPORTABLE if settings.task else ():
        for option in task_named(name).options:
            if given[option] and settings.task != name:
                flag = option if option == "classes" else f"--{option.replace('_', '-')}"
                raise BadInput(f"{flag} is for the task {name}, not {settings.task}. Drop one of the two.")
    if layout.target and layout.input and layout.input.casefold() == layout.target.casefold():
        raise BadInput(
            "--input and --target name one column, which would give every answer away. Change one."
        )


def _refuse_quotations(request: Request, items: list[Item]) -> None:
    """The prompt and the description go into the manifest in clear, and outlive a withdrawal."""
    settings = request.settings
    texts = [text for text in (*settings.prompt.model_dump().values(), settings.description) if text]
    if settings.public or request.kind == "corpus" or not texts:
        return
    import numpy as np

    from appliance.evalsets.quotations import MARK, marks, quoted

    held = np.frombuffer(b"".join(marks(row, item, b"") for row, item in enumerate(items)), MARK)
    if (found := quoted(texts, held, b"", np.arange(len(items)))).telling:
        raise Refused(
            "data_classification",
            f"the prompt or description quotes {len(found.rows):,} item(s) of {settings.name}, and it is "
            "stored in clear. Take them out. Solved cases belong in a corpus, under a spec's `examples`.",
        )


def _items(request: Request) -> tuple[str, Shaped, list[str] | None, findings.Findings]:
    drafts, empty_inputs, empty_targets, ids = _read(request)
    task = _task(request, drafts)
    shaped = task_named(task).shape(drafts)
    items, kept = [], []
    for index, (item, row) in enumerate(zip(shaped.items, drafts.rows, strict=True)):
        if item.target or task == "documents":
            items.append(item)
            kept.append(index)
        else:
            empty_targets.append(row.number)
    if not items:
        raise BadInput(f"Every target in {drafts.file} is empty. Check --target.")
    numbers, identities = [drafts.rows[index].number for index in kept], list(map(identity, items))
    repeats, conflicts = findings.duplicates(items, identities)
    anchors = None
    if request.kind == "evalset" and request.layout.find_groups:
        columns = {name: list(map(column.get, kept)) for name, column in ids.items()}
        anchors, notices = groups.grouped(items, identities, columns, request.layout.group is not None)
        drafts.notices.extend(notices)
    if task == "documents" and repeats:
        # A second copy could only push another passage out of the results.
        dropped = set(repeats)
        items = [item for index, item in enumerate(items) if index not in dropped]
    if request.layout.segment:
        items = _with_segments(drafts, items)
    found = findings.Findings(
        unit=drafts.unit,
        empty_inputs=findings.places(empty_inputs),
        empty_targets=findings.places(empty_targets),
        duplicates=findings.places(numbers[index] for index in repeats),
        conflicting_duplicates=findings.places(numbers[index] for index in conflicts),
        repeated_ids=findings.repeated_ids(items),
        personal_data=findings.personal_data(items),
        notices=tuple(drafts.notices),
    )
    return task, shaped._replace(items=items), anchors, found


def _task(request: Request, drafts: Drafts) -> str:
    if request.kind == "corpus":
        return "exact" if request.layout.target else "documents"
    if request.settings.task:
        return request.settings.task
    task = infer(drafts)
    drafts.notices.append(f"The targets look like the task {task}. Pass --task to choose another.")
    return task


def _columns(layout: Layout) -> tuple[Column, ...]:
    single = [
        Column(f"--{role.replace('_', '-')}", name, required=role in ("input", "target"))
        for role in _SINGLE
        if (name := getattr(layout, role)) is not None
    ]
    columns = (*single, *(Column("--choices", name) for name in layout.choices))
    for column in columns:
        if not column.name.strip():
            raise BadInput(f"{column.flag} is empty. Give it a column's name.")
    return columns


def _read(request: Request) -> _Read:
    layout = request.layout
    source = Source(
        request.path, _columns(layout), layout.header, layout.sheet, layout.delimiter, layout.encoding
    )
    if request.kind == "evalset" and layout.find_groups and layout.group is None:
        taken = {header.folded(name) for name in (layout.input, layout.target) if name}
        source = replace(
            source, optional=lambda name: groups.looks_like_id(name) and header.folded(name) not in taken
        )
    roles = [role for role in _SINGLE if getattr(layout, role) is not None] or ["input", "id"]
    table = formats.read(source)
    read = _Read(
        Drafts(source.name, table.unit, [], request.settings, source.notices), [], [], defaultdict(dict)
    )
    characters = 0
    for number, raw, optional in table.rows:
        try:
            values: list[Any] = [cells.plain(cell) for cell in raw]
            texts = [cells.verbatim(value) for value in values]
            ids = {name: cells.plain(cell) for name, cell in optional.items() if isinstance(cell, _ID_CELL)}
        except cells.CellError as error:
            raise read.drafts.fault(number, str(error)) from None
        if (characters := characters + sum(map(len, texts))) > MAX_BYTES:
            raise too_large(source)
        if not texts[0].strip():
            read.empty_inputs.append(number)
        elif layout.target and not texts[1].strip():
            read.empty_targets.append(number)
        else:
            named = dict(zip(roles, values, strict=False))
            if layout.group:
                ids = {layout.group: named.pop("group")}
            for name, value in ids.items():
                read.ids[name][len(read.drafts.rows)] = value
            read.drafts.rows.append(Draft(number, **named, choices=tuple(values[len(roles) :])))
    if not read.drafts.rows:
        needed = "both an input and a target" if layout.target else "any text"
        raise BadInput(f"{source.name} has no {table.unit} with {needed}. Check the file and the columns.")
    return read


def _with_segments(drafts: Drafts, items: list[Item]) -> list[Item]:
    spelling = vocabulary.spellings(item.segment for item in items)
    counts = Counter(spelling[item.segment] for item in items if item.segment)
    if objection := vocabulary.objection(counts, rare_is_fine=drafts.settings.public):
        raise BadInput(
            f"The --segment column of {drafts.file} holds {objection}, and reports list each segment. "
            "Choose a column with a few categories, or leave --segment out."
        )
    if merged := len(spelling) - len(counts):
        drafts.notices.append(f"Merged {merged} segment spelling(s) that differ only in case or spacing.")
    return [replace(item, segment=spelling[item.segment]) if item.segment else item for item in items]
