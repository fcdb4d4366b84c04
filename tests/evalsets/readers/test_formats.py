import csv
import datetime
import gzip
import io
import json
import re
import zipfile

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from appliance.evalsets.readers import formats, records, text, workbook
from appliance.evalsets.readers.source import MAX_CELL, Column, Source
from appliance.schema.errors import BadInput

ROWS = [
    ['A "quoted", café; text', "007"],
    ["Line one\nline two", "NA"],
    ["Plain – and €5", "007"],
    ['{"a": [1, 2]}', "NA"],
]
RECORDS = [{"text": question, "label": label} for question, label in ROWS]
COLUMNS = (Column("--input", "text", True), Column("--target", "label", True))


def table(rows=ROWS, head=("text", "label"), **dialect):
    stream = io.StringIO()
    csv.writer(stream, **{"lineterminator": "\n"} | dialect).writerows([head, *rows])
    return stream.getvalue()


def xlsx(*sheets, formats=()):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for number, rows in enumerate(sheets):
        sheet = book.create_sheet(f"S{number}")
        for row in rows:
            sheet.append(row)
        for cell, number_format in dict(formats).items():
            sheet[cell].number_format = number_format
    book.save(stream := io.BytesIO())
    return stream.getvalue()


def parquet(columns):
    pq.write_table(pa.table(columns), stream := io.BytesIO())
    return stream.getvalue()


LINES = "".join(json.dumps(record) + "\n" for record in RECORDS)
FORMS = {
    "clean.csv": table(),
    "mark.csv": table().encode("utf-8-sig"),
    "utf16.txt": table(delimiter="\t").encode("utf-16"),
    "windows.csv": table().replace("\n", "\r\n").encode("cp1252"),
    "mac.csv": table().replace("\n", "\r"),
    "semicolons.csv": table(delimiter=";"),
    "hint.csv": "sep=;\n" + table(delimiter=";"),
    "title.csv": "Export, March\nlabel\n\n" + table(),
    "blanks.csv": table([[], ROWS[0], ["", ""], *ROWS[1:], []]),
    "case.csv": table(head=(" Text", "LABEL ")),
    "joined.csv": table(ROWS[:2]) + "\ufeff" + table(ROWS[2:]),
    "footer.csv": table() + "4 rows exported\n",
    "notes.csv": table([[*row, "note"] for row in ROWS], head=("text", "label", "")),
    "tabs.tsv": table(delimiter="\t"),
    "packed.csv.gz": gzip.compress(table().encode()),
    "array.json": json.dumps(RECORDS, indent=2).replace("\\n", "\\r\\n"),
    "wrapped.json": json.dumps({"text": "about", "tags": ["x"], "examples": RECORDS, "count": 4}),
    "lines.jsonl": "\n" + LINES.replace('"text"', '"Text"', 1),
    "lines.json": LINES,
    "lines.jsonl.gz": gzip.compress(LINES.encode("utf-16")),
    "book.xlsx": xlsx(
        [["About this"]], [["Title"], [], [None, "Text", "Label"], *([None, *row] for row in ROWS)]
    ),
    "return.xlsx": xlsx([["text", "label"], *([a.replace("\n", "_x000D_\n"), b] for a, b in ROWS)]),
    "columns.parquet": parquet({"TEXT": [row[0] for row in ROWS], "label": [row[1] for row in ROWS]}),
}


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_rows(load, name):
    manifest, items, _ = load(FORMS[name], name, task="label")
    assert [[item.input, item.target] for item in items] == ROWS
    assert manifest.content_digest == load(RECORDS, task="label")[0].content_digest


@pytest.mark.parametrize(
    ("values", "typed"),
    [
        ([3.0, 0.1 + 0.2, 1e-7], ["3.0", "0.3", "0.0000001"]),
        ([True, False], ["TRUE", "False"]),
        ([datetime.date(2025, 3, 9)], ["2025-03-09"]),
        ([datetime.datetime(2025, 3, 9, 8, 5)], ["2025-03-09 08:05:00"]),
    ],
)
def test_typed_cells_have_the_digest_of_their_text(load, values, typed):
    inputs = [f"q{number}" for number in range(len(values))]
    files = {
        "a.csv": table(zip(inputs, typed, strict=True)),
        "a.xlsx": xlsx([["text", "label"], *zip(inputs, values, strict=True)]),
        "a.parquet": parquet({"text": inputs, "label": values}),
        "a.json": json.dumps(
            [{"text": q, "label": v} for q, v in zip(inputs, values, strict=True)], default=str
        ),
    }
    assert len({load(content, name, task="exact")[0].content_digest for name, content in files.items()}) == 1


