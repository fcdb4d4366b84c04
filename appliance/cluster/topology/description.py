"""Finding and reading `cluster.yaml`, and changing its number of workers."""

import codecs
import os
import re
import stat
from pathlib import Path

import yaml

from appliance.cluster.topology.conflicts import conflicts
from appliance.cluster.topology.schema import Cluster
from appliance.schema import charset, documents
from appliance.schema.errors import BadInput
from appliance.settings import settings
from appliance.system.files import read_limited, write_whole

FILE_NAME = "cluster.yaml"

# Comments count too, since the file is meant for version control.
_SECRET = re.compile(
    r"PRIVATE KEY-----"
    r"|![\w.-]{1,64}=[0-9a-f]{8}-[0-9a-f]{4}-"
    r"|://[^/\s:@]{1,200}:[^/\s@]{1,200}@"
    r"|(?:^|[{,])[ \t#-]{0,80}\"?(?P<key>\w{0,40}(?:password|passphrase|secret|token|private_key))\"?: *\S",
    re.IGNORECASE | re.MULTILINE,
)
_KEY = re.compile(r"(\w{1,40})\"?:(?:\s|$)")


def locate(given: Path | None = None) -> Path:
    """The given file, else APPLIANCE_CLUSTER, else the nearest `cluster.yaml` in this folder or above."""
    if named := given or settings().cluster:
        return Path(named).absolute()
    for folder in (Path.cwd(), *Path.cwd().parents):
        if (folder / FILE_NAME).is_file():
            return folder / FILE_NAME
    raise BadInput(
        f"There is no {FILE_NAME} here or above. Copy cluster.example.yaml to it, or set APPLIANCE_CLUSTER."
    )


def load(path: Path) -> Cluster:
    return parse(read_limited(path, documents.MAX_BYTES), path.name)


def parse(raw: bytes, source: str) -> Cluster:
    """The cluster, with every key checked by itself and against the others."""
    _refuse_secrets(documents.decode(raw, source), source)
    cluster = documents.parse(Cluster, raw, source)
    if faults := conflicts(cluster):
        raise documents.refusal(source, faults)
    return cluster


def with_workers(path: Path, count: int) -> bytes:
    """The file with that number of workers, and no other byte changed. Refused if that would be invalid."""
    raw = read_limited(path, documents.MAX_BYTES)
    before = parse(raw, path.name)
    if before.workers == count:
        return raw
    text, encoding = charset.decode(raw, path.name)
    if encoding in ("utf_16", "utf_32"):
        encoding += "_le" if raw.startswith(codecs.BOM_UTF16_LE) else "_be"
    text = text.removeprefix("\ufeff")
    start, end, new = _edit(text, count)
    edited = raw.removesuffix(text.encode(encoding)) + (text[:start] + new + text[end:]).encode(encoding)
    try:
        intended = documents.parse_mapping(raw, "") | {"workers": str(count)}
        exact = documents.parse_mapping(edited, "") == intended
    except BadInput:
        exact = False
    if not exact:
        raise BadInput(f"{path.name}: workers is tied to other keys. Write it as `workers: N`, by itself.")
    parse(edited, f"With {count} workers, {path.name}")
    return edited


def set_workers(path: Path, count: int) -> None:
    real = path.resolve()
    if (edited := with_workers(path, count)) != real.read_bytes():
        before = real.stat()
        write_whole(real, edited)
        real.chmod(stat.S_IMODE(before.st_mode))
        if os.geteuid() == 0:
            os.chown(real, before.st_uid, before.st_gid)


def _refuse_secrets(text: str, source: str) -> None:
    if found := _SECRET.search(text):
        before = text[: found.start()]
        keys = [found["key"]] if found["key"] else _KEY.findall(before[-2000:])
        where = f"line {before.count(chr(10)) + 1}" + (f", at {keys[-1]}" if keys else "")
        raise BadInput(
            f"{source}, {where}: this looks like a secret, and the file must hold none. Take it out. "
            "Proxmox's token belongs in PROXMOX_VE_API_TOKEN, and admin.ssh_keys are public keys."
        )


def _edit(text: str, count: int) -> tuple[int, int, str]:
    """The span of `text` to replace, and with what."""
    root = yaml.compose(text, Loader=getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    assert isinstance(root, yaml.MappingNode)
    for key, value in root.value:
        if key.value == "workers":
            start, end = value.start_mark.index, value.end_mark.index
            return start, end, str(count) if end > start else f" {count}"
    first, end = root.value[0][0].start_mark, root.end_mark.index
    if root.flow_style:
        return first.index, first.index, f'"workers": {count}, '
    newline = "\r\n" if "\r\n" in text else "\n"
    opening = "" if text[:end].endswith("\n") else newline
    return end, end, f"{opening}{' ' * first.column}workers: {count}{newline}"
