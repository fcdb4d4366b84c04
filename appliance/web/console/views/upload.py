"""Uploading a file for a worker to import. The browser sends it to the object store, where there is one."""

import re
from collections.abc import Sequence
from typing import get_args
from urllib.parse import urlsplit

from anyio import from_thread
from starlette.responses import JSONResponse, Response

from appliance.evalsets import keys
from appliance.evalsets.findings import Findings
from appliance.evalsets.readers.source import MAX_BYTES
from appliance.evalsets.request import settings_from
from appliance.registry import datasets, raw_uploads
from appliance.registry.raw_uploads import Upload
from appliance.report.words import joined
from appliance.schema.documents import validate
from appliance.schema.errors import BadInput
from appliance.schema.manifest import Attachment
from appliance.system.files import replacing
from appliance.web.console import ROOT
from appliance.web.console.page import Page, Visit

ROLES = {
    "input": "Input",
    "target": "Answer",
    "id": "Id",
    "group": "Group",
    "segment": "Segment",
    "choices": "Option",
    "tools": "Tools",
    "source": "Source",
    "entry_point": "Entry point",
    "setup": "Set-up",
}
"""What a column can be used as."""

_USUAL = {
    "input": ("text", "input", "question", "prompt", "query", "message", "messages", "conversations", "body"),
    "target": ("label", "labels", "answer", "target", "expected", "category", "intent", "output", "class"),
    "id": ("id",),
}
_FLAGS = {
    **{role.replace("_", "-"): title for role, title in ROLES.items()},
    **{name: name.capitalize() for name in ("task", "sheet", "delimiter", "encoding", "version", "name")},
    **{name: name.capitalize() for name in ("classes", "schema", "scorer", "rubric", "language", "template")},
    "no-group": "No groups",
    "no-header": "No header row",
    "as-text": "Chats as text",
}
"""What the form calls the command line's flags, which the importer's messages name."""

_FLAG = re.compile(rf"--({'|'.join(_FLAGS)})(?![\w-])")
_FOR_A_TERMINAL = re.compile(r" ?[^.]*(?:--classes-of|--block-size|--manifest)[^.]*\.")


def form(visit: Visit) -> Response:
    if visit.store.objects.folder is None:
        place = urlsplit(visit.store.objects.download_grant("probe", 1))
        visit.request.state.reaches = f"{place.scheme}://{place.netloc}"
    taken: dict[str, list[str]] = {}
    for kind in ("evalset", "corpus"):
        for entry in visit.call(datasets.list_bundles, kind=kind):
            taken.setdefault(entry.name, []).append(entry.version)
    return visit.show(
        "upload",
        limit=MAX_BYTES,
        direct=visit.store.objects.folder is None,
        versions={name: _next_version(versions) for name, versions in taken.items()},
        titles=ROLES,
    )


def begin(visit: Visit) -> Response:
    opened = visit.call(raw_uploads.open_upload, upload=_upload(visit), size=visit.field("size"))
    own, slot = f"{ROOT}/upload/{opened.upload_id}", opened.slot
    common = {"finish": own, "key": opened.key, "header": keys.HEADER.decode()}
    if visit.store.objects.folder:
        return JSONResponse(common | {"put": own, "headers": {"X-CSRF-Token": visit.csrf}})
    return JSONResponse(common | {"put": slot.location, "headers": slot.headers})


def receive(visit: Visit, upload_id: str) -> Response:
    """Without an object store, the server stands in for one: it copies the bytes, and parses none."""
    visit.admit(raw_uploads.open_upload)
    folder = visit.store.objects.folder
    if not folder or not (path := folder / raw_uploads.raw_key(visit.me, upload_id)).parent.is_dir():
        raise BadInput("This server expects no such upload. Start again.")
    chunks = visit.request.stream()

    async def following() -> bytes | None:
        return await anext(chunks, None)

    with replacing(path) as file:
        while (chunk := from_thread.run(following)) is not None:
            file.write(chunk)
    return Response(status_code=204)


