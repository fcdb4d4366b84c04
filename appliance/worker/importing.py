"""Making a bundle of a file that was uploaded as it is, so that the orchestrator need not read it."""

import hashlib
import json
from pathlib import Path
from typing import Literal

from appliance.evalsets import catalog, keys
from appliance.evalsets.findings import Findings
from appliance.evalsets.request import Request
from appliance.schema.base import Frozen
from appliance.schema.errors import BadInput
from appliance.schema.failure import Failed, Failure
from appliance.schema.job import ImportJob, Sha256
from appliance.schema.manifest import Manifest
from appliance.system.scratch import scratch


class Built(Frozen):
    """What an import says of itself. It goes to the object store, since no job's result may hold text."""

    format: Literal[1] = 1
    manifest: Manifest | None = None
    sha256: Sha256 | None = None
    """Of the bundle's file, as it was uploaded."""
    findings: Findings | None = None
    columns: tuple[str, ...] = ()
    """In a trial, those that the file has."""
    problem: str | None = None
    """Why the file cannot be imported, in the importer's words."""


def build(job: ImportJob) -> str:
    """Write the job's three files, or its outcome alone. Returns the outcome's SHA-256."""
    from appliance.evalsets import index
    from appliance.evalsets.importer import import_file
    from appliance.evalsets.readers import formats
    from appliance.evalsets.readers.source import MAX_BYTES, Source
    from appliance.worker.transfer import download, upload

    request, upload_key = Request.model_validate(json.loads(job.request)), keys.from_hex(job.upload_key)
    settings, sent = request.settings, download(job.source, MAX_BYTES + keys.OVERHEAD)
    with scratch() as folder:
        root, path = folder / "catalog", folder / "file" / Path(request.path).name
        path.parent.mkdir()
        catalog.key(root, settings.name, bytes.fromhex(job.key))
        keys.make(root, f"{settings.name}/{settings.version}", keys.from_hex(job.bundle_key))
        columns: tuple[str, ...] = ()
        try:
            path.write_bytes(keys.decrypt(upload_key, sent))
            del sent
            if "bundle" not in job.uploads:
                layout = request.layout
                source = Source(path, (), layout.header, layout.sheet, layout.delimiter, layout.encoding)
                columns = tuple(formats.columns(source))
            manifest, _, findings = import_file(root, request.model_copy(update={"path": path}))
        except keys.Unreadable:
            built = Built(problem=f"{path.name} did not arrive encrypted under its key. Upload it again.")
        except BadInput as error:
            built = Built(problem=str(error).replace(f"{path.parent}/", ""))
        except OSError:
            raise Failed(Failure.STORAGE) from None
        else:
            built = Built(manifest=manifest, findings=findings)
        if built.manifest and "bundle" in job.uploads:
            content = catalog.dataset_path(root, manifest).read_bytes()
            upload(job.uploads["bundle"], content, checksum=True)
            indexed = index.build(catalog.parquet(root, manifest), manifest, bytes.fromhex(job.index_key))
            upload(job.uploads["index"], keys.encrypt(keys.from_hex(job.bundle_key), indexed))
            built = Built(manifest=manifest, sha256=hashlib.sha256(content).hexdigest(), findings=findings)
    outcome = built.model_copy(update={"columns": columns}).model_dump_json().encode()
    upload(job.uploads["outcome"], keys.encrypt(upload_key, outcome))
    return hashlib.sha256(outcome).hexdigest()
