"""Uploading a file for a worker to import. The browser sends it to the object store, where there is one."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import urlsplit

from anyio import from_thread
from starlette.responses import JSONResponse, Response

from appliance.evalsets import keys
from appliance.evalsets.readers.source import MAX_BYTES
from appliance.evalsets.request import settings_from
from appliance.registry import raw_uploads
from appliance.registry.raw_uploads import Upload
from appliance.schema.documents import validate
from appliance.schema.errors import BadInput, Refused
from appliance.system.files import replacing
from appliance.web.console import ROOT
from appliance.web.console.page import Page, Visit

_FIELDS = {
    "input": "Input column",
    "target": "Answer column",
    "id": "Id column",
    "segment": "Segment column",
    "group": "Group column",
    "no-group": "No groups",
    "choices": "Option columns",
    "task": "Task",
    "sheet": "Sheet",
    "delimiter": "Delimiter",
    "encoding": "Encoding",
    "no-header": "No header row",
    "version": "Version",
}
"""What the form calls the command line's flags, which the importer's messages name."""
_FLAG = re.compile(rf"--({'|'.join(_FIELDS)})\b")


def form(visit: Visit) -> Response:
    if visit.store.objects.folder is None:
        place = urlsplit(visit.store.objects.download_grant("probe", 1))
        visit.request.state.reaches = f"{place.scheme}://{place.netloc}"
    return visit.show("upload", limit=MAX_BYTES, direct=visit.store.objects.folder is None)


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


def finish(visit: Visit, upload_id: str) -> Response:
    with _in_the_forms_words():
        done = visit.call(raw_uploads.import_upload, upload_id=upload_id, upload=_upload(visit))
    notices = [_reworded(notice) for notice in done.findings.notices]
    return visit.show("imported", done=done, notices=notices)


def _upload(visit: Visit) -> Upload:
    kind = visit.field("kind") or "evalset"
    columns = (
        "input",
        "target",
        "id",
        "segment",
        "group",
        "entry_point",
        "setup",
        "sheet",
        "delimiter",
        "encoding",
    )
    layout = {name: visit.field(name) or None for name in columns}
    choices = [name.strip() for name in visit.field("choices").split(",") if name.strip()]
    stated = ("name", "version", "task", "description", "data_classification", "retention_days")
    flags = {name: visit.field(name) or None for name in stated}
    given = {
        "file_name": visit.field("file_name"),
        "kind": kind,
        "layout": layout
        | {
            "choices": choices,
            "header": not visit.field("no_header"),
            "find_groups": not visit.field("no_group"),
        },
        "settings": settings_from(
            {
                **flags,
                "requires_approval": False if visit.field("no_approval") else None,
                "public_names": bool(visit.field("public_names")),
            }
        ),
    }
    return validate(Upload, given, "The upload")


@contextmanager
def _in_the_forms_words() -> Iterator[None]:
    try:
        yield
    except Refused:
        raise
    except BadInput as error:
        raise BadInput(_reworded(str(error))) from None


def _reworded(message: str) -> str:
    return _FLAG.sub(lambda flag: f"“{_FIELDS[flag[1]]}”", re.sub(r"\b([Pp])ass (?=--)", _set, message))


def _set(verb: re.Match[str]) -> str:
    return "Set " if verb[1] == "P" else "set "


PAGES = (
    Page("GET", "/upload", form),
    Page("POST", "/upload", begin),
    Page("PUT", "/upload/{upload_id}", receive, max_body_bytes=MAX_BYTES + keys.OVERHEAD),
    Page("POST", "/upload/{upload_id}", finish),
)
