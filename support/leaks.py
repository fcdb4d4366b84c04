"""Looking for a planted string in every form in which a file could hold it."""

import base64
import gzip
import io
import re
import zipfile
import zlib
from contextlib import suppress
from itertools import pairwise

import pyarrow as pa
import pyarrow.parquet as pq

PLANTED = "zqplantedxv"


def holds(content, *planted):
    """Whether it holds one of the strings. With none, `PLANTED` is looked for."""
    lowered, texts = content.lower(), [text.lower() for text in planted or (PLANTED,)]
    forms = (form for t in texts for form in (t.encode(), t.encode("utf-16-le"), t.encode().hex().encode()))
    return any(form in lowered for form in forms) or any(holds(part, *planted) for part in _unpacked(content))


def leaking(folder, *planted):
    """The files under a folder whose name or content holds a planted string."""
    files = (path for path in folder.rglob("*") if path.is_file())
    found = (p for p in files if holds(p.name.encode(), *planted) or holds(_content(p), *planted))
    return sorted(str(path.relative_to(folder)) for path in found)


def packings(planted=PLANTED):
    """By format, a file that holds the string and does not show it."""
    text, table, archive = f"{planted[:6]} {planted} " * 50, io.BytesIO(), io.BytesIO()
    pq.write_table(pa.table({"input": [text]}), table, compression="zstd", write_statistics=False)
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as packed:
        packed.writestr("items.csv", text)
    return {"parquet": table.getvalue(), "gzip": gzip.compress(text.encode()), "zip": archive.getvalue()}


def _content(path):
    """A running service may delete a file at any moment."""
    with suppress(FileNotFoundError):
        return path.read_bytes()
    return b""


def _unpacked(content):
    """What is packed anywhere in it, since a service wraps a file in its own. A signature can be chance."""
    for end in _places(b"PK\x05\x06", content):
        with suppress(zipfile.BadZipFile, OSError, ValueError, zlib.error):
            archive = zipfile.ZipFile(io.BytesIO(content[: end + 22]))
            yield from list(map(archive.read, archive.namelist()))
    for start, end in pairwise(_places(b"PAR1", content)):
        with suppress(pa.ArrowException, OSError):
            yield repr(pq.read_table(io.BytesIO(content[start : end + 4])).to_pylist()).encode()
    for start in _places(b"\x1f\x8b\x08", content):
        with suppress(zlib.error):
            yield zlib.decompressobj(zlib.MAX_WBITS | 16).decompress(memoryview(content)[start:])
    for run in re.findall(rb"[A-Za-z0-9+/]{16,}", content):
        yield base64.b64decode(run[: len(run) // 4 * 4])


def _places(signature, content):
    return [found.start() for found in re.finditer(re.escape(signature), content)]
