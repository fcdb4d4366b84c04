"""Damaged copies of good files are read or refused, and never crash a reader.

APPLIANCE_TEST_FUZZ sets how many copies each reader gets.
"""

import difflib
import gzip
import io
import json
import os
import random
import re
import shutil
import zipfile

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from appliance.cluster.topology import description
from appliance.evalsets.importer import import_file
from appliance.evalsets.request import Layout, Request, Settings, settings_from
from appliance.governance import patches
from appliance.schema import documents
from appliance.schema.errors import ApplianceError
from appliance.schema.policy import SitePolicy
from appliance.schema.spec import Spec
from tests.conftest import ROOT

ROUNDS = int(os.environ.get("APPLIANCE_TEST_FUZZ", "50"))
ODD = [
    *(
        b"\0",
        b"\xff\xfe",
        b"\xef\xbb\xbf",
        b"\xed\xa0\x80",
        b"\r",
        b"\n",
        b"\t",
        b"\\",
        b"\\ud800",
        b'"',
        b"'",
    ),
    *(
        b"{",
        b"}",
        b"[",
        b"]",
        b"[]",
        b"{}",
        b",",
        b": ",
        b"- ",
        b"&a ",
        b"*a",
        b"<<: ",
        b"!!binary ",
        b"? ",
        b"@@",
    ),
    *(b"null", b"true", b"-1", b"0", b"1e999", b"NaN", b"9" * 5000, b"0/0", b"::", b"://[", "²٣İ".encode()),
]
ROWS = [{"text": f"Question {n}, “quoted”\nover lines", "label": label} for n, label in enumerate("abab")]
TARGETS = ["1,234.5", "$\\boxed{\\frac{1}{2}}$", '{"a": {"b": [1]}}', '["one", "two"]', "assert f(1) == 2"]


def damaged(raw, draw):
    for _ in range(draw.choice([1, 1, 2, 4])):
        spans = [word.span() for word in re.finditer(rb"[\w./:-]+", raw)] or [(0, 0)]
        at = draw.randint(0, len(raw))
        start, end = draw.choice([draw.choice(spans), (at, at), (at, at + 1), (at, at + draw.randint(2, 60))])
        other = draw.choice(
            [*[draw.choice(ODD)] * 3, b"", draw.randbytes(1), raw[slice(*draw.choice(spans))]]
        )
        raw = raw[:start] + other + raw[end:]
    return raw


def damaged_inside(raw, draw):
    """A sound zip with one damaged member. Damage to the zip itself seldom gets past its checksums."""
    with zipfile.ZipFile(io.BytesIO(raw)) as old, zipfile.ZipFile(out := io.BytesIO(), "w") as new:
        chosen = draw.choice([name for name in old.namelist() if "theme" not in name])
        for name in old.namelist():
            new.writestr(name, damaged(old.read(name), draw) if name == chosen else old.read(name))
    return out.getvalue()


def workbook():
    book = openpyxl.Workbook()
    for row in [list(ROWS[0]), *(list(row.values()) for row in ROWS), [0.5, "a"]]:
        book.active.append(row)
    book.save(out := io.BytesIO())
    return out.getvalue()


def parquet():
    pq.write_table(pa.Table.from_pylist(ROWS), out := io.BytesIO())
    return out.getvalue()


def lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


def patch():
    before = patches.template()["experiment.py"]
    after = before.replace("import re\n", "import json\nimport re\n").replace(
        "return reply", "return reply[:9]"
    )
    diff = difflib.unified_diff(
        before.splitlines(True), after.splitlines(True), *(f"{s}/experiment.py" for s in "ab")
    )
    return "".join(diff).encode()


def imported(path):
    shutil.rmtree(path.parent / "sets", ignore_errors=True)
    settings, layout = Settings(name="set", version="1"), Layout(input="text", target="label")
    import_file(path.parent / "sets", Request(path=path, layout=layout, settings=settings))


def parsed_as(model):
    return lambda path: documents.parse(model, path.read_bytes(), path.name)


CSV = b'text,label\n"One, two",a\nThree,b\n"Four\nfive",a\nSix,b\n'
READERS = {
    "spec.yaml": (parsed_as(Spec), (ROOT / "examples/run_spec.yaml").read_bytes),
    "policy.yaml": (parsed_as(SitePolicy), lambda: documents.to_yaml(SitePolicy()).encode()),
    "manifest.yaml": (
        lambda path: settings_from({"name": "set", "version": "1"}, path),
        (ROOT / "examples/demo/manifest.yaml").read_bytes,
    ),
    "cluster.yaml": (
        description.load,
        lambda: documents.to_yaml(description.load(ROOT / "cluster.example.yaml")).encode(),
    ),
    "change.patch": (patches.scan_patch, patch),
    "rows.csv": (imported, lambda: CSV),
    "rows.csv.gz": (imported, lambda: gzip.compress(CSV, mtime=0)),
    "rows.json": (imported, lambda: json.dumps({"data": ROWS}, indent=1).encode()),
    "rows.xlsx": (imported, workbook),
    "rows.parquet": (imported, parquet),
    **{
        f"task{number}.jsonl": (imported, lambda target=target: lines([ROWS[0] | {"label": target}]))
        for number, target in enumerate(TARGETS)
    },
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", READERS)
def test_a_damaged_file_is_read_or_refused(name, tmp_path):
    read, sample = READERS[name]
    path, good, draw, refused = tmp_path / name, sample(), random.Random(name), 0
    path.write_bytes(good)
    read(path)
    for number in range(ROUNDS):
        path.write_bytes((damaged_inside if name.endswith("xlsx") and number % 4 else damaged)(good, draw))
        try:
            read(path)
        except ApplianceError:
            refused += 1
    assert refused