def test_nested_cells_have_one_digest(load):
    values = [{"b": 1, "a": {"c": "x"}}, {"b": 2.5}]
    files = {
        "a.csv": table([["q0", json.dumps(values[0], indent=1)], ["q1", repr(values[1])]]),
        "a.parquet": parquet({"text": ["q0", "q1"], "label": values}),
        "a.json": json.dumps([{"text": f"q{at}", "label": value} for at, value in enumerate(values)]),
    }
    assert len({load(content, name, task="json")[0].content_digest for name, content in files.items()}) == 1


def test_narrow_floats_keep_their_digits(load):
    content = parquet({"text": ["q"], "label": pa.array([0.1], pa.float32())})
    assert load(content, "a.parquet")[1][0].target == "0.1"


def test_a_sheet_is_read_as_it_is_shown(load):
    rows = [["text", "label"], ["a", 7], ["b", 1.1], ["c", 0.15]]
    content = xlsx(rows, formats={"B2": "000", "B3": "0.00", "B4": "0%"})
    assert [item.target for item in load(content, "a.xlsx", task="label")[1]] == ["007", "1.10", "15%"]


def test_a_formula_gives_its_saved_result(load):
    plain, changed = zipfile.ZipFile(io.BytesIO(xlsx([["text", "label"], ["a", "=1+1"]]))), io.BytesIO()
    with zipfile.ZipFile(changed, "w") as archive:
        for name in plain.namelist():
            archive.writestr(name, re.sub(rb"<v ?/>|<v></v>", b"<v>2</v>", plain.read(name)))
    assert load(changed.getvalue(), "a.xlsx")[1][0].target == "2"


def test_two_fitting_sheets_need_a_choice(load):
    content = xlsx([["text", "label"], ["a", "x"]], [["text", "label"], ["b", "y"]])
    with pytest.raises(BadInput, match=r"S0, S1\. Pass --sheet"):
        load(content, "a.xlsx")
    assert load(content, "a.xlsx", sheet="s1")[1][0].input == "b"


def test_quotes_in_a_plain_tsv_are_text(load):
    items = load('text\tlabel\n"Hi" she said\tx\n"open\ty\n', "a.tsv")[1]
    assert [item.input for item in items] == ['"Hi" she said', '"open']


def test_a_dotted_name_reaches_into_a_record(load):
    assert load([{"data": {"Text": "q"}, "label": "x"}], input="data.text")[1][0].input == "q"


@pytest.mark.parametrize("encoding", ["cp1251", "shift_jis", "utf-16-le"])
def test_another_encoding_must_be_named(load, encoding):
    content = "text,label\nПривет мир,x\n".encode(encoding)
    with pytest.raises(BadInput, match=r"line \d.*--encoding"):
        load(content)
    assert load(content, encoding=encoding)[1][0].input == "Привет мир"


@pytest.mark.parametrize("cell", ["€6", "да", "½ × ¾ ± 5°", "cafÃ©"])
def test_valid_utf8_is_read_as_that_however_odd_it_looks(load, cell):
    assert load(f"text,label\n{cell},x\n".encode())[1][0].input == cell


