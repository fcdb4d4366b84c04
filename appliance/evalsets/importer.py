"""From a user's file to a bundle. Nothing is written until every row has been accepted."""

from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from appliance.evalsets import attachments, bundle, catalog, cells, findings, groups, rows, vocabulary
from appliance.evalsets.draft import Drafts, Shaped
from appliance.evalsets.item import Item, identity
from appliance.evalsets.request import Request
from appliance.languages import detection
from appliance.schema import placeholders
from appliance.schema.errors import BadInput, Refused
from appliance.schema.manifest import Manifest
from appliance.tasks import IMPORTABLE, inference, task_named
from appliance.tasks.base import Task


class Imported(NamedTuple):
    manifest: Manifest
    created: bool
    """False where an equal bundle was there already."""
    findings: findings.Findings


def import_file(root: Path, request: Request, announce: catalog.Announce | None = None) -> Imported:
    checked = request.settings.model_copy(
        update={"attachments": attachments.checked(request.settings.attachments)}
    )
    request = request.model_copy(update={"settings": checked})
    _check(request)
    settings, read = request.settings, rows.read(request)
    task, labelled = _task(request, read)
    shaped, anchors, found = _items(request, read, task, labelled)
    _refuse_quotations(request, shaped.items)
    kinds, language = ", ".join(found.personal_data), _language(request, shaped.items)
    attached = settings.attachments | ({"schema": shaped.schema} if shaped.schema else {})
    existed = catalog.exists(root, settings.name, settings.version)
    manifest = bundle.write_bundle(
        root,
        shaped.items,
        anchors=anchors,
        announce=announce,
        **settings.governance(),
        **({"metrics": shaped.metrics} if shaped.metrics else {}),
        kind=request.kind,
        task=task,
        pii=settings.pii or (f"detected: {kinds}" if kinds else "none_detected"),
        purpose=settings.purpose or ("retrieval" if request.kind == "corpus" else "evaluation_only"),
        prompt=_prompt(request, read, task, shaped, language),
        max_tokens=settings.max_tokens or task_named(task).usual_reply(shaped),
        block_size=settings.block_size,
        columns=read.columns,
        template_columns=len(read.columns) - len(request.layout.input),
        language=language,
        labelled=labelled,
        ordered_lists=settings.ordered_lists,
        holds_chats=any(item.chat for item in shaped.items),
        offers_tools="tools" in attached or any(item.tools for item in shaped.items),
        attachments=attached,
        classes=shaped.classes,
        fields=shaped.fields,
        segments=sorted({item.segment for item in shaped.items if item.segment}),
    )
    return Imported(manifest, not existed, found)


def _language(request: Request, items: list[Item]) -> str:
    stated = request.settings.language
    return detection.checked(stated) if stated else detection.detected([item.input for item in items])


def _prompt(request: Request, read: rows.Read, task: str, shaped: Shaped, language: str) -> dict[str, str]:
    stated, inputs = request.settings.prompt, request.layout.input
    system = stated.system
    # Chats with a system message of their own have their instruction already.
    if system is None and not any(
        row.chat and row.chat.turns[0]["role"] == "system" for row in read.drafts.rows
    ):
        system = task_named(task).instruction(task, shaped, language)
    usual = "\n\n".join(f"{{{name}}}" for name in inputs) if len(inputs) > 1 else "{input}"
    template = stated.template or usual
    if not placeholders.shows_item(template, read.columns):
        raise BadInput("The template must hold {input} or a column's name, or the model never sees the item.")
    return {"system": "\n\n".join(filter(None, (system, stated.instruction))), "template": template}


