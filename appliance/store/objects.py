"""Bundles' items and jobs' files, by key. A worker gets at them through grants, and holds no store key."""

import contextlib
import shutil
from pathlib import Path
from typing import Protocol

from appliance.evalsets import catalog
from appliance.schema.base import Frozen
from appliance.schema.manifest import Manifest
from appliance.system.files import write_whole

UPLOADS = "uploads/"

WRITE_HEADERS = {"x-amz-copy-source-if-match": '"never"'}
"""Signed into every URL to write, and sent with the write.

MinIO obeys an unsigned `x-amz-copy-source`, with which a URL's holder could copy any object into their own.
Under this condition every copy fails, and a plain write ignores it.
"""


def bundle_prefix(manifest: Manifest) -> str:
    return f"evalsets/{manifest.ref}/"


def dataset_key(manifest: Manifest) -> str:
    return bundle_prefix(manifest) + catalog.DATASET


def upload_key(manifest: Manifest, sha256: str) -> str:
    """Where a client puts a bundle's file. No client is ever granted a write to `dataset_key`."""
    return f"{UPLOADS}{manifest.ref}/{sha256}/{catalog.DATASET}"


def index_upload_key(manifest: Manifest) -> str:
    return f"{UPLOADS}{manifest.ref}/{manifest.file_digest}/index"


def identities_key(manifest: Manifest) -> str:
    """The one object about a bundle's single items that outlives them. Its name ends in its format."""
    return f"identities/{manifest.ref}/{manifest.file_digest}.1"


def marks_key(manifest: Manifest) -> str:
    return f"marks/{manifest.ref}/{manifest.file_digest}.1"


def rows_key(manifest: Manifest, job_id: str) -> str:
    return f"rows/{manifest.ref}/{job_id}/rows.jsonl"


def snippets_key(manifest: Manifest, job_id: str) -> str:
    return f"snippets/{manifest.ref}/{job_id}.jsonl"


def rewrite_key(source: Manifest, job_id: str) -> str:
    return f"snippets/{source.ref}/{job_id}.rewrite"


def vectors_key(corpus: Manifest, index: str) -> str:
    return f"embeddings/{corpus.ref}/{index}.npy"


def item_prefixes(manifest: Manifest) -> list[str]:
    """All that is kept about a bundle's single items, but for its file, identities and runs' joined rows."""
    return [
        f"{area}{manifest.ref}/"
        for area in (UPLOADS, "rows/", "snippets/", "marks/", "embeddings/", "routing/")
    ]


def run_prefix(run_id: str) -> str:
    return f"runs/{run_id}/"


class Slot(Frozen):
    """Where a client writes one file, and the headers that must go with it."""

    location: str
    headers: dict[str, str] = {}


class Objects(Protocol):
    folder: Path | None
    """The folder on this host in which each key is a file, if there is one."""

    def address(self, prefix: str) -> str:
        """Where the objects under a prefix lie, for people to read."""

    def check(self) -> None:
        """Raise unless the store can be used now."""

    def read_grant(self, key: str, seconds: int) -> str:
        """A location from which a worker can read this one object for a while."""

    def write_grant(self, key: str, seconds: int) -> str:
        """A location at which a worker can write this one object for a while, sending `WRITE_HEADERS`."""

    def download_grant(self, key: str, seconds: int) -> str:
        """As `read_grant`, for a person's client, which may know the store by another name."""

    def upload_grant(self, manifest: Manifest, sha256: str, size: int, seconds: int) -> Slot:
        """Where a person's client can put this bundle's file for a while. `sha256` is of it as stored."""

    def file_grant(self, key: str, size: int, seconds: int) -> Slot:
        """Where a person's client can put a file of this size for a while, whatever its digest."""

    def move(self, key: str, new_key: str) -> None:
        """Within the store, with its checksum and without reading it. Does nothing if it is not there."""

    def accept_upload(self, manifest: Manifest, sha256: str) -> None:
        """Move the upload to the bundle's place, or raise `catalog.Damaged` if it lacks the digest."""

    def get(self, key: str, limit: int | None = None) -> bytes | None:
        """The object, or its first `limit` bytes."""

    def put(self, key: str, content: bytes) -> None: ...

    def listing(self, prefix: str) -> dict[str, float]:
        """The keys under a prefix that ends in a slash, each with the time at which it was written."""

    def remove(self, key: str) -> None:
        """One object, if it is there."""

    def delete(self, prefix: str) -> None:
        """Every object under a prefix that ends in a slash."""

    def verify_dataset(self, manifest: Manifest, sha256: str) -> None:
        """Raise `BadInput` unless the bundle's file is there with its digest. Reads no item."""


class FolderObjects:
    """A grant is a path, which lasts."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self.folder: Path | None = root

    def address(self, prefix: str) -> str:
        return str(self._root / prefix)

    def check(self) -> None:
        self._root.stat()

    def read_grant(self, key: str, seconds: int) -> str:
        return str(self._root / key)

    write_grant = download_grant = read_grant

    def upload_grant(self, manifest: Manifest, sha256: str, size: int, seconds: int) -> Slot:
        return self.file_grant(upload_key(manifest, sha256), size, seconds)

    def file_grant(self, key: str, size: int, seconds: int) -> Slot:
        path = self._root / key
        # A client makes no folder, so one on another machine cannot leave the items on its own disk.
        path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        return Slot(location=str(path))

    def move(self, key: str, new_key: str) -> None:
        (self._root / new_key).parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        with contextlib.suppress(FileNotFoundError):
            (self._root / key).replace(self._root / new_key)

    def accept_upload(self, manifest: Manifest, sha256: str) -> None:
        upload, target = self._root / upload_key(manifest, sha256), self._root / dataset_key(manifest)
        catalog.verify_file(upload, manifest, sha256)
        target.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        upload.chmod(0o400)
        upload.replace(target)
        with contextlib.suppress(OSError):
            upload.parent.rmdir()

    def get(self, key: str, limit: int | None = None) -> bytes | None:
        try:
            with (self._root / key).open("rb") as file:
                return file.read(limit)
        except FileNotFoundError:
            return None

    def put(self, key: str, content: bytes) -> None:
        write_whole(self._root / key, content)

    def listing(self, prefix: str) -> dict[str, float]:
        found = {}
        for path in sorted((self._root / prefix).rglob("*")):
            with contextlib.suppress(FileNotFoundError):
                if path.is_file():
                    found[path.relative_to(self._root).as_posix()] = path.stat().st_mtime
        return found

    def remove(self, key: str) -> None:
        (self._root / key).unlink(missing_ok=True)

    def delete(self, prefix: str) -> None:
        if (self._root / prefix).exists():
            shutil.rmtree(self._root / prefix)

    def verify_dataset(self, manifest: Manifest, sha256: str) -> None:
        catalog.verify_file(self._root / dataset_key(manifest), manifest, sha256)