BROKEN = [
    ("a.csv", "text,label\nok,x\nSECRET, too,y\n", "line 3: 3 cells where 2"),
    ("a.csv", "text,label,\nok,x,\nSECRET, too,y,\n", "line 3: 4 cells where 2"),
    ("a.csv", "text,label\nSECRET\ngoes on,y\n", "line 2: fewer cells"),
    ("a.csv", 'text,label\nok,x\n"SECRET,y\nok,x\n', "line 3: a quoted cell is not closed"),
    ("a.csv", "text,label,label\nSECRET,x,y\n", '"label" twice'),
    ("a.csv", "SECRET,x\nother,y\n", "--no-header"),
    ("a.csv", "SECRET,label\nother,label\n", 'no column "text"'),
    ("a.csv", "text,category\nSECRET,x\n", "Its columns are text, category. Pass --target category."),
    ("a.csv", "text,label\nSECRET\0,x\n", "line 2: a NUL"),
    ("a.csv", "text,label\ncafé,x\n".encode() + "SECRETé,y\n".encode("cp1252"), "line 3: not valid utf-8"),
    ("a.csv", f"text,label\n{'SECRET' * (MAX_CELL // 5)},x\n", "line 2: a cell passes the limit"),
    ("a.csv", "", "is empty"),
    ("a.csv", "text,label\n", "no line with an input"),
    ("a.csv.gz", gzip.compress(b"text,label\nSECRET,x\n")[:-9], "cut-off gzip"),
    ("a.jsonl", '{"text": "a", "label": "x"}\n{"text": SECRET}\n', "line 2: not valid JSON"),
    ("a.jsonl", '{"text": "SECRET", "label": "x", "label": "y"}\n', "same key twice"),
    ("a.jsonl", '{"text": "SECRET\\ud83d", "label": "x"}\n', "line 1: a cell holds half"),
    ("a.jsonl", '{"SECRET": "x"}\n{"other": "y"}\n', 'no column "text"'),
    ("a.json", '[{"text": "a", "label": "x"},\n{"text": "SECRET"', "line 2: not valid JSON"),
    (
        "a.json",
        '{"train": [{"text": "a", "label": "x"}],\n"SECRET": [{"text": "b"}]}',
        "line 2: a second list",
    ),
    ("a.json", '{"text": ["SECRET"], "label": ["x"]}', "no list of records"),
    ("a.json", '["SECRET"]', "record 1: a record must be an object"),
    ("a.json", "[" * 100_000, "deeper than 20"),
    ("a.json", '[{"text": "a", "label": ' + "[" * 30 + "]" * 30 + "}]", "deeper than 20"),
    ("a.xlsx", xlsx([["text", "label"], ["SECRET", "=A2"]]), "row 2: a formula has no saved result"),
    ("a.xlsx", xlsx([["text", "label"], ["SECRET", "#REF!"]]), "row 2: a cell holds a formula's error"),
    ("a.xlsx", b"PK\x03\x04SECRET", "not a readable xlsx"),
    ("a.xls", b"\xd0\xcf\x11\xe0SECRET", "Save it as"),
    ("a.parquet", b"PAR1SECRET", "cut-off Parquet"),
]


@pytest.mark.parametrize(("name", "content", "message"), BROKEN, ids=[case[2] for case in BROKEN])
def test_a_broken_file_is_refused_with_its_place_and_without_its_text(load, root, name, content, message):
    with pytest.raises(BadInput, match=re.escape(message)) as refusal:
        load(content, name)
    assert "secret" not in str(refusal.value).lower()
    assert not root.exists()


def test_column_numbers_do_not_make_an_item_pass_for_a_header(load):
    with pytest.raises(BadInput, match="--no-header") as refusal:
        load("SECRET,2\nother,3\n", input="1", target="2")
    assert "SECRET" not in str(refusal.value)


def test_what_a_file_unpacks_to_is_limited(load, monkeypatch):
    monkeypatch.setattr(text, "MAX_BYTES", 20_000)
    monkeypatch.setattr(workbook, "MAX_BYTES", 20_000)
    rows = [["text", "label"], ["a" * 30_000, "x"]]
    for name, content in (("a.csv.gz", gzip.compress(table(rows[1:]).encode())), ("a.xlsx", xlsx(rows))):
        with pytest.raises(BadInput, match="once unpacked"):
            load(content, name)


def test_the_number_of_rows_is_limited(load, monkeypatch):
    monkeypatch.setattr(formats, "MAX_ROWS", 3)
    with pytest.raises(BadInput, match="more than 3 rows"):
        load(table())


_VALUES = st.one_of(st.text(), st.integers(), st.floats(allow_nan=False), st.booleans(), st.none())
_SHARED_FOLDER = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


@_SHARED_FOLDER
@given(pairs=st.lists(st.tuples(_VALUES, _VALUES), min_size=1), chunk=st.integers(1, 40))
def test_json_reads_the_same_wherever_its_chunks_end(tmp_path, monkeypatch, pairs, chunk):
    monkeypatch.setattr(records, "_CHUNK", chunk)
    rows = [{"text": question, "label": label} for question, label in pairs]
    (tmp_path / "a.json").write_text(json.dumps({"count": 1.25e-7, "rows": rows}, indent=1))
    assert [row.cells for row in formats.read(Source(tmp_path / "a.json", COLUMNS)).rows] == pairs


_CELLS = st.text('ab,;|\t"\n é', min_size=1).map(lambda cell: f"x{cell}")


@_SHARED_FOLDER
@given(pairs=st.lists(st.tuples(_CELLS, _CELLS), min_size=1), delimiter=st.sampled_from(",;\t|"))
def test_any_well_formed_csv_reads_back(tmp_path, pairs, delimiter):
    (tmp_path / "a.csv").write_text(table(pairs, delimiter=delimiter), "utf-8")
    assert [row.cells for row in formats.read(Source(tmp_path / "a.csv", COLUMNS)).rows] == pairs
