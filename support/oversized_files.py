"""Files that pass a reader's limits, each with the command that reads it."""

import gzip
import io
import json
import resource
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq

MEMORY_CAP = 2**30

_IMPORT = (
    "evalset",
    "import",
    "{}",
    "--name",
    "set",
    "--version",
    "1",
    "--input",
    "text",
    "--target",
    "label",
)
_YAML_READERS = {
    "spec": ("run", "{}"),
    "manifest": (*(part.replace("{}", "none.csv") for part in _IMPORT), "--manifest", "{}"),
    "cluster": ("cluster", "plan", "{}"),
    "policy": ("policy", "set", "{}"),
}


def cap_memory():
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))


def _huge(start=b""):
    """Two GiB that take no room on the disk."""

    def write(path):
        with path.open("wb") as file:
            file.write(start)
            file.truncate(2**31)

    return write


def _bytes(make):
    return lambda path: path.write_bytes(make())


def _aliases():
    levels = (f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 15))
    return ("a0: &a0 [x]\n" + "".join(levels)).encode()


def _gzip_bomb(unit):
    """Members that unpack to 4 GiB together."""
    return gzip.compress(b"text,label\n") + gzip.compress(unit * (2**22 // len(unit))) * 2**10


def _zip_bomb(name, size):
    with (
        zipfile.ZipFile(out := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open(name, "w") as member,
    ):
        for _ in range(size // 2**20):
            member.write(bytes(2**20))
    return out.getvalue()


def _many_entries():
    with zipfile.ZipFile(out := io.BytesIO(), "w") as archive:
        for number in range(30_000):
            archive.writestr(f"file{number}", "")
    return out.getvalue()


def _parquet_bomb(path):
    """One cell of 900 kB, 20,000 times over, by way of the format's dictionary."""
    text = pa.DictionaryArray.from_arrays(pa.array([0] * 20_000), pa.array(["x" * 900_000]))
    pq.write_table(pa.table({"text": text, "label": ["a"] * 20_000}), path, store_schema=False)


def _patch(line):
    return f"--- /dev/null\n+++ b/extra.py\n@@ -0,0 +1 @@\n+{line}\n".encode()


CASES = {
    **{
        f"{kind}-{reader}.yaml": (command, write)
        for reader, command in _YAML_READERS.items()
        for kind, write in {
            "huge": _huge(),
            "deep": _bytes(lambda: b"a: " + b"[" * 500_000),
            "aliases": _bytes(_aliases),
        }.items()
    },
    "huge.csv": (_IMPORT, _huge(b"text,label\n")),
    "one-cell.csv.gz": (_IMPORT, _bytes(lambda: _gzip_bomb(b"x"))),
    "columns.csv.gz": (_IMPORT, _bytes(lambda: _gzip_bomb(b","))),
    "rows.csv.gz": (_IMPORT, _bytes(lambda: _gzip_bomb(b"a,b\n"))),
    "blank-lines.csv.gz": (_IMPORT, _bytes(lambda: _gzip_bomb(b"\n"))),
    "deep.json": (_IMPORT, _bytes(lambda: b'[{"label": "a", "text": ' + b"[" * 500_000)),
    "deep.jsonl": (_IMPORT, _bytes(lambda: b'{"label": "a", "text": ' + b"[" * 99 + b"]" * 99 + b"}\n")),
    "one-cell.jsonl": (_IMPORT, _bytes(lambda: json.dumps({"text": "x" * 2**25, "label": "a"}).encode())),
    "bomb.xlsx": (_IMPORT, _bytes(lambda: _zip_bomb("xl/worksheets/sheet1.xml", 260 * 2**20))),
    "bomb.parquet": (_IMPORT, _parquet_bomb),
    "huge.patch": (("patch", "scan", "{}"), _huge()),
    "deep.patch": (("patch", "scan", "{}"), _bytes(lambda: _patch("x = " + "-" * 200_000 + "1"))),
    "huge.pdf": (("papers", "add", "{}"), _huge(b"%PDF-1.4\n")),
    "huge.zip": (("verify", "{}", "--key", "key.pem"), _huge(b"PK")),
    "entries.zip": (("verify", "{}", "--key", "key.pem"), _bytes(_many_entries)),
    "bomb.zip": (("verify", "{}", "--key", "key.pem"), _bytes(lambda: _zip_bomb("statement.json", 2**25))),
}


def prepared(name, folder):
    """Writes the case's file into the folder, and gives the arguments of the command that reads it."""
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

    from appliance.governance.keys import public_pem

    command, write = CASES[name]
    write(folder / name)
    (folder / "key.pem").write_bytes(public_pem(Ed25519PrivateKey.generate().public_key()))
    return [part.replace("{}", name) for part in command]