def check(visit: Visit, upload_id: str) -> Response:
    """The file's columns, each with its use, and what an import would make of them."""
    upload = _upload(visit)
    tried = visit.call(raw_uploads.try_upload, upload_id=upload_id, upload=upload)
    uses = {column: role for role, columns in _uses(visit).items() for column in columns}
    guessing = bool(tried.columns) and not visit.fields("column")
    for role, usual in _USUAL.items() if guessing else ():
        uses |= dict.fromkeys([name for name in tried.columns if name.casefold() in usual][:1], role)
    undecided = tried.columns and not upload.layout.input
    return visit.show(
        "checked",
        tried=tried,
        titles=ROLES,
        uses=uses,
        guessed=guessing and "input" in uses.values(),
        problem="" if undecided else _reworded(visit, tried.problem or ""),
        notices=_notices(visit, tried.findings),
    )


def finish(visit: Visit, upload_id: str) -> Response:
    done = visit.call(raw_uploads.import_upload, upload_id=upload_id, upload=_upload(visit))
    return visit.show("imported", done=done, notices=_notices(visit, done.findings))


def _uses(visit: Visit) -> dict[str, list[str]]:
    """By role, the columns that were chosen for it, or else those that were typed."""
    chosen = list(zip(visit.fields("column"), visit.fields("use"), strict=False))
    return {
        role: [name.strip() for name in visit.field(role).split(",") if name.strip()]
        or [column for column, use in chosen if use == role]
        for role in ROLES
    }


def _upload(visit: Visit) -> Upload:
    layout: dict[str, object] = {
        name: visit.field(name) or None for name in ("sheet", "delimiter", "encoding")
    }
    for role, columns in _uses(visit).items():
        if role not in ("input", "choices") and columns[1:]:
            raise BadInput(
                f"{joined(columns)} are each set to “{ROLES[role]}”, which takes one column. Keep one."
            )
        layout[role] = columns if role in ("input", "choices") else next(iter(columns), None)
    ticks = {"header": "no_header", "find_groups": "no_group", "chats": "as_text"}
    stated = ("name", "version", "task", "description", "data_classification", "retention_days", "language")
    settings = {
        **{name: visit.field(name) or None for name in stated},
        "requires_approval": False if visit.field("no_approval") else None,
        "purpose": "training" if visit.field("training") else None,
        "public_names": bool(visit.field("public_names")),
        "classes": [name.strip() for name in visit.text("classes").splitlines() if name.strip()] or None,
        "prompt": {part: visit.field(part) for part in ("system", "template") if visit.field(part)} or None,
        "attachments": {kind: text for kind in get_args(Attachment) if (text := visit.field(f"{kind}_text"))},
    }
    given = {
        "file_name": visit.field("file_name"),
        "kind": visit.field("kind") or "evalset",
        "layout": layout | {key: not visit.field(name) for key, name in ticks.items()},
        "settings": settings_from(settings),
    }
    return validate(Upload, given, "The upload")


def _next_version(taken: Sequence[str]) -> str:
    """The highest that ends in a number, plus one."""
    found = [(int(end[2]), end[1]) for one in taken if (end := re.fullmatch(r"(.*?)(\d{1,9})", one))]
    number, start = max(found, default=(0, ""))
    return f"{start}{number + 1}"


def _notices(visit: Visit, findings: Findings | None) -> list[str]:
    return [_reworded(visit, notice) for notice in findings.notices] if findings else []


def _reworded(visit: Visit, message: str) -> str:
    message = re.sub(r"\b([Pp])ass (?=--)", lambda verb: "Set " if verb[1] == "P" else "set ", message)
    return _FLAG.sub(lambda flag: f"“{_FLAGS[flag[1]]}”", _FOR_A_TERMINAL.sub("", message))


PAGES = (
    Page("GET", "/upload", form),
    Page("POST", "/upload", begin, words=_reworded),
    Page("PUT", "/upload/{upload_id}", receive, max_body_bytes=MAX_BYTES + keys.OVERHEAD),
    Page("POST", "/upload/{upload_id}", finish, words=_reworded),
    Page("POST", "/upload/{upload_id}/check", check, words=_reworded),
)