def _check(request: Request) -> None:
    layout, settings = request.layout, request.settings
    if settings.allowed_outputs.store_raw_model_outputs and not settings.public:
        raise Refused(
            "allowed_outputs",
            f"store_raw_model_outputs is for public sets, and {settings.name} is "
            f"{settings.data_classification}. Set it to false.",
        )
    if not layout.input and (request.kind == "evalset" or layout.target or layout.id):
        raise BadInput("The column of inputs is not named. Pass --input.")
    if request.kind == "corpus" and (settings.task or settings.classes or layout.segment):
        raise BadInput("A corpus has no task, classes or segments. Leave them out.")
    if layout.group is not None and (request.kind == "corpus" or not layout.find_groups):
        other = "a corpus, whose rows are not scored" if layout.find_groups else "--no-group"
        raise BadInput(f"--group does not go with {other}. Leave it out.")
    if request.join and not layout.target:
        raise BadInput(f"The column of answers in {request.join.name} is not named. Pass --target.")
    if settings.attachments.keys() >= {"scorer", "rubric"}:
        raise BadInput("A set is graded by a scorer or by a rubric. Drop one of the two.")
    if (
        "schema" in settings.attachments
        and settings.task not in (None, "json")
        and "scorer" not in settings.attachments
    ):
        raise BadInput(f"--schema is for the task json, not {settings.task}. Drop one of the two.")
    given = layout.model_dump() | {"classes": settings.classes, "ordered": settings.ordered_lists}
    for name in IMPORTABLE if settings.task else ():
        for option in task_named(name).options:
            if given[option] and option not in task_named(settings.task or name).options:
                flag = option if option == "classes" else f"--{option.replace('_', '-')}"
                raise BadInput(f"{flag} is for the task {name}, not {settings.task}. Drop one of the two.")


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


def _task(request: Request, read: rows.Read) -> tuple[str, bool]:
    """Also whether a reply can be graded on its own."""
    settings, drafts = request.settings, read.drafts
    if request.kind == "corpus":
        return "exact" if read.labelled else "documents", True
    for own in settings.attachments.keys() & {"scorer", "rubric"}:
        return own, True
    if read.labelled:
        return settings.task or inference.infer(drafts, request.layout), True
    task = settings.task or inference.without_targets(drafts)
    if task_named(task).answer is Task.answer:
        raise BadInput(f"The task {task} needs expected answers. Pass --target, or --task text.")
    drafts.notices.append(
        "No --target is named, so the set has no labels. `appliance compare` shows how models agree on it."
    )
    return task, False


def _items(
    request: Request, read: rows.Read, name: str, labelled: bool
) -> tuple[Shaped, list[str] | None, findings.Findings]:
    drafts, task, empty_targets = read.drafts, task_named(name), []
    for row in drafts.rows if not task.takes_lists else ():
        row.target = inference.alone(row.target)
    needed = read.labelled and not task.empty_is_an_answer
    if needed:
        empty_targets = [row.number for row in drafts.rows if not cells.verbatim(row.target).strip()]
        drafts.rows[:] = (row for row in drafts.rows if cells.verbatim(row.target).strip())
    shaped = (task.shape if labelled else task.unlabelled)(drafts) if drafts.rows else Shaped([])
    pairs = list(zip(shaped.items, drafts.rows, strict=True))
    empty_targets += [row.number for item, row in pairs if needed and not item.target]
    if not (pairs := [(item, row) for item, row in pairs if item.target or not needed]):
        raise BadInput(f"Every target in {drafts.file} is empty. Check --target.")
    items, numbers = [item for item, _ in pairs], [row.number for _, row in pairs]
    identities = list(map(identity, items))
    repeats, conflicts = findings.duplicates(items, identities)
    anchors = None
    if request.kind == "evalset":
        drafts.notices.extend(findings.doubts(items, identities))
    if request.kind == "evalset" and request.layout.find_groups:
        relations = [row.relations or {} for _, row in pairs]
        columns = {column: [own.get(column) for own in relations] for column in set().union(*relations)}
        anchors, notices = groups.grouped(items, identities, columns, request.layout.group is not None)
        drafts.notices.extend(notices)
    if name == "documents" and repeats:
        # A second copy could only push another passage out of the results.
        dropped = set(repeats)
        items = [item for index, item in enumerate(items) if index not in dropped]
    if request.layout.segment:
        items = _with_segments(drafts, items)
    found = findings.Findings(
        unit=drafts.unit,
        lengths=read.lengths,
        empty_inputs=findings.places(read.empty_inputs),
        empty_targets=findings.places(empty_targets),
        duplicates=findings.places(numbers[index] for index in repeats),
        conflicting_duplicates=findings.places(numbers[index] for index in conflicts),
        repeated_ids=findings.repeated_ids(items),
        personal_data=findings.personal_data(items),
        notices=tuple(drafts.notices),
    )
    return shaped._replace(items=items), anchors, found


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
